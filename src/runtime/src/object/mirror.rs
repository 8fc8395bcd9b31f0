//! Mirrors: the `java.lang.Class` objects, which also hold the static fields.

use cortado_heap::{Kind, ObjRef, Slot, Special};

use super::{Handle, Ref};
use crate::jdk::lang::Class as mirror;
use crate::metadata::Low;
use crate::{Class, ClassRef, Loader, Thread, Throws, gc};

impl Ref<'_> {
    /// The class that this object is the mirror of, if it is a mirror.
    #[inline]
    pub fn as_class(self) -> Option<ClassRef> {
        if self.raw().shape().kind() != Kind::Special(Special::Mirror) {
            return None;
        }
        mirrored_class(self.raw())
    }
}

/// The class of a live mirror.
#[inline]
pub(crate) fn mirrored_class(object: ObjRef) -> Option<ClassRef> {
    // SAFETY: the field holds the address of a class, which lives while its mirror does.
    unsafe { Low::<Class>::target(injected(object, mirror::vm_class.offset())) }
}

#[inline]
fn injected(object: ObjRef, offset: usize) -> u32 {
    // SAFETY: the callers pass a mirror, and the offset of one of its `int` fields.
    unsafe { object.field::<u32>(offset).read() }
}

/// The size of a mirror in bytes. It does not depend on the mirrored class, which may be unloaded.
#[inline]
pub fn mirror_size(object: ObjRef) -> usize {
    injected(object, mirror::vm_size.offset()) as usize
}

/// The slots of a mirror's static references.
pub fn static_references(object: ObjRef) -> impl Iterator<Item = Slot> {
    let (start, count) = (object.shape().instance_size(), injected(object, mirror::vm_static_references.offset()));
    // SAFETY: the layout puts that many references right after the instance fields.
    (0..count as usize).map(move |index| unsafe { object.slot(start + index * size_of::<u32>()) })
}

/// Gives a new class its mirror. The supertypes of `Class` get theirs from [`create_early_mirrors`].
pub(crate) fn create_mirror(
    t: &mut Thread,
    class: ClassRef,
    protection_domain: Option<&Handle>,
    class_data: Option<&Handle>,
) -> Throws<()> {
    let Some(mirror_class) = mirror::CLASS.loaded() else { return Ok(()) };
    let (size, static_references) = class.statics();
    let size = size.max(mirror_class.shape.instance_size() as u32);
    // SAFETY: the size is recorded in the object before the next safepoint.
    let handle = unsafe { gc::allocate(t, mirror_class, size as usize) }?;
    let object = handle.get(t);
    object.write(&mirror::vm_size, size as i32);
    object.write(&mirror::vm_static_references, static_references as i32);
    object.write(&mirror::vm_class, class.address() as i32);
    object.write_ref(t, &mirror::classLoader, class.loader().object(t));
    object.write_ref(t, &mirror::module, class.module().object(t));
    object.write_ref(t, &mirror::componentType, class.component().map(|component| component.mirror(t)));
    object.write_ref(t, &mirror::protectionDomain, protection_domain.map(|handle| handle.get(t)));
    object.write_ref(t, &mirror::classData, class_data.map(|handle| handle.get(t)));
    if mirror::modifiers.exists() {
        object.write(&mirror::modifiers, class.modifiers().bits());
        object.write(&mirror::primitive, class.is_primitive());
    }
    class.mirror_cell().set(object);
    Ok(())
}

/// Catches up on the classes that were loaded before `Class`, and on `Class` itself.
pub(crate) fn create_early_mirrors(t: &mut Thread) -> Throws<()> {
    Loader::boot().domain.classes().into_iter().try_for_each(|class| create_mirror(t, class, None, None))
}
