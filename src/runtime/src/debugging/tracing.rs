//! The events of a running thread: instructions, calls, returns, fields and exceptions.

use cortado_classfile::{BasicType, Bci, Instruction, MethodDescriptor, Opcode, OpcodeFlags, StackEffect};
use cortado_platform::Addr;

use super::events::post_to;
use super::records::{Height, Record, edit_own};
use super::{AgentId, Attention, Detail, Event, Kept, Point, marks, post};
use crate::code::{BlobKind, MethodData, blob_at, generator, stubs};
use crate::frames::{self, BytecodeFrame, Frame, Link, Resume, frames, java_frames, layout};
use crate::jdk::threads::Continuation;
use crate::stack::Location;
use crate::threads::{self, inspect};
use crate::{FieldRef, Handle, MethodRef, Thread, Value, monitors, native};

/// What a frame is to do before its next instruction.
pub(super) enum Action {
    Return(Kept),
    /// Ends the frame so that its caller makes the call again, at this instruction.
    Pop(Bci),
    /// The caller's part of that, with the argument slots.
    Repeat(Bci, Vec<Kept>),
}

/// Whether a frame of this method must stay out of compiled code.
#[inline]
pub(crate) fn must_interpret(t: &Thread, data: &MethodData) -> bool {
    t.debug.attends(Attention::INTERPRETS) || data.optimization.marks.any()
}

/// Links an instruction. Stepping into a call or over a field access should not lead through a class loader.
#[inline]
pub(crate) fn without_steps<R>(t: &mut Thread, opcode: Opcode, link: impl FnOnce(&mut Thread) -> R) -> R {
    let hides = (Opcode::Getstatic..=Opcode::Invokedynamic).contains(&opcode) && t.debug.attends(Attention::STEPS);
    let outer = t.debug.hides_steps.get();
    t.debug.hides_steps.set(outer || hides);
    let outcome = link(t);
    t.debug.hides_steps.set(outer);
    outcome
}

/// A leaf. Returns where a thread that [interprets](Attention::INTERPRETS) enters `method`.
pub extern "C" fn traced_entry(method: MethodRef, t: &Thread) -> u64 {
    if method.code.successor().is_some() {
        return stubs().forward.into();
    }
    let entry = generator().traced_entry(method);
    let is_interpreted = blob_at(entry as usize).is_some_and(|it| matches!(it.kind, BlobKind::Interpreter));
    t.debug.set_entering(is_interpreted && t.debug.attends(Attention::CALLS));
    entry.into()
}

/// The interpreter is at a marked instruction, or its thread wants attention. Says where to go on.
pub extern "C" fn before_instruction(t: &mut Thread, resume: &mut Resume) {
    let frame = frames(t).next().expect("the interpreter has called");
    let state = frame.bytecode().expect("the interpreter has called");
    let go_on = Resume { pc: stubs().run_instruction as usize, fp: frame.fp, sp: frame.sp, rax: 0 };
    // The stream has `nop`s in place of the last bytes of some calls.
    if state.data.maps().stack_depth(state.bci).is_none() {
        return *resume = go_on;
    }
    let is_entering = t.debug.set_entering(false) && state.bci == Bci(0);
    let stop = Stop { frame, state, instruction: state.data.code().instruction_at(state.bci) };
    *resume = match stop.report(t, is_entering) {
        Err(elsewhere) => elsewhere,
        Ok(()) => go_on,
    };
}

/// An interpreted frame before an instruction, with all its operands.
struct Stop {
    frame: Frame,
    state: BytecodeFrame,
    instruction: Instruction<'static>,
}

/// An error is where the thread goes instead of running the instruction.
type Diverted = Result<(), Resume>;

