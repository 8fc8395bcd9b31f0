//! Stack traces, stack walks, callers and access-control contexts.

use cortado_runtime::jdk::threads::JavaThread;
use cortado_runtime::jdk::{self, lang};
use cortado_runtime::native::Env;
use cortado_runtime::stack::{self, Batch, WalkMode};
use cortado_runtime::{ClassRef, Handle, Ref, Thread, Throws};

use crate::abi::{Returned, Unused, apply, export, from_native, invoker};

#[apply(export)]
fn JVM_FillInStackTrace(t: &mut Thread, throwable: &Handle) {
    stack::fill_in_stack_trace(t, throwable);
}

/// 17 passes the throwable, and later releases its backtrace.
#[apply(export)]
fn JVM_InitStackTraceElementArray(t: &mut Thread, elements: &Handle, source: Option<&Handle>) -> Throws<()> {
    let source = source.map(|source| source.get(t));
    let backtrace =
        if jdk::release() < 21 { source.and_then(|it| it.read_ref(&lang::Throwable::backtrace)) } else { source };
    let backtrace = backtrace.map(|backtrace| backtrace.root(t));
    backtrace.map_or(Ok(()), |backtrace| stack::fill_stack_trace_elements(t, elements, &backtrace))
}

#[apply(export)]
fn JVM_InitStackTraceElement(t: &mut Thread, element: &Handle, frame: &Handle) -> Throws<()> {
    stack::fill_element_from_frame_info(t, element, frame)
}

#[apply(export)]
fn JVM_ExpandStackFrameInfo(t: &mut Thread, frame: &Handle) -> Throws<()> {
    stack::expand_frame_info(t, frame)
}

#[apply(export)]
fn JVM_GetExtendedNPEMessage(t: &mut Thread, exception: &Handle) -> Throws<Option<Handle>> {
    stack::null_pointer_message(exception.get(t)).map(|message| t.new_string(&message)).transpose()
}

#[apply(export)]
fn JVM_GetCallerClass(t: &mut Thread) -> Throws<Option<ClassRef>> {
    stack::caller_class(t)
}

#[apply(export)]
fn JVM_GetClassContext(t: &mut Thread) -> Throws<Handle> {
    let classes = stack::class_context(t);
    t.new_class_array(&classes)
}

#[apply(export)]
fn JVM_LatestUserDefinedLoader(t: &Thread) -> Option<Ref<'_>> {
    stack::latest_user_defined_loader(t)?.object(t)
}

#[apply(export)]
fn JVM_GetStackAccessControlContext(t: &mut Thread) -> Throws<Option<Handle>> {
    stack::access_control_context(t)
}

#[apply(export)]
fn JVM_GetInheritedAccessControlContext(t: &Thread) -> Option<Ref<'_>> {
    t.current_object()?.read_ref(&JavaThread::inheritedAccessControlContext)
}

#[apply(export)]
fn JVM_SetStackWalkContinuation<'t>(t: &'t Thread, _walker: Unused, anchor: i64, _buffer: Unused, next: Ref<'t>) {
    stack::continue_walk_in(t, anchor, next);
}

/// Before 25, `size` counts the frames that are wanted. From then on it is where they must end.
fn batch(mode: i32, size: u32, start: u32, buffer: &Handle) -> Batch<'_> {
    let end = if jdk::release() < 25 { start + size } else { size };
    Batch { mode: WalkMode::from_bits_truncate(mode), buffer, positions: start as usize..end as usize }
}

/// Takes the arguments of 21 and 25. On 17 there is no scope and no continuation, and the others come earlier.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_CallStackWalk(
    env: Env,
    walker: u64,
    mode: u64,
    skipped: u64,
    scope: u64,
    continuation: u64,
    size: u64,
    start: u64,
    buffer: u64,
) -> Returned {
    let words = match jdk::release() {
        ..21 => [walker, mode, skipped, 0, scope, continuation, size],
        _ => [walker, mode, skipped, continuation, size, start, buffer],
    };
    let walk = |t: &mut Thread,
                walker: &Handle,
                mode,
                skipped: u32,
                continuation: Option<&Handle>,
                size,
                start,
                buffer: &Handle| {
        stack::walk(t, walker, continuation, skipped as usize, &batch(mode, size, start, buffer))
    };
    // SAFETY: libjava passes its thread's JNIEnv, and the words are what `walk` takes.
    unsafe { from_native(env, &words, invoker!(walk; walker, mode, skipped, continuation, size, start, buffer)) }
}

/// Takes the arguments of 25, and returns a count. Earlier releases lack `last_count`, and want the end position.
#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_MoreStackWalk(
    env: Env,
    _walker: u64,
    mode: u64,
    anchor: u64,
    last_count: u64,
    size: u64,
    start: u64,
    buffer: u64,
) -> Returned {
    let is_old = jdk::release() < 25;
    let words = if is_old { [mode, anchor, last_count, size, start] } else { [mode, anchor, size, start, buffer] };
    let fetch = |t: &mut Thread, mode, anchor, size, start, buffer: &Handle| {
        let count = stack::more_frames(t, anchor, &batch(mode, size, start, buffer));
        count.map(|count| if is_old { start as usize + count } else { count })
    };
    // SAFETY: libjava passes its thread's JNIEnv, and the words are what `fetch` takes.
    unsafe { from_native(env, &words, invoker!(fetch; mode, anchor, size, start, buffer)) }
}
