//! The running VM, as one compilation sees it.
//!
//! The compiler's thread stays out of `Java`, so it never delays a safepoint, and steps in for each look at the heap.
//! A class that it finds through a weak link, such as a profile, is held until the compilation ends, and so cannot be
//! unloaded under it. Everything else that it sees is kept alive by those classes.

mod constants;
mod knowledge;
mod metadata;
pub mod services;
mod world;

use std::cell::RefCell;
use std::ptr::NonNull;
use std::rc::Rc;

use cortado_classfile::{Bci, FieldType};
use cortado_runtime::code::{MethodData, TypeCell};
use cortado_runtime::speculation::Assumption;
use cortado_runtime::warm::{self, Look, Seen, Sighting};
use cortado_runtime::{Class, ClassRef, Handle, Loader, MethodRef, Ref, Thread};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::constants::Constants;
pub use self::knowledge::{Knowledge, note_unloading};
pub use self::metadata::{
    CURRENT_THREAD, class_id, class_of_id, element_type, field_access, memory_type, method_id, method_of_id, value_type,
};
use crate::builder::{Flow, Intrinsic};
use crate::ir::{ClassId, ObjectStamp};
use crate::world::BoxLayout;

pub struct Vm {
    /// It is in `Native`, and lent to this value alone by [`Vm::run`].
    thread: RefCell<NonNull<Thread>>,
    knowledge: RefCell<Knowledge>,
    constants: RefCell<Constants>,
    boxes: RefCell<FxHashMap<ClassId, BoxLayout>>,
    findings: RefCell<Findings>,
}

/// What the code of a compilation rests on.
#[derive(Default)]
pub struct Findings {
    pub assumptions: Vec<Assumption>,
    /// A class of each domain that could be unloaded, and what holds that domain for now.
    pub classes: Vec<(ClassRef, Option<Handle>)>,
    /// The inlined method that could not be compiled, if that is why the compilation failed.
    pub culprit: Option<&'static MethodData>,
    pub bytecode_read: usize,
    /// The methods that were read, the root first.
    pub bodies: Vec<MethodRef>,
    /// Every look at the heap or at a loader that has given an answer.
    pub sightings: Vec<Sighting>,
    /// Absent if no plan is to be saved.
    pub looks: Option<Vec<Look>>,
}

/// The classes that a call or a type test has seen.
#[derive(Default)]
pub struct Receivers {
    /// With their counts, the commoner first.
    pub classes: SmallVec<[(ClassRef, u32); 4]>,
    pub others: u32,
    pub nulls: u32,
}

impl Receivers {
    pub fn total(&self) -> f32 {
        self.classes.iter().map(|&(_, count)| count as f32).sum::<f32>() + self.others as f32
    }
}

impl Vm {
    /// Runs `work` out of `Java`, with `root` and all that it finds kept loaded.
    pub fn run<R>(
        t: &mut Thread,
        knowledge: &mut Knowledge,
        root: MethodRef,
        work: impl FnOnce(&Vm) -> R,
    ) -> (R, Findings) {
        let mut findings = Findings::default();
        findings.hold(t, root.holder());
        t.enter_native();
        let (constants, boxes) = Default::default();
        let (thread, lent) = (RefCell::new(NonNull::from(&mut *t)), RefCell::new(std::mem::take(knowledge)));
        let vm = Vm { thread, knowledge: lent, constants, boxes, findings: findings.into() };
        vm.use_body(root);
        vm.recall(root);
        let (result, looks) = warm::watch(|| work(&vm));
        t.leave_native();
        *knowledge = vm.knowledge.into_inner();
        (result, Findings { looks, ..vm.findings.into_inner() })
    }

    /// Runs `look` in `Java`.
    fn in_heap<R>(&self, look: impl FnOnce(&Thread) -> R) -> R {
        let mut thread = self.thread.borrow_mut();
        // SAFETY: `run` does not use the thread meanwhile, and the cell rules out a second borrow.
        let t = unsafe { thread.as_mut() };
        t.leave_native();
        let result = look(t);
        t.enter_native();
        result
    }

    /// Notes that the code names `class`, which something already keeps alive.
    pub fn use_class(&self, class: ClassRef) {
        if !class.domain.is_permanent() {
            self.in_heap(|t| self.findings.borrow_mut().hold(t, class));
        }
    }

    /// Notes that the code contains the bytecode of `method`.
    pub fn use_body(&self, method: MethodRef) {
        self.findings.borrow_mut().bodies.push(method);
        if cortado_runtime::speculation::may_redefine() {
            self.assume(Assumption::NeverReplaced(method));
        }
    }

    /// Adds what earlier runs have seen of the method to its profile.
    pub fn recall(&self, method: MethodRef) {
        self.in_heap(|t| warm::recall(t, method));
    }

