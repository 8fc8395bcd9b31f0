//! What a method handle to `MethodHandle.linkTo*` calls.
//!
//! Those take any number of arguments and rely on the call site to find the last one. A handle's call site knows only
//! its own member, so such a handle gets an ordinary method that has a call site of the right shape.

use cortado_classfile::write::ClassWriter;
use cortado_classfile::{AccessFlags, MethodDescriptor, Opcode};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::direct::parameter_slots;
use crate::jdk::errors;
use crate::{MethodRef, Thread, Throws};

/// By linker and descriptor. The library erases descriptors, so there are few.
static FORWARDERS: Mutex<FxHashMap<(MethodRef, Vec<u8>), MethodRef>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub(super) fn forwarder(t: &mut Thread, linker: MethodRef, descriptor: MethodDescriptor<'_>) -> Throws<MethodRef> {
    let key = (linker, descriptor.0.to_vec());
    if let Some(&known) = FORWARDERS.lock().get(&key) {
        return Ok(known);
    }
    let holder = linker.holder();
    let mut class = ClassWriter::new(&[holder.name(), b"$$Forwarder"].concat(), &[]);
    class.method(AccessFlags::STATIC, b"forward", descriptor.0, descriptor.parameter_slots() + 2, |code| {
        parameter_slots(descriptor, 0).for_each(|(parameter, slot)| code.load(parameter.basic(), slot));
        code.invoke(Opcode::Invokestatic, holder.name(), linker.name(), descriptor.0);
        code.return_(descriptor.result().basic());
    });
    let bytes = class.finish().ok_or_else(|| t.throw(&errors::LinkageError, "too many arguments"))?;
    let (class, _) = holder.define_companion(t, bytes, None, true)?;
    class.initialize(t)?;
    Ok(*FORWARDERS.lock().entry(key).or_insert(&class.methods()[0]))
}
