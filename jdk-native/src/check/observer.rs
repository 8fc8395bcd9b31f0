//! The checks at the edges of native code: a native method's call and return, and the end of a thread.

use cortado_classfile::{BasicType, MethodDescriptor};
use cortado_platform::{Addr, thread_exit};
use cortado_runtime::jdk::errors;
use cortado_runtime::native::{Env, JObject, Observer, ReferenceKind};
use cortado_runtime::{MethodRef, Ref, Thread, options, threads};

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
        if JObject(words[0]).kind() == ReferenceKind::Lent {
            words[0] = t.jni.locals.add(Some(method.holder().mirror(t).raw())).0;
        }
        state::with(|state| {
            let (frames, criticals, fresh_loans) =
                (state.locals.depth(), state.criticals.len(), state.fresh_loans.len());
            state.natives.push(NativeCall { code, frames, criticals, fresh_loans, error: None });
            state.epoch += 1;
            state.locals.enter(t, None);
            let types = [BasicType::Reference].iter().chain(&method.crossing().parameters);
            for (word, _) in
                words.iter_mut().zip(types).filter(|(word, basic_type)| basic_type.is_reference() && **word != 0)
            {
                *word = state.locals.stamp(t, JObject(*word), site).0;
            }
        });
        if !options::get().trace_jni.is_empty() {
            trace::print_entry(t, method, site, words);
        }
    }

    fn returning(&self, t: &mut Thread, method: MethodRef, word: u64) -> u64 {
        let (site, word, has_notes) = state::with(|state| {
            let &NativeCall { code, frames, criticals, fresh_loans, .. } =
                state.natives.last().expect("it has entered");
            let site = Site::of_function(Edge::Return, code);
            state.unchecked = None;
            state.close_loans(t, criticals, fresh_loans, site);
            if let Some(pushed) = state.locals.leave(frames) {
                let message =
                    format_args!("{method} has left a frame open: no PopLocalFrame matches its PushLocalFrame");
                state.noted.push(Kind::UnpoppedFrame.fault(message).after("pushed", pushed));
            }
            let result = if t.exception.get(t).is_none() { check_result(t, state, method, word) } else { Ok(()) };
            let word = if result.is_err() && method.result_type.is_reference() { 0 } else { word };
            state.note(result.map_err(|fault| fault.about(format_args!("the result of {method}"))));
            (site, word, !state.noted.is_empty())
        });
        if has_notes {
            report_noted(t, site, None);
        }
        if !options::get().trace_jni.is_empty() {
            trace::print_return(t, method, site, word);
        }
        if let Some(message) = state::with(|state| state.natives.pop()?.error) {
            let cause = t.take_exception();
            let _ = t.throw_with_cause(&errors::InternalError, message, cause.as_ref());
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

#[inline]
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
