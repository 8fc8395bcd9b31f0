//! The native methods that no library of the JDK implements.

mod memory_access;
mod perf;
mod unsafe_;
mod vectors;

use cortado_runtime::native::SuppliedFn;
use cortado_runtime::{Method, Ref, Thread};

use crate::abi::{NativeClass, natives};

static OBJECT: &[NativeClass] = &[natives!("java/lang/Object" {
    "hashCode"(this) => hash_code,
    "clone"(this) => Thread::clone_object,
})];

fn hash_code(t: &Thread, object: Ref<'_>) -> u32 {
    t.identity_hash(object)
}

/// Every table of native methods.
static AREAS: &[&[NativeClass]] = &[
    OBJECT,
    memory_access::NATIVES,
    unsafe_::NATIVES,
    perf::NATIVES,
    vectors::NATIVES,
    crate::classes::NATIVES,
    crate::threads::NATIVES,
    crate::memory::NATIVES,
    crate::foreign::NATIVES,
];

/// The VM's implementation of a native method of the boot loader, if it has one.
pub fn find(method: &Method) -> Option<SuppliedFn> {
    find_as(method, method.name()).or_else(|| {
        let unwrapped = Some(crate::agents::strip_prefixes(method.name())).filter(|&name| name != method.name());
        find_as(method, unwrapped?)
    })
}

fn find_as(method: &Method, name: &[u8]) -> Option<SuppliedFn> {
    let classes = AREAS.iter().copied().flatten().filter(|class| class.name.as_bytes() == method.holder().name());
    let mut rows = classes.flat_map(|class| class.methods).filter(|row| row.name.as_bytes() == name);
    rows.find(|row| row.descriptor.is_empty() || row.descriptor.as_bytes() == method.descriptor())
        .map(|row| row.function)
}