impl Stop {
    fn report(&self, t: &mut Thread, is_entering: bool) -> Diverted {
        let BytecodeFrame { data, bci, .. } = self.state;
        let (method, here) = (data.method(), [Detail::Location(Some(Location { method: data.method(), bci }))]);
        self.obey(t)?;
        if is_entering {
            post(t, Event::MethodEntry, &[Detail::Method(method)]);
            self.obey(t)?;
        }
        if t.debug.wants(Event::SingleStep) && !t.debug.hides_steps.get() {
            post(t, Event::SingleStep, &here);
            self.obey(t)?;
        }
        if marks::is_marked(data, bci) {
            for agent in marks::agents_at(Point::Break(method.id(), bci)) {
                post_to(t, Some(agent), Event::Breakpoint, &here);
            }
            self.obey(t)?;
            self.report_field(t);
            self.obey(t)?;
        }
        if self.instruction.opcode.is(OpcodeFlags::RETURNS) && t.debug.attends(Attention::RETURNS) {
            let result = self.operand(t, method.result_type, 0);
            report_exit(t, method, Some(&result));
            self.obey(t)?;
            report_pop(t, method, false);
        }
        Ok(())
    }

    /// Does what has been asked of the thread while it stood still.
    fn obey(&self, t: &mut Thread) -> Diverted {
        if threads::poll(t).is_err() {
            let mut handler = Resume { pc: 0, fp: self.frame.fp, sp: self.frame.sp, rax: 0 };
            frames::unwind(t, &mut handler);
            return Err(handler);
        }
        cut_short(t, self.frame, self.state).map_or(Ok(()), Err)
    }

    /// The operand that has `above` slots above it.
    fn operand(&self, t: &Thread, held: BasicType, above: usize) -> Value {
        let slot = self.state.data.max_locals() + self.state.depth - above - held.slots();
        // SAFETY: the instruction takes an operand of this type from there. Nothing is made of the slot for `void`.
        unsafe { Value::from_bits(t, held, self.state.slot(slot).read()) }
    }

    fn report_field(&self, t: &mut Thread) {
        let (method, opcode) = (self.state.data.method(), self.instruction.opcode);
        if !(Opcode::Getstatic..=Opcode::Putfield).contains(&opcode) {
            return;
        }
        // The instruction will fail in the same way.
        let Ok(field) = without_steps(t, opcode, |t| method.pool().resolve_field(t, self.instruction.cp_index()))
        else {
            return t.exception.set(None);
        };
        if field.flags.is_static() != matches!(opcode, Opcode::Getstatic | Opcode::Putstatic) {
            return;
        }
        let new = matches!(opcode, Opcode::Putfield | Opcode::Putstatic).then(|| self.operand(t, field.basic_type, 0));
        let above = new.as_ref().map_or(0, |_| field.basic_type.slots());
        let object = (!field.flags.is_static()).then(|| self.operand(t, BasicType::Reference, above).object());
        if !matches!(object, Some(None)) {
            field_touched(t, field, object.flatten().as_ref(), new.as_ref());
        }
    }
}

/// The newest Java frame is about to read a field, or to write `new` to it.
pub fn field_touched(t: &mut Thread, field: FieldRef, object: Option<&Handle>, new: Option<&Value>) {
    let (event, point) = match new {
        Some(_) => (Event::FieldModification, Point::Write(field)),
        None => (Event::FieldAccess, Point::Read(field)),
    };
    for agent in marks::agents_at(point) {
        let Some(frame) = java_frames(t).next() else { return };
        let details = [
            Detail::Location(Some(frame.into())),
            Detail::Class(field.holder()),
            Detail::Object(object),
            Detail::Field(field),
            Detail::Number(field.descriptor()[0].into()),
            Detail::Value(new.unwrap_or(&Value::Void)),
        ];
        post_to(t, Some(agent), event, &details);
    }
}

/// There is no result if an exception ends the method.
fn report_exit(t: &mut Thread, method: MethodRef, result: Option<&Value>) {
    if t.debug.wants(Event::MethodExit) {
        let threw = Detail::Number(result.is_none().into());
        post(t, Event::MethodExit, &[Detail::Method(method), threw, Detail::Value(result.unwrap_or(&Value::Void))]);
    }
}

