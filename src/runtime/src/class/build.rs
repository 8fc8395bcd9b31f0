//! Making the live part of a class.

use std::alloc;
use std::sync::atomic::AtomicU8;

use cortado_classfile::{AccessFlags, BasicType, ClassFile, Opcode, VmAnnotations};
use cortado_heap::{Kind, Run, Shape, Special, Strength};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::layout::{Group, Layout, Request, Space, reference_runs};
use super::vtable::DispatchOrder;
use super::{Class, ClassRef, DISPLAY_DEPTH, Field, LookupTable, Method, State, Traits};
use crate::cache::Fingerprint;
use crate::linking::ConstantPool;
use crate::loading::Package;
use crate::metadata::{AtomicLow, Domain, Low, RootCell};
use crate::{jdk, options};

/// A class file whose supertypes are loaded and checked.
pub(crate) struct Blueprint<'a> {
    pub file: ClassFile<'static>,
    pub fingerprint: Option<Fingerprint>,
    pub name: &'static [u8],
    pub superclass: Option<ClassRef>,
    pub interfaces: &'a [ClassRef],
    pub domain: &'static Domain,
    pub package: &'static Package,
    pub traits: Traits,
}

/// Room for a class and its vtable, whose address members can hold before the class is written.
pub(super) struct Place(*mut Class);

impl Place {
    pub fn new(domain: &Domain, vtable_length: u32) -> Place {
        let size = size_of::<Class>() + vtable_length as usize * size_of::<Low<Method>>();
        let layout = alloc::Layout::from_size_align(size, align_of::<Class>()).expect("a vtable is small");
        Place(domain.arena.allocate_bytes(layout).as_ptr())
    }

    pub fn address(&self) -> u32 {
        self.0 as usize as u32
    }

    /// Must not be followed before [`Place::fill`].
    fn future_class(&self) -> Low<Class> {
        // SAFETY: the class will be there before anything reads through the pointer.
        unsafe { Low::from_address(self.address()) }.expect("an arena is not at address 0")
    }

    /// `vtable` has the length that the place was made for.
    pub fn fill(self, mut class: Class, vtable: &[Low<Method>]) -> ClassRef {
        class.vtable_length = vtable.len() as u32;
        class.shape = class.shape.held_by(class.domain.keep_alive_slot());
        // SAFETY: `new` has made room for both, and nothing else refers to it yet.
        let class = unsafe {
            self.0.write(class);
            self.0.add(1).cast::<Low<Method>>().copy_from_nonoverlapping(vtable.as_ptr(), vtable.len());
            &*self.0
        };
        class.domain.adopt_cell(&class.mirror);
        class
    }
}

impl Class {
    /// A class without supertypes or members.
    pub(super) fn blank(
        name: &'static [u8],
        shape: Shape,
        domain: &'static Domain,
        package: &'static Package,
    ) -> Class {
        Class {
            shape,
            display: [0; DISPLAY_DEPTH],
            display_offset: 0,
            state: AtomicU8::new(State::Initialized as u8),
            basic_type: BasicType::Reference,
            flags: AccessFlags::PUBLIC | AccessFlags::FINAL | AccessFlags::ABSTRACT,
            lookup_table: LookupTable::new(&domain.arena),
            modifiers: Default::default(),
            mirror: RootCell::default(),
            concrete: Default::default(),
            component: None,
            array: AtomicLow::empty(),
            superclass: None,
            nest_host: AtomicLow::empty(),
            pool: None,
            vtable_length: 0,
            traits: Traits::empty(),
            layout: Layout { instance: Space::HEADER, mirror_size: 0, static_references: 0 },
            name,
            domain,
            package,
            interfaces: &[],
            direct_interface_count: 0,
            declared_field_count: 0,
            fields: &[],
            methods: &[],
        }
    }

