//! What a compilation learns from the changing parts of the class model.
//!
//! The accessors themselves report to this log, so no pass can come to rely on a resolved constant, an initialized
//! class or a linked site without saved code depending on it too.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::{Bci, CpIndex};

use crate::class::State;
use crate::code::MethodData;
use crate::linking::ConstantPool;
use crate::{Class, ClassRef, MethodRef};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Look {
    /// The constant was resolved.
    Constant(ClassRef, CpIndex),
    /// The class at this address was initialized.
    Initialized(u32),
    Site(MethodRef, Bci),
}

/// Spares all other threads the look at their own log, most of the time. There is one compiler thread.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static LOOKS: RefCell<Option<Vec<Look>>> = const { RefCell::new(None) };
}

#[inline]
pub(crate) fn resolved(pool: &ConstantPool, index: CpIndex) {
    note(|| Look::Constant(pool.holder(), index));
}

#[inline]
pub(crate) fn state(class: &Class, state: State) -> State {
    if state == State::Initialized {
        note(|| Look::Initialized(std::ptr::from_ref(class) as usize as u32));
    }
    state
}

#[inline]
pub(crate) fn site(data: &MethodData, bci: Bci) {
    note(|| Look::Site(data.method(), bci));
}

#[inline]
fn note(look: impl FnOnce() -> Look) {
    if IS_WATCHING.load(Relaxed) {
        push(look());
    }
}

#[cold]
fn push(look: Look) {
    // The log may be gone on a thread that is ending, which is not the compiler's.
    _ = LOOKS.try_with(|looks| looks.borrow_mut().as_mut().map(|looks| looks.push(look)));
}

/// Runs a compilation, and returns with its result what it has looked at, unless nothing is being saved.
pub fn watch<R>(compile: impl FnOnce() -> R) -> (R, Option<Vec<Look>>) {
    let is_on = super::is_on();
    LOOKS.set(is_on.then(Vec::new));
    IS_WATCHING.store(is_on, Relaxed);
    let result = compile();
    IS_WATCHING.store(false, Relaxed);
    (result, LOOKS.take())
}

/// Runs work that is done during a compilation, but that no code depends on.
pub(super) fn unwatched<R>(work: impl FnOnce() -> R) -> R {
    let looks = LOOKS.take();
    let result = work();
    LOOKS.set(looks);
    result
}
