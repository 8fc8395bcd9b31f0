//! Elapsed time, and the CPU time of threads.

use std::time::Duration;

use cortado_platform::clock;
use cortado_platform::thread::CpuTime;
use cortado_runtime::Thread;
use cortado_runtime::threads::{handshake, object};

use super::call::{Out, ThreadOrSelf};
use super::error::{Error, Status};

/// `jvmtiTimerInfo`.
#[repr(C)]
pub struct Timer {
    most: i64,
    may_skip: [bool; 2],
    kind: i32,
}

pub const TOTAL_CPU: i32 = 31;
pub const ELAPSED: i32 = 32;

pub fn describe<const KIND: i32>(out: Out<Timer>) -> Status {
    out.set(Timer { most: -1, may_skip: [false; 2], kind: KIND })
}

fn nanos(time: Duration) -> i64 {
    time.as_nanos() as i64
}

pub fn time(out: Out<i64>) -> Status {
    out.set(nanos(clock::monotonic()))
}

pub fn own_cpu_time(out: Out<i64>) -> Status {
    out.set(nanos(clock::thread_cpu_time()))
}

pub fn cpu_time(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, out: Out<i64>) -> Status {
    Error::UNSUPPORTED_OPERATION.unless(!object::is_virtual(thread.get(t)))?;
    let time = handshake(t, &thread, |_, target| target.os_id().and_then(|id| id.cpu_time(CpuTime::Total)));
    out.set(nanos(time.ok_or(Error::THREAD_NOT_ALIVE)?.unwrap_or_default()))
}
