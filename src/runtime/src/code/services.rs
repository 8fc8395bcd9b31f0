//! The functions that generated code calls.
//!
//! Those that take the thread are called through an exit frame, and may reach a safepoint or leave an exception
//! pending. A reference that they take or return is raw, so they root the one first and read the other last. The rest
//! are leaves.

use smallvec::SmallVec;

use super::tiering;
use crate::frames::{BytecodeFrame, Frame, frames};
use crate::jdk::errors;
use crate::linking::Selector;
use crate::{ClassRef, Handle, MethodRef, Ref, Thread, Throws, continuations, debugging, gc, monitors, threads};

/// A reference that generated code has just read from a root.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct RawRef(u32);

impl RawRef {
    pub fn get(self, t: &Thread) -> Option<Ref<'_>> {
        // SAFETY: only generated code makes this type, and each service reads it before its first safepoint.
        unsafe { Ref::from_bits(t, self.0) }
    }

    fn root(self, t: &mut Thread) -> Throws<Handle> {
        self.get(t).map(|object| object.root(t)).ok_or_else(|| t.throw_plain(&errors::NullPointerException))
    }
}

pub fn returned(t: &Thread, object: Throws<Handle>) -> u64 {
    object.map_or(0, |object| Ref::bits(Some(object.get(t))).into())
}

/// The interpreted or baseline frame that has called, perhaps through a stub.
fn caller(t: &Thread) -> (Frame, BytecodeFrame) {
    frames(t).find_map(|frame| Some((frame, frame.bytecode()?))).expect("bytecode has called")
}

/// A leaf. Returns the entry of a method that has not been called before.
pub extern "C" fn first_call(method: MethodRef) -> u64 {
    tiering::first_call(method).into()
}

/// A new frame has reached the stack limit or used up its method's calls. It holds its arguments and no lock.
pub extern "C" fn enter_method(t: &mut Thread) {
    let (frame, state) = caller(t);
    let lowest = frame.fp.offset(-(state.data.frame_size() as isize));
    if threads::stack_check(t, lowest).is_ok() && state.data.calls.has_expired() {
        tiering::calls_expired(t, frame, state.data);
    }
}

/// A frame at the head of a loop has used up its method's turns. Returns 0, or the code that takes the frame over.
pub extern "C" fn turn_loop(t: &mut Thread) -> u64 {
    let (frame, state) = caller(t);
    let entry =
        threads::poll(t).ok().and_then(|()| frame.leave_if_stale().or_else(|| tiering::turns_expired(t, frame, state)));
    entry.filter(|_| !debugging::must_interpret(t, state.data)).map_or(0, u64::from)
}

pub extern "C" fn poll(t: &mut Thread) {
    _ = threads::poll(t);
}

/// Links the calling instruction, and returns the quick opcode to run it as. A type test of null must load no class,
/// so it does not come here.
pub extern "C" fn link(t: &mut Thread) -> u64 {
    let (_, state) = caller(t);
    let instruction = state.data.code().instruction_at(state.bci);
    debugging::without_steps(t, instruction.opcode, |t| state.data.link(t, &instruction))
        .map_or(0, |quick| quick.byte().into())
}

/// Returns the method that an interface call runs. It reaches a safepoint only to throw.
pub extern "C" fn select(t: &mut Thread, receiver: ClassRef, selector: &'static Selector) -> u64 {
    selector.select(t, receiver).map_or(0, |method| method.address().into())
}

/// The same for any method that a handle names.
pub extern "C" fn select_for_handle(t: &mut Thread, receiver: ClassRef, resolved: MethodRef) -> u64 {
    receiver.select(t, resolved).map_or(0, |method| method.address().into())
}

/// A leaf.
pub extern "C" fn is_subtype(class: ClassRef, of: ClassRef) -> u64 {
    class.is_subtype_of(of).into()
}

pub extern "C" fn new_instance(t: &mut Thread, class: ClassRef) -> u64 {
    let object = t.new_instance(class);
    returned(t, object)
}

pub extern "C" fn register_finalizer(t: &mut Thread, object: RawRef) {
    _ = object.root(t).and_then(|object| gc::register_finalizer(t, &object));
}

pub extern "C" fn new_array(t: &mut Thread, class: ClassRef, length: i32) -> u64 {
    let array = t.new_array(class, length);
    returned(t, array)
}

/// Runs the calling `multianewarray`, but for popping its operands.
pub extern "C" fn new_multi_array(t: &mut Thread) -> u64 {
    let (_, state) = caller(t);
    let instruction = state.data.code().instruction_at(state.bci);
    let from_top = (0..instruction.dimensions().into()).rev();
    let lengths: SmallVec<[i32; 8]> = from_top.map(|position| state.operand(position) as i32).collect();
    let class = state.data.method().pool().resolve_class(t, instruction.cp_index());
    let array = class.and_then(|class| t.new_multi_array(class, &lengths));
    returned(t, array)
}

pub extern "C" fn lock(t: &mut Thread, object: RawRef) {
    if let Ok(object) = object.root(t) {
        continuations::enter_monitor(t, &object);
    }
}

pub extern "C" fn unlock(t: &mut Thread, object: RawRef) {
    _ = object.root(t).and_then(|object| monitors::exit(t, &object));
}

/// `athrow`.
pub extern "C" fn throw(t: &mut Thread, exception: RawRef) {
    _ = exception.root(t).map(|exception| t.throw_object(&exception));
}

pub extern "C" fn throw_null(t: &mut Thread) {
    _ = t.throw_plain(&errors::NullPointerException);
}

pub extern "C" fn throw_division(t: &mut Thread) {
    _ = t.throw(&errors::ArithmeticException, "/ by zero");
}

pub extern "C" fn throw_index(t: &mut Thread, array: RawRef, index: i32) {
    let length = array.get(t).map_or(0, Ref::length);
    _ = t.throw_out_of_bounds(index, length);
}

pub extern "C" fn throw_cast(t: &mut Thread, actual: ClassRef, wanted: ClassRef) {
    _ = t.throw_class_cast(actual, wanted);
}

pub extern "C" fn throw_store(t: &mut Thread, stored: ClassRef) {
    _ = t.throw(&errors::ArrayStoreException, stored);
}

/// An abstract method was entered.
pub extern "C" fn throw_abstract(t: &mut Thread, receiver: RawRef, method: MethodRef) {
    let receiver = receiver.get(t).map_or(method.holder(), Ref::class);
    _ = t.throw_abstract_method(receiver, method);
}