/// Takes the requests to hear of the end of the newest frame, which runs `method`.
fn take_frame_pops(t: &Thread, method: MethodRef) -> Vec<AgentId> {
    let take = |record: &mut Record| {
        let height = record.frame_pops.iter().any(|it| it.method == method).then(|| java_frames(t).count())?;
        Some(record.frame_pops.extract_if(.., |it| it.height >= height).map(|it| it.agent).collect())
    };
    edit_own(t, take).flatten().unwrap_or_default()
}

fn report_pop(t: &mut Thread, method: MethodRef, threw: bool) {
    for agent in take_frame_pops(t, method) {
        post_to(t, Some(agent), Event::FramePop, &[Detail::Method(method), Detail::Number(threw.into())]);
    }
}

/// Carries out an action that is due in the newest frame. It takes the place of a pending exception.
#[inline]
pub(crate) fn cut_short(t: &mut Thread, frame: Frame, state: BytecodeFrame) -> Option<Resume> {
    t.debug.attends(Attention::STEPS).then(|| act(t, frame, state))?
}

fn act(t: &mut Thread, frame: Frame, state: BytecodeFrame) -> Option<Resume> {
    let (height, action) = edit_own(t, |record| {
        let height: Height = (!record.actions.is_empty()).then(|| java_frames(t).count())?;
        record.actions.extract_if(.., |it| it.0 >= height).filter(|it| it.0 == height).last()
    })??;
    let method = state.data.method();
    let result = match action {
        Action::Repeat(..) if t.exception.get(t).is_some() => return None,
        Action::Repeat(call, arguments) => return Some(step_back(t, state, call, &arguments)),
        Action::Pop(call) => {
            take_frame_pops(t, method);
            let repeat = Action::Repeat(call, arguments_of(t, method));
            edit_own(t, |record| record.actions.push((height - 1, repeat)));
            Kept::Bits(0)
        }
        Action::Return(result) => {
            // SAFETY: the value was checked against the method's result type.
            let value = unsafe { Value::from_bits(t, method.result_type, result.bits(t)) };
            report_exit(t, method, Some(&value));
            report_pop(t, method, false);
            result
        }
    };
    t.exception.set(None);
    for object in inspect::locks_of(t, &java_frames(t).next()?) {
        monitors::try_exit(t, object);
    }
    // SAFETY: every frame starts with a link.
    let Link { fp, pc } = unsafe { frame.fp.read() };
    Some(Resume { pc, fp, sp: frame.fp.offset(layout::STACK_ARGUMENTS as isize), rax: result.bits(t) })
}

/// The type in each argument slot of a method.
fn argument_types(method: MethodRef) -> impl Iterator<Item = BasicType> {
    let receiver = (!method.flags.is_static()).then_some(BasicType::Reference);
    let types = receiver.into_iter().chain(MethodDescriptor(method.descriptor()).parameters().map(|it| it.basic()));
    types.flat_map(|held| std::iter::repeat_n(held, held.slots()))
}

/// What the parameters of the newest frame hold now.
fn arguments_of(t: &Thread, method: MethodRef) -> Vec<Kept> {
    let frame = java_frames(t).next().expect("the frame has yet to end");
    let state = frame.frame.bytecode().expect("an action is carried out by an interpreted frame");
    // SAFETY: the frame has a slot for each argument.
    let keep = |(slot, held): (usize, BasicType)| unsafe {
        match held {
            BasicType::Reference => Kept::object(t, frame.local(t, slot)),
            BasicType::Long | BasicType::Double => Kept::Bits(state.slot(slot).read()),
            _ => Kept::Bits(state.slot(slot).read::<u32>().into()),
        }
    };
    argument_types(method).enumerate().map(keep).collect()
}

/// Puts a frame that has just made the call at `call` back before it.
fn step_back(t: &Thread, state: BytecodeFrame, call: Bci, arguments: &[Kept]) -> Resume {
    let data = state.data;
    let depth = data.maps().stack_depth(call).expect("the call has run").into();
    let count = StackEffect::of(data.code(), &data.code().instruction_at(call)).popped;
    let state = BytecodeFrame { bci: call, depth, ..state };
    // SAFETY: the interpreter leaves room for all operands when it calls here. The callee has had these arguments.
    unsafe {
        let slots = data.max_locals() + depth - count..;
        slots.zip(&arguments[..count]).for_each(|(slot, value)| state.slot(slot).write(value.bits(t)));
        state.write_header();
    }
    Resume { pc: stubs().resume as usize, fp: state.fp, sp: state.fp.offset(-(data.frame_size() as isize)), rax: 0 }
}

