//! The natives of `java.lang.Thread`.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use cortado_runtime::jdk::threads::JavaThread;
use cortado_runtime::jdk::{self, errors};
use cortado_runtime::threads::{self, object};
use cortado_runtime::{Handle, Ref, Thread, Throws};

use crate::abi::{Unused, apply, export};

#[apply(export)]
fn JVM_CurrentThread<'t>(t: &'t Thread, _class: Unused) -> Option<Ref<'t>> {
    t.current_object()
}

#[apply(export)]
fn JVM_CurrentCarrierThread<'t>(t: &'t Thread, _class: Unused) -> Option<Ref<'t>> {
    t.carrier_object()
}

#[apply(export)]
fn JVM_StartThread(t: &mut Thread, thread: &Handle) -> Throws<()> {
    threads::start(t, thread)
}

#[apply(export)]
fn JVM_Yield(t: &mut Thread, _class: Unused) {
    t.blocking(std::thread::yield_now);
}

fn sleep(t: &mut Thread, time: i64, unit: fn(u64) -> Duration) -> Throws<()> {
    match time.try_into() {
        Ok(time) => threads::sleep(t, unit(time)),
        Err(_) => Err(t.throw(&errors::IllegalArgumentException, "timeout value is negative")),
    }
}

#[apply(export)]
fn JVM_Sleep(t: &mut Thread, _class: Unused, time: i64) -> Throws<()> {
    sleep(t, time, if jdk::release() == 17 { Duration::from_millis } else { Duration::from_nanos })
}

#[apply(export)]
fn JVM_SleepNanos(t: &mut Thread, _class: Unused, nanos: i64) -> Throws<()> {
    sleep(t, nanos, Duration::from_nanos)
}

#[apply(export)]
fn JVM_Interrupt<'t>(_t: &'t Thread, thread: Ref<'t>) {
    threads::interrupt(thread);
}

#[apply(export)]
fn JVM_SetThreadPriority<'t>(_t: &'t Thread, thread: Ref<'t>, priority: i32) {
    object::set_priority(thread, priority);
}

#[apply(export)]
fn JVM_SetNativeThreadName<'t>(t: &'t Thread, thread: Ref<'t>, name: Ref<'t>) {
    if t.carrier_object() == Some(thread) {
        t.set_native_name(&name.to_text());
    }
}

#[apply(export)]
fn JVM_GetAllThreads(t: &mut Thread, _class: Unused) -> Throws<Handle> {
    let all = threads::all(t);
    t.new_array_of(JavaThread::CLASS.get(), all)
}

/// The library takes this for an offset from null, and counts up from there.
#[apply(export)]
fn JVM_GetNextThreadIdOffset(_t: &Thread, _class: Unused) -> i64 {
    /// The library itself numbers the first thread: 1 on 21, and 3 on 25.
    static NEXT_ID: AtomicI64 = AtomicI64::new(4);
    NEXT_ID.as_ptr() as i64
}

#[apply(export)]
fn JVM_StopThread(t: &mut Thread, thread: &Handle, exception: &Handle) -> Throws<()> {
    threads::throw_in(t, thread, exception)
}

#[apply(export)]
fn JVM_SuspendThread(t: &mut Thread, thread: &Handle) {
    threads::suspend(t, thread);
}

#[apply(export)]
fn JVM_ResumeThread(t: &mut Thread, thread: &Handle) {
    threads::resume(t, thread);
}

#[apply(export)]
fn JVM_ScopedValueCache<'t>(t: &'t Thread, _class: Unused) -> Option<Ref<'t>> {
    t.scoped_value_cache.get(t)
}
