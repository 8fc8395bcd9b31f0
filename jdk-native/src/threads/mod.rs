//! What the class library asks of the VM about threads, monitors, signals and exit.
//!
//! Natives that run often are rows here, even where libjava would forward them to a `JVM_*` function: a row is called
//! without JNI, and only a row can yield.

mod platform_threads;
mod process;
mod stacks;
mod virtual_threads;

use cortado_runtime::{Thread, continuations, monitors, threads};

use crate::abi::{self, NativeClass, Unused, natives};

pub static NATIVES: &[NativeClass] = &[
    natives!("java/lang/Object" {
        "wait" "(J)V"(this, millis) => continuations::wait,
        "wait0"(this, millis) => continuations::wait,
        "notify"(this) => monitors::notify,
        "notifyAll"(this) => monitors::notify_all,
    }),
    natives!("java/lang/Thread" {
        "holdsLock"(object) => monitors::holds,
    }),
    natives!("jdk/internal/vm/Continuation" {
        "registerNatives"() => abi::nothing,
        "enterSpecial"(continuation, resume, is_virtual) => continuations::enter,
        "doYield"() => virtual_threads::yield_now,
        "isPinned0"(scope) => virtual_threads::pinned,
        "pin"() => continuations::pin,
        "unpin"() => continuations::unpin,
    }),
    natives!("jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives"() => abi::nothing,
        "closeScope0"(this) => close_scope,
    }),
];

/// Before 22 the library expects to hear whether the scope could be closed.
fn close_scope(t: &mut Thread, _this: Unused) -> bool {
    threads::await_scoped_accesses(t);
    true
}