    /// Makes a class that an earlier run has built point to this run's surroundings.
    ///
    /// # Safety
    /// Building `plan` would give an equal class, and nothing else uses this one or its pool yet.
    pub(crate) unsafe fn move_in(class: Low<Class>, plan: &Blueprint<'_>) -> ClassRef {
        let (place, domain) = (class.as_ptr(), plan.domain);
        // SAFETY: the caller's promise.
        unsafe {
            ((*place).name, (*place).domain, (*place).package) = (plan.name, domain, plan.package);
            (*place).shape = (*place).shape.held_by(domain.keep_alive_slot());
            (*place).pool.inspect(|pool| (*pool.as_ptr()).file = plan.file);
        }
        domain.adopt_cell(&class.get().mirror);
        class.get()
    }

    /// The size of the mirror if the class has statics, and how many references they start with.
    pub(crate) fn statics(&self) -> (u32, u32) {
        (self.layout.mirror_size, self.layout.static_references)
    }
}

/// Builds a class that has no mirror yet.
pub(crate) fn build(plan: &Blueprint<'_>, order: DispatchOrder) -> ClassRef {
    let &Blueprint { file, superclass, domain, package, .. } = plan;
    let arena = &domain.arena;
    let place = Place::new(domain, order.length);
    let holder = place.future_class();

    let (layout, fields) = lay_out_fields(plan, holder);
    let pool = Low::new(arena.allocate(ConstantPool::new(file, holder, plan.fingerprint)));
    let methods = arena.build(file.method_count(), |position| {
        Method::new(file.method(position), position, holder, pool, order.indexes[position])
    });

    let mut vtable: SmallVec<[_; 64]> = SmallVec::from_slice(superclass.map_or(&[], |class| class.vtable()));
    for &(entry, position) in &order.own_entries {
        let method = Low::new(&methods[usize::from(position)]);
        match vtable.get_mut(entry as usize) {
            Some(inherited) => *inherited = method,
            None => vtable.push(method),
        }
    }

    let name = match plan.traits.contains(Traits::HIDDEN) {
        true => arena.copy(&[plan.name, format!("+{:#018x}", place.address()).as_bytes()].concat()),
        false => plan.name,
    };
    let mut class = Class {
        state: AtomicU8::new(State::Loaded as u8),
        flags: file.flags(),
        superclass: superclass.map(Low::new),
        pool: Some(pool),
        traits: plan.traits | derived_traits(plan),
        layout,
        interfaces: all_interfaces(plan),
        direct_interface_count: plan.interfaces.len() as u16,
        declared_field_count: file.field_count() as u16,
        fields,
        methods,
        ..Class::blank(name, shape(plan, layout, fields), domain, package)
    };
    class.inherit_display(superclass, place.address(), !file.flags().is_interface());
    place.fill(class, &vtable)
}

fn is_boot_class(plan: &Blueprint<'_>) -> bool {
    plan.package.module.loader.is_boot() && !plan.traits.contains(Traits::HIDDEN)
}

fn lay_out_fields(plan: &Blueprint<'_>, holder: Low<Class>) -> (Layout, &'static [Field]) {
    let file = plan.file;
    let declared = file.fields().map(|field| {
        let group = if field.flags().is_static() {
            Group::Static
        } else if (field.annotations() | file.annotations()).contains(VmAnnotations::CONTENDED) {
            Group::Contended
        } else {
            Group::Instance
        };
        Request { basic_type: field.basic_type(), group }
    });
    let mut requests: SmallVec<[Request; 32]> = declared.collect();
    if is_boot_class(plan) {
        requests
            .extend(jdk::injected_fields(file).map(|(_, basic_type)| Request { basic_type, group: Group::Instance }));
    }

    let mut offsets: SmallVec<[u32; 32]> = smallvec::smallvec![0; requests.len()];
    let mut instance = plan.superclass.map_or(Space::HEADER, |class| class.layout.instance);
    instance.place(Group::Instance, &requests, &mut offsets);
    instance.place(Group::Contended, &requests, &mut offsets);

    let mut layout = Layout { instance, mirror_size: 0, static_references: 0 };
    let statics = requests.iter().filter(|request| request.group == Group::Static);
    if statics.clone().next().is_some() {
        // Boot loads `Class` first, and none of its supertypes has a static field.
        let is_class = is_boot_class(plan) && plan.name == jdk::lang::Class::CLASS.name.as_bytes();
        let mut mirror = Space::starting_at(if is_class { instance } else { mirror_class().layout.instance }.end);
        mirror.place(Group::Static, &requests, &mut offsets);
        layout.mirror_size = mirror.end;
        layout.static_references = statics.filter(|request| request.basic_type.is_reference()).count() as u32;
    }

    let fields = plan.domain.arena.build(requests.len(), |position| {
        let info = (position < file.field_count()).then(|| file.field(position));
        Field {
            holder,
            offset: offsets[position],
            index: position as u16,
            flags: info.map_or(AccessFlags::PRIVATE, |info| info.flags()),
            annotations: info.map_or(VmAnnotations::empty(), |info| info.annotations()),
            basic_type: requests[position].basic_type,
        }
    });
    (layout, fields)
}

