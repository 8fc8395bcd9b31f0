//! The run-time constant pool: what each symbolic reference of a class has resolved to.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use cortado_classfile::{ClassFile, Constant, CpIndex, Tag};

use super::{Call, Invoke, Plan, check_class_access, check_class_kind, link_call, resolve_field, resolve_method};
use crate::cache::Fingerprint;
use crate::class::Signature;
use crate::metadata::{AtomicLow, Low, RootCell};
use crate::{Class, ClassRef, Field, FieldRef, Handle, Method, MethodRef, Thread, Throws};

/// Marks an entry as the address of a [`RootCell`] with the `LinkageError` that its resolution has thrown.
const FAILED: u32 = 1;

pub struct ConstantPool {
    pub file: ClassFile<'static>,
    holder: Low<Class>,
    /// What the start-up cache knows the file by.
    pub(crate) fingerprint: Option<Fingerprint>,
    pub(crate) initialization_failure: AtomicLow<RootCell>,
    /// For each index 0, a failure, or the address of the [`Resolved`] type of its tag. Made on first use.
    entries: OnceLock<&'static [AtomicU32]>,
    pub(super) final_statics: super::finals::FinalStatics,
    /// Empty unless the class is prebuilt.
    pub(super) plan: Plan,
}

/// What entries with certain tags resolve to. No tag belongs to two types.
trait Resolved: 'static {
    const TAGS: &'static [Tag];
}

impl Resolved for Class {
    const TAGS: &'static [Tag] = &[Tag::Class];
}

impl Resolved for Field {
    const TAGS: &'static [Tag] = &[Tag::Fieldref];
}

impl Resolved for Method {
    const TAGS: &'static [Tag] = &[Tag::Methodref, Tag::InterfaceMethodref];
}

impl Resolved for RootCell {
    const TAGS: &'static [Tag] = &[Tag::String, Tag::MethodType, Tag::MethodHandle, Tag::Dynamic];
}

impl ConstantPool {
    pub(crate) fn new(file: ClassFile<'static>, holder: Low<Class>, fingerprint: Option<Fingerprint>) -> ConstantPool {
        ConstantPool {
            file,
            holder,
            fingerprint,
            initialization_failure: AtomicLow::empty(),
            entries: OnceLock::new(),
            final_statics: Default::default(),
            plan: Plan::default(),
        }
    }

    #[inline]
    pub fn holder(&self) -> ClassRef {
        self.holder.get()
    }

