//! Throwing, and looking at the pending exception.

use std::ffi::CStr;
use std::io;

use cortado_runtime::jdk::lang;
use cortado_runtime::logging::write_quietly;
use cortado_runtime::native::Env;
use cortado_runtime::{ClassRef, Handle, Ref, Thread, Throws, embedder, errln, frames, stack};

use super::{ERROR, OK};
use crate::abi::{self, Body};

/// Lets `body` run although an exception is pending, which JNI forbids and libraries do. That exception is pending
/// again afterwards, unless there is a new one.
#[inline(always)]
pub fn preserving_call<R>(t: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> R {
    #[cold]
    fn set_aside(t: &Thread) -> Option<Handle> {
        t.take_exception()
    }

    #[cold]
    fn restore(t: &Thread, earlier: Handle) {
        t.exception.set(t.exception.get(t).or(Some(earlier.get(t))));
    }

    let earlier = if t.exception.get(t).is_some() { set_aside(t) } else { None };
    let outcome = body(t);
    if let Some(earlier) = earlier {
        restore(t, earlier);
    }
    outcome
}

/// [`preserving_call`] around the whole of a JNI function.
#[inline(always)]
pub fn preserving(body: impl Body) -> impl Body {
    abi::body(
        #[inline(always)]
        |t, arguments| {
            preserving_call(
                t,
                #[inline(always)]
                |t| body(t, arguments),
            )
        },
    )
}

/// The status for an outcome whose exception stays pending.
pub fn status<T>(outcome: Throws<T>) -> i32 {
    outcome.map_or(ERROR, |_| OK)
}

pub fn throw(t: &mut Thread, exception: &Handle) -> i32 {
    let _ = t.throw_object(exception);
    OK
}

pub fn throw_new(t: &mut Thread, class: ClassRef, message: Option<&CStr>) -> i32 {
    status(construct(t, class, message).map(|exception| t.throw_object(&exception)))
}

fn construct(t: &mut Thread, class: ClassRef, message: Option<&CStr>) -> Throws<Handle> {
    let message = message.map(|text| t.new_string_from_mutf8(text.to_bytes())).transpose()?;
    t.new_throwable_of(class, message.as_ref())
}

pub fn occurred(t: &Thread) -> Option<Ref<'_>> {
    t.exception.get(t)
}

/// It needs no transition: a collection changes where the exception is, never whether there is one.
pub unsafe extern "C" fn check(env: Env) -> u32 {
    // SAFETY: JNI's callers pass their own JNIEnv.
    unsafe { env.thread() }.exception.slot().load().is_some().into()
}

pub fn clear(t: &Thread) {
    t.exception.set(None);
}

pub fn describe(t: &mut Thread) {
    let Some(exception) = t.take_exception() else { return };
    write_quietly(io::stderr(), &format!("Exception in thread \"{}\" ", t.name()));
    if lang::Throwable::printStackTrace.call(t, &[(&exception).into()]).is_err() {
        clear(t);
        errln!("{}, and another while printing it", exception.get(t).class());
    }
}

pub fn fatal_error(t: &mut Thread, message: Option<&CStr>) {
    let mut text = format!("FATAL ERROR in native method: {}\n", message.unwrap_or_default().to_string_lossy());
    text.extend(frames::java_frames(t).map(|frame| format!("\tat {}\n", stack::Location::from(frame))));
    write_quietly(io::stdout(), &text);
    t.enter_native();
    embedder::abort()
}
