//! What the class library asks of the VM about threads, monitors, signals and exit.

mod platform_threads;
mod process;

use cortado_runtime::monitors;

use crate::abi::{NativeClass, natives};

pub static NATIVES: &[NativeClass] = &[natives!("java/lang/Object" {
    "wait" "(J)V"(this, millis) => monitors::wait,
    "wait0"(this, millis) => monitors::wait,
    "notify"(this) => monitors::notify,
    "notifyAll"(this) => monitors::notify_all,
})];