    /// Another run may have the class, so the code is not for that.
    pub fn note_failed_resolution(&self) {
        self.saw(Sighting::FailedResolution);
    }

    fn saw(&self, sighting: Sighting) {
        self.findings.borrow_mut().sightings.push(sighting);
    }

    fn assume(&self, assumption: Assumption) {
        let assumptions = &mut self.findings.borrow_mut().assumptions;
        if !assumptions.contains(&assumption) {
            assumptions.push(assumption);
        }
    }

    pub fn blame(&self, data: &'static MethodData) {
        self.findings.borrow_mut().culprit.get_or_insert(data);
    }

    pub fn receivers(&self, cell: &TypeCell) -> Receivers {
        let Seen { classes, others, nulls } = self.in_heap(|t| {
            let seen = warm::receivers(t, cell);
            seen.classes.iter().for_each(|&(class, _)| self.findings.borrow_mut().hold(t, class));
            seen
        });
        let mut classes: SmallVec<_> = classes.into_iter().map(|(class, count)| (class, count.max(1))).collect();
        classes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        Receivers { classes, others, nulls }
    }

    /// The one concrete class among `class` and its subtypes, for now. The code does not come to depend on it.
    pub fn sole_implementor(&self, class: ClassRef) -> Option<ClassRef> {
        self.in_heap(|t| class.concrete.only().inspect(|&only| self.findings.borrow_mut().hold(t, only)))
    }

    /// Whether a virtual call that selects `method` for some class selects it for all its subclasses. The code comes
    /// to depend on a yes.
    pub fn is_never_overridden(&self, method: MethodRef) -> bool {
        if method.is_statically_bound() {
            return true;
        }
        let holds = method.vtable_index().is_some() && !method.is_overridden();
        if holds {
            self.assume(Assumption::NeverOverridden(method));
        }
        holds
    }

    /// The order in which to read a method that is about to be read.
    pub fn flow(&self, method: MethodRef) -> Option<Rc<Flow>> {
        let code = method.bytecode()?;
        self.findings.borrow_mut().bytecode_read += code.bytes().len();
        let mut knowledge = self.knowledge.borrow_mut();
        knowledge
            .current()
            .flows
            .entry(method.address())
            .or_insert_with(|| Flow::of(method.info(), Bci(0)).map(Rc::new))
            .clone()
    }

    pub fn intrinsic(&self, method: MethodRef) -> Option<Intrinsic> {
        if !method.holder().loader().is_boot() {
            return None;
        }
        *self
            .knowledge
            .borrow_mut()
            .current()
            .intrinsics
            .entry(method.address())
            .or_insert_with(|| Intrinsic::of(method))
    }

    /// What a field, parameter or result that `user` declares with this type is known to be.
    pub fn declared(&self, user: ClassRef, declared: FieldType<'static>) -> ObjectStamp {
        if declared.0.len() <= 1 {
            return ObjectStamp::ANY;
        }
        let (mut knowledge, key) = (self.knowledge.borrow_mut(), (user.address(), declared.0.as_ptr() as usize));
        let classes = &mut knowledge.current().declared;
        let class = classes.get(&key).copied().or_else(|| {
            let class = self.in_heap(|_| find_type(user.loader(), declared))?;
            Some(*classes.entry(key).or_insert(class))
        });
        let trusted = class.filter(|class| !class.element().is_interface() && !is_object(class));
        trusted.into_iter().for_each(|class| self.saw(Sighting::Declared { user, class }));
        trusted.map_or(ObjectStamp::ANY, |class| ObjectStamp::of(class_id(class)))
    }

    pub fn object_array(&self) -> ClassId {
        let object = cortado_runtime::jdk::lang::JavaObject::CLASS.get();
        class_id(object.existing_array_class().expect("booting makes arrays of objects"))
    }
}

fn is_object(class: &Class) -> bool {
    class.superclass().is_none()
}

/// The class that `loader` is known to mean by a type.
fn find_type(loader: &Loader, declared: FieldType<'_>) -> Option<ClassRef> {
    match (declared.component(), declared.class_name()) {
        (Some(component), _) => find_type(loader, component)?.existing_array_class(),
        (None, Some(name)) => loader.find_declared(name),
        (None, None) => Some(Class::primitive(declared.basic())),
    }
}

impl Findings {
    fn hold(&mut self, t: &Thread, class: ClassRef) {
        let Some(holder) = class.domain.keep_alive_slot() else { return };
        if !self.classes.iter().any(|(held, _)| std::ptr::eq(held.domain, class.domain)) {
            self.classes.push((class, Ref::load_weak(t, holder).map(|holder| holder.root(t))));
        }
    }
}
