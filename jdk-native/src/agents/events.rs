//! The two events that agents can hear of: the VM's start, and the bytes of each class before it is defined.

use std::ffi::{CString, c_char};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use cortado_runtime::loading::transform::{self, Round, Subject};
use cortado_runtime::native::{Env, JObject};
use cortado_runtime::{Ref, Thread};
use parking_lot::Mutex;

use super::environment::{CAN_RETRANSFORM, Environment, Error, Status, answer, free_block};
use super::in_native;
use crate::abi::CArray;

/// The events' numbers. Callbacks are listed in the same order, from the first.
const VM_INIT: usize = 50;
const CLASS_FILE_LOAD: usize = 54;
const EVENTS: [usize; 2] = [VM_INIT, CLASS_FILE_LOAD];

type OnStart = unsafe extern "C" fn(&Environment, Env, JObject);
/// After the environments: the redefined class, the loader, the name, the protection domain, the bytes, and new ones.
type OnClassFile = unsafe extern "C" fn(
    &Environment,
    Env,
    JObject,
    JObject,
    *const c_char,
    JObject,
    i32,
    *const u8,
    &mut i32,
    &mut *mut u8,
);

/// For each of [`EVENTS`], an environment's callback and whether it is enabled.
#[derive(Default)]
pub struct Listener([(AtomicUsize, AtomicBool); EVENTS.len()]);

static ENVIRONMENTS: Mutex<Vec<&'static Environment>> = Mutex::new(Vec::new());
static IS_LOADING: AtomicBool = AtomicBool::new(false);

pub fn register(environment: &'static Environment) {
    ENVIRONMENTS.lock().push(environment);
}

pub fn dispose(_: &Thread, environment: &'static Environment) -> Status {
    ENVIRONMENTS.lock().retain(|&other| !ptr::eq(other, environment));
    Ok(())
}

/// An agent of the command line expects to be loaded before the VM is live, and then to hear of its start.
pub fn while_loading<R>(load: impl FnOnce() -> R) -> R {
    IS_LOADING.store(true, Relaxed);
    let result = load();
    IS_LOADING.store(false, Relaxed);
    result
}

pub fn phase(_: &Thread, _: &'static Environment, phase: CArray<'_, u32>) -> Status {
    const ON_LOAD: u32 = 1;
    const LIVE: u32 = 4;
    answer(phase, if IS_LOADING.load(Relaxed) { ON_LOAD } else { LIVE })
}

pub fn set_callbacks(_: &Thread, environment: &'static Environment, callbacks: CArray<'_, usize>, size: u32) -> Status {
    let given = callbacks.as_slice(if callbacks.is_null() { 0 } else { size as usize / size_of::<usize>() });
    for (event, (callback, _)) in EVENTS.into_iter().zip(&environment.listener.0) {
        callback.store(given.get(event - VM_INIT).copied().unwrap_or(0), Relaxed);
    }
    Ok(())
}

pub fn set_mode(
    _: &Thread,
    environment: &'static Environment,
    is_enabled: bool,
    event: u32,
    thread: JObject,
) -> Status {
    let position = EVENTS.iter().position(|&known| known == event as usize && thread.0 == 0);
    environment.listener.0[position.ok_or(Error::NOT_AVAILABLE)?].1.store(is_enabled, Relaxed);
    transform::set_transformer(show_class_file);
    Ok(())
}

/// The environments that want this event, oldest first, each with its callback.
fn listeners(event: usize) -> Vec<(&'static Environment, usize)> {
    let position = EVENTS.iter().position(|&known| known == event).expect("one of the events");
    let wanted = |&environment: &&'static Environment| {
        let (callback, is_enabled) = &environment.listener.0[position];
        Some((environment, callback.load(Relaxed))).filter(|&(_, callback)| callback != 0 && is_enabled.load(Relaxed))
    };
    ENVIRONMENTS.lock().iter().filter_map(wanted).collect()
}

/// Runs `call` in native code, with local references to `objects`.
fn call_back<const N: usize>(
    t: &mut Thread,
    objects: impl FnOnce(&Thread) -> [Option<Ref<'_>>; N],
    call: impl FnOnce(Env, [JObject; N]),
) {
    let (env, outer) = (Env::of(t), t.jni.locals.enter());
    let references = objects(t).map(|object| t.jni.locals.add(object.map(Ref::raw)));
    in_native(t, || call(env, references));
    // SAFETY: it pairs with the `enter` above.
    unsafe { t.jni.locals.leave(outer) };
}

pub fn announce_start(t: &mut Thread) {
    for (environment, callback) in listeners(VM_INIT) {
        // SAFETY: the agent has given this function for this event.
        let call = |env, [thread]: [_; 1]| unsafe {
            std::mem::transmute::<usize, OnStart>(callback)(environment, env, thread)
        };
        call_back(t, |t| [t.current_object()], call);
    }
}

fn show_class_file(t: &mut Thread, subject: Subject<'_>, round: Round, original: &[u8]) -> Option<Vec<u8>> {
    let name = subject.name.and_then(|name| CString::new(name).ok());
    let name = name.as_ref().map_or(ptr::null(), |name| name.as_ptr());
    let mut changed: Option<Vec<u8>> = None;
    for (environment, callback) in listeners(CLASS_FILE_LOAD) {
        if environment.require(CAN_RETRANSFORM).is_ok() != (round == Round::Repeatable) {
            continue;
        }
        let bytes = changed.as_deref().unwrap_or(original);
        let (mut length, mut new) = (0, ptr::null_mut());
        call_back(
            t,
            |t| {
                [
                    subject.redefined.map(|it| it.mirror(t)),
                    subject.loader.object(t),
                    subject.protection_domain.map(|it| it.get(t)),
                ]
            },
            // SAFETY: the agent has given this function for this event.
            |env, [class, loader, domain]| unsafe {
                let callback = std::mem::transmute::<usize, OnClassFile>(callback);
                callback(
                    environment,
                    env,
                    class,
                    loader,
                    name,
                    domain,
                    bytes.len() as i32,
                    bytes.as_ptr(),
                    &mut length,
                    &mut new,
                );
            },
        );
        if !new.is_null() {
            // SAFETY: the agent has allocated that many bytes through us, and hands them over.
            unsafe {
                changed = Some(std::slice::from_raw_parts(new, length as usize).to_vec());
                free_block(new);
            }
        }
    }
    changed
}