fn mirror_class() -> ClassRef {
    jdk::lang::Class::CLASS.get()
}

fn shape(plan: &Blueprint<'_>, layout: Layout, fields: &[Field]) -> Shape {
    let inherited: &'static [Run] = plan.superclass.map_or(&[], |class| class.shape.runs());
    let references = fields.iter().filter(|field| field.basic_type.is_reference() && !field.flags.is_static());
    let runs = reference_runs(inherited, references.map(|field| field.offset));
    let runs = if *runs == *inherited { inherited } else { plan.domain.arena.copy(&runs) };

    let kind = match if is_boot_class(plan) { plan.name } else { b"" } {
        b"java/lang/ref/SoftReference" => Kind::Reference(Strength::Soft),
        b"java/lang/ref/WeakReference" => Kind::Reference(Strength::Weak),
        b"java/lang/ref/FinalReference" => Kind::Reference(Strength::Final),
        b"java/lang/ref/PhantomReference" => Kind::Reference(Strength::Phantom),
        b"java/lang/Class" => Kind::Special(Special::Mirror),
        b"java/lang/ClassLoader" => Kind::Special(Special::Loader),
        _ => plan.superclass.map_or(Kind::Instance, |class| class.shape.kind()),
    };
    match kind {
        Kind::Reference(strength) => Shape::reference(strength, layout.instance.end, runs),
        Kind::Special(special) => Shape::special(special, layout.instance.end, runs),
        _ => Shape::instance(layout.instance.end, runs),
    }
}

fn all_interfaces(plan: &Blueprint<'_>) -> &'static [Low<Class>] {
    if plan.interfaces.is_empty() {
        return plan.superclass.map_or(&[], |class| class.interfaces);
    }
    let inherited = plan.interfaces.iter().chain(&plan.superclass).flat_map(|class| class.all_interfaces());
    let mut seen = FxHashSet::default();
    let all =
        plan.interfaces.iter().copied().chain(inherited).map(Low::new).filter(|&interface| seen.insert(interface));
    plan.domain.arena.copy(&all.collect::<SmallVec<[_; 16]>>())
}

fn derived_traits(plan: &Blueprint<'_>) -> Traits {
    let file = plan.file;
    let mut traits = plan.superclass.map_or(Traits::empty(), |class| class.traits & Traits::FINALIZABLE);
    if file.flags().is_interface() {
        let not_default = AccessFlags::STATIC | AccessFlags::ABSTRACT;
        traits.set(Traits::DECLARES_DEFAULTS, file.methods().any(|method| !method.flags().intersects(not_default)));
        return traits;
    }
    let finalize = super::Signature::new(b"finalize", b"()V");
    let own = file.methods().find(|it| it.hash() == finalize.hash && finalize.is(it.name(), it.descriptor()));
    if let Some(method) = own.filter(|method| !method.flags().is_static()) {
        let is_empty = method.code().is_some_and(|code| code.bytes() == [Opcode::Return as u8]);
        traits.set(Traits::FINALIZABLE, !is_empty && !options::get().disable_finalization);
    }
    traits
}
