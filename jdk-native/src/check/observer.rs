//! The checks at the edges of native code: a native method's call and return, and the end of a thread.

use cortado_classfile::{BasicType, MethodDescriptor};
use cortado_platform::{Addr, thread_exit};
use cortado_runtime::jdk::errors;
use cortado_runtime::native::{Env, JObject, Observer, SUBJECT};
use cortado_runtime::{MethodRef, Ref, Thread, threads};

use super::entry::report_noted;
use super::fault::{Checked, Kind};
use super::site::{self, Edge, Site};
use super::state::{self, NativeCall, State};
use super::types::{conforms, expect_boolean, mismatch};
use super::{linkage, report, trace};

pub struct Checker;

impl Observer for Checker {
    fn entering(&self, t: &mut Thread, method: MethodRef, code: Addr, words: &mut [u64]) {
        let site = Site::of_function(Edge::Entry, code);
        // The class gets a slot of its own, so that it goes stale like any other argument.
        if method.flags.is_static() {
            words[SUBJECT] = t.jni.locals.add(Some(method.holder().mirror(t).raw())).0;
        }
        state::with(
            #[inline(always)]
            |state| {
                let (frames, criticals, fresh_loans) =
                    (state.locals.depth(), state.criticals.len(), state.fresh_loans.len());
                state.natives.push(NativeCall { code, frames, criticals, fresh_loans });
                state.epoch += 1;
                state.locals.enter(t, None);
                words[SUBJECT] = state.locals.stamp(t, JObject(words[SUBJECT]), site).0;
                for parameter in method.crossing().parameters.iter().filter(|it| it.basic_type.is_reference()) {
                    let word = &mut words[usize::from(parameter.word)];
                    *word = state.locals.stamp(t, JObject(*word), site).0;
                }
            },
        );
        if super::is_watching() {
            trace::print_entry(t, method, site, words);
        }
    }

    fn returning(&self, t: &mut Thread, method: MethodRef, mut word: u64) -> u64 {
        let unusual = state::with(
            #[inline(always)]
            |state| {
                let native = state.natives.last().expect("it has entered");
                let (site, frames) = (Site::of_function(Edge::Return, native.code), native.frames);
                state.close_loans(t, native.criticals, native.fresh_loans, site);
                state.unchecked = None;
                if let Some(pushed) = state.locals.leave(frames) {
                    let message =
                        format_args!("{method} has left a frame open: no PopLocalFrame matches its PushLocalFrame");
                    state.noted.push(Kind::UnpoppedFrame.fault(message).after("pushed", pushed));
                }
                if t.exception.get(t).is_none()
                    && let Err(fault) = check_result(t, state, method, word)
                {
                    word = if method.result_type.is_reference() { 0 } else { word };
                    state.noted.push(fault.about(format_args!("the result of {method}")));
                }
                if state.noted.is_empty() && state.errors.is_empty() && !super::is_watching() {
                    state.natives.pop();
                    return None;
                }
                Some(site)
            },
        );
        if let Some(site) = unusual {
            finish_unusual_return(t, method, site, word);
        }
        word
    }

    fn thread_ending(&self, t: &mut Thread) {
        let site = Site::new(Edge::Attach as usize, Addr::NULL);
        state::with(|state| {
            state.close_loans(t, 0, 0, site);
            state.noted.extend(state.quarantine.drain());
            for (weak, entered) in std::mem::take(&mut state.monitors) {
                // SAFETY: the list owned this reference.
                let is_held =
                    unsafe { weak.resolve(t) }.is_some_and(|object| cortado_runtime::monitors::holds(t, object));
                let fault =
                    || Kind::HeldMonitor.fault("the thread ended with this monitor still held: call MonitorExit");
                state.noted.extend(is_held.then(|| fault().blaming(entered)));
                // SAFETY: as above.
                unsafe { t.jni.weak_globals.delete(weak) };
            }
        });
        report_noted(t, site, None);
        state::discard();
    }

    fn explain_unlinked(&self, method: MethodRef) -> String {
        linkage::explain_unlinked(method)
    }
}

#[cold]
fn finish_unusual_return(t: &mut Thread, method: MethodRef, site: Site, word: u64) {
    report_noted(t, site, None);
    if super::is_watching() {
        trace::print_return(t, method, site, word);
    }
    let error = state::with(|state| {
        let depth = state.natives.len();
        state.natives.pop();
        state.errors.pop_if(|error| error.0 == depth)
    });
    if let Some((_, message)) = error {
        let cause = t.take_exception();
        let _ = t.throw_with_cause(&errors::InternalError, message, cause.as_ref());
    }
}

#[inline(always)]
fn check_result(t: &Thread, state: &mut State, method: MethodRef, word: u64) -> Checked<()> {
    match method.result_type {
        BasicType::Boolean => expect_boolean(word),
        BasicType::Reference => {
            state.resolve(t, JObject(word))?.map_or(Ok(()), |object| expect_result(state, method, object))
        }
        _ => Ok(()),
    }
}

fn expect_result(state: &mut State, method: MethodRef, object: Ref<'_>) -> Checked<()> {
    let pair = (object.class().address(), method.address());
    if state.good_result != pair {
        let declared = MethodDescriptor(method.descriptor()).result();
        if !conforms(object.class(), declared, method.holder().loader()) {
            return Err(mismatch(object, declared.java_name()));
        }
        state.good_result = pair;
    }
    Ok(())
}

/// Sees to it that a thread which native code has attached does not end unnoticed.
pub fn thread_attached(is_daemon: bool) {
    if !super::is_on() {
        return;
    }
    let site = Site::new(Edge::Attach as usize, site::native_callers().first().copied().unwrap_or(Addr::NULL));
    thread_exit::at_exit(move || {
        let Some(env) = Env::current().filter(|_| !threads::has_halted()) else { return };
        let Some(t) = crate::invocation::outside_java_frames(env) else { return };
        let kind = if is_daemon { Kind::DaemonNotDetached } else { Kind::NotDetached };
        report::raise(
            Some(t),
            kind.fault("the thread exited while still attached: call DetachCurrentThread").blaming(site),
        );
        // SAFETY: the thread has no Java frames, and this is the last thing that it does.
        unsafe { threads::detach(t) };
    });
}