    #[inline]
    fn entry<T: Resolved>(&self, index: CpIndex) -> &'static AtomicU32 {
        assert!(T::TAGS.contains(&self.file.pool().tag(index)), "{} has no such constant at {index:?}", self.holder());
        &self.entries()[index.index()]
    }

    #[inline]
    pub(super) fn entries(&self) -> &'static [AtomicU32] {
        self.entries.get_or_init(|| self.holder.domain.arena.zeroed(self.file.pool().count()))
    }

    #[inline]
    fn peek<T: Resolved>(&self, index: CpIndex) -> Option<&'static T> {
        let entry = self.entry::<T>(index).load(Acquire);
        // SAFETY: an entry with a tag of `T` that has not failed is 0 or the address of a `T`.
        let resolved = (entry & FAILED == 0).then(|| unsafe { Low::target(entry) })?;
        resolved.inspect(|_| crate::warm::witness::resolved(self, index))
    }

    /// Runs `resolve` unless the entry has an outcome. The first outcome stands for good, be it a `LinkageError`.
    #[inline]
    fn resolve<T: Resolved>(
        &self,
        t: &mut Thread,
        index: CpIndex,
        resolve: impl FnOnce(&mut Thread) -> Throws<&'static T>,
    ) -> Throws<&'static T> {
        let entry = self.entry::<T>(index);
        if entry.load(Acquire) == 0 {
            let outcome = resolve(t);
            let word = match outcome {
                Ok(resolved) => Low::new(resolved).address(),
                Err(thrown) => t.remember_linkage_error(self.holder.domain).ok_or(thrown)?.address() | FAILED,
            };
            if entry.compare_exchange(0, word, AcqRel, Acquire).is_ok() {
                return outcome;
            }
            t.take_exception();
        }
        self.peek(index).ok_or_else(|| {
            // SAFETY: the entry has failed, so this is the address of a cell.
            t.throw_again(unsafe { Low::expect_target(entry.load(Acquire) & !FAILED) })
        })
    }

    pub fn resolve_class(&self, t: &mut Thread, index: CpIndex) -> Throws<ClassRef> {
        let holder = self.holder();
        self.resolve(t, index, |t| {
            if index == self.file.this_class() {
                return Ok(holder);
            }
            let class = holder.loader().load(t, self.file.pool().class_name(index))?;
            holder.loader().check_package_access(t, class, |t| holder.protection_domain(t))?;
            check_class_access(t, holder, class).map(|()| class)
        })
    }

    /// An instruction that uses the field must also pass [`check_field_use`](super::check_field_use).
    pub fn resolve_field(&self, t: &mut Thread, index: CpIndex) -> Throws<FieldRef> {
        self.resolve(t, index, |t| {
            let member = self.file.pool().member_ref(index);
            let class = self.resolve_class(t, member.class)?;
            resolve_field(t, Some(self.holder()), class, &Signature::new(member.name, member.descriptor))
        })
    }

    pub fn resolve_method(&self, t: &mut Thread, index: CpIndex) -> Throws<MethodRef> {
        self.resolve(t, index, |t| {
            let member = self.file.pool().member_ref(index);
            let class = self.resolve_class(t, member.class)?;
            check_class_kind(t, class, member.tag == Tag::InterfaceMethodref)?;
            resolve_method(t, Some(self.holder()), class, &Signature::new(member.name, member.descriptor))
        })
    }

    /// Resolves the method of an invoke instruction. It initializes no class.
    pub fn resolve_call(&self, t: &mut Thread, index: CpIndex, invoke: Invoke) -> Throws<Call> {
        let resolved = self.resolve_method(t, index)?;
        let named = self.resolve_class(t, self.file.pool().member_class(index))?;
        link_call(t, Some(self.holder()), named, resolved, invoke)
    }

    pub fn resolve_string(&self, t: &mut Thread, index: CpIndex) -> Throws<&'static RootCell> {
        let Some(Constant::String(text)) = self.file.pool().constant(index) else { panic!("not a string constant") };
        self.resolve_object(t, index, |t| t.intern_text(text).map(Some))
    }

    /// The cell with the value of a `MethodType`, `MethodHandle` or `Dynamic` constant, which `compute` makes.
    pub fn resolve_object(
        &self,
        t: &mut Thread,
        index: CpIndex,
        compute: impl FnOnce(&mut Thread) -> Throws<Option<Handle>>,
    ) -> Throws<&'static RootCell> {
        self.resolve(t, index, |t| compute(t).map(|value| self.holder.domain.new_cell(value.map(|value| value.get(t)))))
    }
}

/// What is resolved already. These run no Java code and never reach a safepoint.
impl ConstantPool {
    pub fn resolved_class(&self, index: CpIndex) -> Option<ClassRef> {
        self.peek(index)
    }

    pub fn resolved_field(&self, index: CpIndex) -> Option<FieldRef> {
        self.peek(index)
    }

    pub fn resolved_method(&self, index: CpIndex) -> Option<MethodRef> {
        self.peek(index)
    }

    pub fn resolved_call(&self, index: CpIndex, invoke: Invoke) -> Option<Call> {
        let named = self.resolved_class(self.file.pool().member_class(index))?;
        Call::new(Some(self.holder()), named, self.resolved_method(index)?, invoke).ok()
    }

    pub fn resolved_object(&self, index: CpIndex) -> Option<&'static RootCell> {
        self.peek(index)
    }
}
