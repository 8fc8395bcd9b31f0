//! What an agent can ask about classes.

use cortado_classfile::{AccessFlags, AttributeKind, BasicType, ClassFile};
use cortado_runtime::class::State;
use cortado_runtime::metadata::for_each_domain;
use cortado_runtime::native::JObject;
use cortado_runtime::{Class, ClassRef, Handle, Loader, Ref, Thread};

use super::call::{Out, local, offer_text};
use super::error::{Error, Status};
use super::members::{field_id, method_id};

pub fn all(t: &mut Thread, length: Out<i32>, out: Out<*mut JObject>) -> Status {
    let mut classes = Vec::new();
    for_each_domain(|domain| classes.extend(domain.classes()));
    out.set_array(&length, with_arrays(t, classes))
}

pub fn initiated_by(t: &mut Thread, loader: Option<Handle>, length: Out<i32>, out: Out<*mut JObject>) -> Status {
    out.set_array(&length, with_arrays(t, Loader::of(loader.map(|it| it.get(t))).initiated_classes()))
}

/// The classes and the arrays of primitives, each followed by the classes of its arrays.
fn with_arrays(t: &Thread, classes: Vec<ClassRef>) -> Vec<JObject> {
    let primitives = BasicType::ALL.into_iter().filter(|it| !matches!(it, BasicType::Reference | BasicType::Void));
    let elements = classes.into_iter().filter(|class| !class.is_array() && !class.is_primitive());
    let elements = elements.chain(primitives.map(Class::primitive_array));
    let all = elements.flat_map(|class| std::iter::successors(Some(class), |class| class.existing_array_class()));
    // Nothing else may be keeping such a class alive.
    all.filter_map(|class| Ref::load_weak(t, class.mirror_cell().slot())).map(|it| local(t, Some(it))).collect()
}

fn file_of(class: ClassRef) -> Result<ClassFile<'static>, Error> {
    class.latest_file().ok_or(Error::ABSENT_INFORMATION)
}

pub fn signature(_: &mut Thread, class: ClassRef, out: Option<Out<*mut u8>>, generic: Option<Out<*mut u8>>) -> Status {
    let mut descriptor = class.descriptor();
    if let Some(separator) = descriptor.iter_mut().rfind(|byte| **byte == b'+').filter(|_| class.element().is_hidden())
    {
        *separator = b'.';
    }
    offer_text(out, Some(&descriptor))?;
    offer_text(generic, class.latest_file().and_then(|file| file.attributes().signature()))
}

pub fn status(_: &mut Thread, class: ClassRef, out: Out<i32>) -> Status {
    const VERIFIED_AND_PREPARED: i32 = 3;
    const INITIALIZED: i32 = 4;
    const FAILED: i32 = 8;
    const ARRAY: i32 = 16;
    const PRIMITIVE: i32 = 32;
    out.set(match class.state() {
        _ if class.is_array() => ARRAY,
        _ if class.is_primitive() => PRIMITIVE,
        State::Loaded => 0,
        State::Linked | State::Initializing => VERIFIED_AND_PREPARED,
        State::Initialized => VERIFIED_AND_PREPARED | INITIALIZED,
        State::Failed => VERIFIED_AND_PREPARED | FAILED,
    })
}

pub fn source_file(_: &mut Thread, class: ClassRef, out: Out<*mut u8>) -> Status {
    out.set_text(file_of(class)?.source_file().ok_or(Error::ABSENT_INFORMATION)?)
}

pub fn debug_extension(_: &mut Thread, class: ClassRef, out: Out<*mut u8>) -> Status {
    let extension = file_of(class)?.attributes().find(AttributeKind::SourceDebugExtension);
    out.set_text(extension.ok_or(Error::ABSENT_INFORMATION)?)
}

pub fn modifiers(_: &mut Thread, class: ClassRef, out: Out<i32>) -> Status {
    out.set((class.modifiers() | class.flags & AccessFlags::SUPER).bits().into())
}

fn require_prepared(class: ClassRef) -> Status {
    Error::CLASS_NOT_PREPARED.unless(class.file().is_none() || class.state() >= State::Linked)
}

pub fn methods(_: &mut Thread, class: ClassRef, length: Out<i32>, out: Out<*mut usize>) -> Status {
    require_prepared(class)?;
    out.set_array(&length, class.latest_methods().map(|method| method_id(method.body())).collect())
}

pub fn fields(_: &mut Thread, class: ClassRef, length: Out<i32>, out: Out<*mut usize>) -> Status {
    require_prepared(class).and_then(|()| out.set_array(&length, class.fields().iter().map(field_id).collect()))
}

pub fn interfaces(t: &mut Thread, class: ClassRef, length: Out<i32>, out: Out<*mut JObject>) -> Status {
    require_prepared(class)?;
    let declared = class.interfaces().filter(|_| !class.is_array());
    out.set_array(&length, declared.map(|it| local(t, Some(it.mirror(t)))).collect())
}

pub fn version(_: &mut Thread, class: ClassRef, minor: Out<i32>, major: Out<i32>) -> Status {
    let file = file_of(class)?;
    minor.set(file.minor_version().into()).and(major.set(file.major_version().into()))
}

pub fn constant_pool(_: &mut Thread, class: ClassRef, count: Out<i32>, length: Out<i32>, out: Out<*mut u8>) -> Status {
    let file = file_of(class)?;
    count.set(file.pool().count() as i32).and(out.set_array(&length, file.pool_bytes().to_vec()))
}

pub fn is_interface(_: &mut Thread, class: ClassRef, out: Out<bool>) -> Status {
    out.set(class.is_interface())
}

pub fn is_array(_: &mut Thread, class: ClassRef, out: Out<bool>) -> Status {
    out.set(class.is_array())
}

pub fn is_modifiable(_: &mut Thread, class: ClassRef, out: Out<bool>) -> Status {
    out.set(class.is_modifiable())
}

pub fn loader(t: &mut Thread, class: ClassRef, out: Out<JObject>) -> Status {
    out.set(local(t, class.loader().object(t)))
}
