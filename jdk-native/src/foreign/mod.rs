//! The foreign function API: calls from Java to C, and back. `cortado_templates::foreign` generates the stubs.

mod downcalls;
mod upcalls;

use cortado_classfile::BasicType;
use cortado_runtime::jdk::{errors, foreign::Storage, invoke::MethodType};
use cortado_runtime::{Ref, Thread, Throws};
use cortado_templates::foreign::Place;

use crate::abi::{NativeClass, Unused, apply, export_leaf, natives, nothing};

pub static NATIVES: &[NativeClass] = &[
    natives!("jdk/internal/foreign/abi/NativeEntryPoint" {
        "registerNatives"() => nothing,
        "makeDowncallStub"(method_type, abi, arguments, results, has_buffer, captures, leaves_java) => downcalls::stub,
        // Stubs are shared by shape, and a call may outlive the object that led to it.
        "freeDowncallStub0"() => |_: &Thread| true,
    }),
    natives!("jdk/internal/foreign/abi/UpcallLinker" {
        "registerNatives"() => nothing,
        "makeUpcallStub"(handle, abi, registers) => upcalls::stub,
    }),
    natives!("jdk/internal/foreign/abi/UpcallStubs" {
        "registerNatives"() => nothing,
        "freeUpcallStub0"(address) => upcalls::free,
    }),
    // JDK 17's incubating API moves the words itself, to and from a buffer, unless the VM offers to.
    natives!("jdk/internal/invoke/NativeEntryPoint" {
        "registerNatives"() => nothing,
        "vmStorageToVMReg"(kind, number) => |_: &Thread, kind: i32, number: i32| i64::from(kind) << 32 | i64::from(number),
    }),
    natives!("jdk/internal/foreign/abi/ProgrammableInvoker" {
        "registerNatives"() => nothing,
        "generateAdapter"() => downcalls::buffered_stub,
        "invokeNative"(stub, buffer) => downcalls::call_buffered,
    }),
    natives!("jdk/internal/foreign/abi/ProgrammableUpcallHandler" {
        "registerNatives"() => nothing,
        "supportsOptimizedUpcalls"() => |_: &Thread| false,
        "allocateUpcallStub"(handle) => upcalls::buffered_stub,
    }),
];

#[apply(export_leaf)]
fn JVM_IsForeignLinkerSupported(_env: Unused) -> bool {
    true
}

/// Reads a `VMStorage`.
fn place(storage: Ref<'_>) -> Place {
    let index = storage.read(&Storage::indexOrOffset);
    match storage.read(&Storage::type_) {
        0 => Place::Integer(index as u8),
        1 => Place::Vector(index as u8),
        3 => Place::Stack(index as u32),
        4 => [Place::Target, Place::ResultBuffer, Place::ErrnoBuffer][index as usize],
        _ => panic!("the linker refuses long double, so nothing is in an x87 register"),
    }
}

/// Pairs the parameters of a `MethodType` with an array of `VMStorage`. Those with no storage are left out.
fn arguments_of(method_type: Ref<'_>, storages: Ref<'_>) -> Vec<(BasicType, Place)> {
    let types = method_type.read_ref(&MethodType::ptypes).into_iter().flat_map(Ref::references);
    let pairs = types.zip(storages.references());
    pairs.filter_map(|(mirror, storage)| Some((mirror?.as_class()?.basic_type(), place(storage?)))).collect()
}

fn results_of(storages: Ref<'_>) -> Vec<Place> {
    storages.references().flatten().map(place).collect()
}

fn generated(t: &mut Thread, stub: Option<u32>) -> Throws<u64> {
    stub.map(u64::from).ok_or_else(|| t.throw(&errors::OutOfMemoryError, "the code cache is full"))
}