/// [`native::call_native`] for a thread whose calls and returns are followed.
///
/// # Safety
/// As for that function.
pub unsafe extern "C" fn call_native(t: &mut Thread, method: MethodRef, slots: *const u64) -> u64 {
    // One that the VM supplies may take the frames of a continuation off the stack.
    if (t.carries_virtual_frames() || Continuation::CLASS.is(method.holder())) && method.crossing().is_supplied() {
        // SAFETY: the caller's promise.
        return unsafe { native::call_native(t, method, slots) };
    }
    // SAFETY: the caller's promise.
    let read = |(slot, held): (usize, BasicType)| unsafe {
        Value::from_bits(t, if held.is_reference() { held } else { BasicType::Long }, *slots.add(slot))
    };
    let arguments: Vec<_> = argument_types(method).enumerate().map(read).collect();
    let outer_frame = t.debug.native_frame.replace(frames(t).next().map_or(Addr::NULL, |frame| frame.fp));
    let outer_receiver = t.debug.native_receiver.get(t).map(|it| it.root(t));
    if let Some(Value::Ref(receiver)) = arguments.first() {
        t.debug.native_receiver.set(receiver.as_ref().map(|it| it.get(t)));
    }
    if t.debug.wants(Event::MethodEntry) {
        post(t, Event::MethodEntry, &[Detail::Method(method)]);
    }
    let slots: Vec<_> = arguments.iter().map(|value| value.as_arg().bits(t)).collect();
    // SAFETY: these are the same arguments, and the result is of the method's type.
    let result = unsafe {
        let bits = native::call_native(t, method, slots.as_ptr());
        t.check_exception().ok().map(|()| Value::from_bits(t, method.result_type, bits))
    };
    if result.is_none() {
        exception_thrown(t);
    }
    report_exit(t, method, result.as_ref());
    t.debug.native_frame.set(outer_frame);
    t.debug.native_receiver.set(outer_receiver.map(|it| it.get(t)));
    result.map_or(0, |value| value.as_arg().bits(t))
}

/// The pending exception is about to unwind frames. It is reported once, where it was thrown.
#[inline]
pub(crate) fn exception_thrown(t: &mut Thread) {
    if t.debug.attends(Attention::THROWS) && t.debug.reported.get(t) != t.exception.get(t) {
        report_exception(t);
    }
}

#[cold]
fn report_exception(t: &mut Thread) {
    let trace: Vec<Location> = java_frames(t).map(Location::from).collect();
    let (Some(&origin), Some(exception)) = (trace.first(), t.exception.get(t).map(|it| it.root(t))) else { return };
    if t.debug.wants(Event::Exception) {
        let catcher = trace.into_iter().find_map(|Location { method, bci }| {
            let handler = t.find_handler(method, bci);
            _ = t.throw_object(&exception);
            handler.map(|bci| Location { method, bci })
        });
        let details = [Detail::Location(Some(origin)), Detail::Object(Some(&exception)), Detail::Location(catcher)];
        post(t, Event::Exception, &details);
    }
    t.debug.reported.set(Some(exception.get(t)));
}

/// The newest frame is about to go to a handler with the pending exception.
#[inline]
pub(crate) fn exception_caught(t: &mut Thread, handler: Location) {
    if t.debug.attends(Attention::THROWS) {
        t.debug.reported.set(None);
        let exception = t.exception.get(t).map(|it| it.root(t));
        post(t, Event::ExceptionCatch, &[Detail::Location(Some(handler)), Detail::Object(exception.as_ref())]);
    }
}

/// The pending exception is about to end the newest frame.
#[inline]
pub(crate) fn frame_threw(t: &mut Thread, method: MethodRef) {
    if t.debug.attends(Attention::RETURNS) {
        report_exit(t, method, None);
        report_pop(t, method, true);
    }
}
