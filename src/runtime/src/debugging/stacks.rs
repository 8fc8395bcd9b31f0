//! A thread's frames, as a debugger reads and changes them. A `depth` counts from the newest frame, which has 0.

use cortado_classfile::{BasicType, FieldType, Liveness, LocalTypes, MethodDescriptor, OpcodeFlags, StackEffect};

use super::records::{FramePop, Height, edit_own};
use super::subjects::{Subject, examine};
use super::suspension::lifeless_state;
use super::tracing::Action;
use super::{AgentId, Attention, Denial, Kept};
use crate::code::BlobKind;
use crate::frames::{Frames, JavaFrame, java_frames};
use crate::optimized::{Amendment, Draft};
use crate::stack::Location;
use crate::threads::stop_the_world;
use crate::{ClassRef, Handle, Thread, Value};

/// Newest first.
pub fn trace(t: &mut Thread, thread: &Handle, most: usize) -> Result<Vec<Location>, Denial> {
    examine(t, thread, |subject| Ok(locations(subject, most)))
}

/// The [state](super::state) and the trace of each thread, all at one moment.
pub fn traces(t: &mut Thread, threads: &[Handle], most: usize) -> Vec<(i32, Vec<Location>)> {
    stop_the_world(Some(t), |world| {
        let look = |thread: &Handle| match Subject::find(world, thread) {
            Some(subject) => (subject.state(), locations(&subject, most)),
            None => (lifeless_state(thread.get(world.caller())), Vec::new()),
        };
        threads.iter().map(look).collect()
    })
}

fn locations(subject: &Subject<'_>, most: usize) -> Vec<Location> {
    subject.newest_frames(most).into_iter().map(Location::from).collect()
}

/// One frame of a stack.
#[derive(Clone, Copy)]
struct Place {
    frame: JavaFrame,
    height: Height,
    /// That of the newest frame that is inlined with it.
    outline_height: Height,
}

impl Place {
    fn find(frames: &[JavaFrame], depth: usize) -> Result<Place, Denial> {
        let frame = *frames.get(depth).ok_or(Denial::NoSuchFrame)?;
        let newest = frames.iter().position(|it| it.frame.fp == frame.frame.fp).unwrap_or(depth);
        Ok(Place { frame, height: frames.len() - depth, outline_height: frames.len() - newest })
    }

    fn with_bytecode(frames: &[JavaFrame], depth: usize) -> Result<Place, Denial> {
        Some(Place::find(frames, depth)?).filter(|it| !it.frame.method.flags.is_native()).ok_or(Denial::OpaqueFrame)
    }

    /// Checks that the frame has a value of this type in `slot`, and returns its declared type if it has one.
    fn check_slot(&self, slot: usize, wanted: BasicType) -> Result<Option<FieldType<'static>>, Denial> {
        let JavaFrame { method, bci, frame, .. } = self.frame;
        let (types, code) = LocalTypes::of(method.info()).zip(method.bytecode()).ok_or(Denial::OpaqueFrame)?;
        let held = types.at(bci, slot).ok_or(Denial::NoSuchSlot)?;
        let is_there = match frame.bytecode() {
            Some(state) => {
                // SAFETY: maps name only slots of the frame.
                state.data.maps().at(bci, |it| unsafe { state.slot(it).read() }).is_reference(slot)
                    == held.is_reference()
            }
            None => Liveness::for_debugger(&types).at(bci).contains(slot),
        };
        let variable =
            code.local_variables().find(|it| usize::from(it.slot) == slot && (it.start..it.end).contains(&bci));
        match is_there {
            false => Err(Denial::NoSuchSlot),
            true if held != wanted => Err(Denial::WrongType),
            true => Ok(variable.map(|it| FieldType(it.descriptor))),
        }
    }

    /// Runs `edit` on the amendment of this frame, which is optimized, and has the frame give way to the interpreter.
    fn amend(&self, subject: &Subject<'_>, edit: impl FnOnce(&mut Amendment)) {
        subject.edit(|record| {
            let amendments = &mut record.amendments;
            let position = amendments.iter().position(|it| it.0 == self.outline_height).unwrap_or_else(|| {
                amendments.push((self.outline_height, Amendment::new(&self.frame.frame)));
                amendments.len() - 1
            });
            edit(&mut amendments[position].1);
        });
        // SAFETY: the thread stands still. The frames of an unmounted one are a copy, and it sees to its own.
        unsafe { self.frame.frame.redirect() };
    }
}

/// What debuggers have done to the newest frame, which is being deoptimized.
pub(crate) fn take_amendment(t: &Thread) -> Option<Amendment> {
    let own = t.debug.attends(Attention::AMENDED).then(|| java_frames(t).count())?;
    let due = edit_own(t, |record| record.amendments.extract_if(.., |it| it.0 >= own).collect::<Vec<_>>())?;
    due.into_iter().find(|it| it.0 == own).map(|it| it.1)
}

/// The value of a local variable, whose type is as on the operand stack.
pub fn local(t: &mut Thread, thread: &Handle, depth: usize, slot: usize, held: BasicType) -> Result<Value, Denial> {
    loop {
        let found = examine(t, thread, |subject| {
            let place = Place::with_bytecode(&subject.frames(), depth)?;
            place.check_slot(slot, held)?;
            let (t, JavaFrame { frame, inlined, .. }) = (subject.t, place.frame);
            let Some((optimized, activation)) = frame.optimized().zip(inlined) else {
                let state = frame.bytecode().ok_or(Denial::OpaqueFrame)?;
                // SAFETY: the slot was checked.
                return Ok(Ok(unsafe { Value::from_bits(t, held, state.slot(slot).read()) }));
            };
            let bits = subject.edit(|record| {
                let amendment = record.amendments.iter().find(|it| it.0 == place.outline_height).map(|it| &it.1);
                optimized.local_bits(t, amendment, activation, slot)
            });
            match bits {
                // SAFETY: as above.
                Some(bits) => Ok(Ok(unsafe { Value::from_bits(t, held, bits) })),
                None => subject.require_still().map(|()| Err(Draft::read(t, optimized))),
            }
        })?;
        // The object was never allocated. Make it, and have the frame go on with this very one.
        let draft = match found {
            Ok(value) => return Ok(value),
            Err(draft) => draft.allocate(t).map_err(|_| t.take_exception()).map_err(|_| Denial::OutOfMemory)?,
        };
        examine(t, thread, |subject| {
            let place = Place::find(&subject.frames(), depth)?;
            if draft.is_of(&place.frame.frame) {
                place.amend(subject, |amendment| amendment.adopt_objects(subject.t, &draft));
            }
            Ok(())
        })?;
    }
}

/// `this` in a frame of an instance method. That of a native method is known only while calls are followed.
pub fn receiver(t: &mut Thread, thread: &Handle, depth: usize) -> Result<Value, Denial> {
    let of_native = examine(t, thread, |subject @ &Subject { t, host, .. }| {
        let JavaFrame { method, frame, .. } = Place::find(&subject.newest_frames(depth + 1), depth)?.frame;
        let state = host.map(|host| &host.debug).filter(|state| state.native_frame.get() == frame.fp);
        match method.flags.is_static() {
            true => Err(Denial::NoSuchSlot),
            false => Ok(state.map(|state| Value::Ref(state.native_receiver.get(t).map(|it| it.root(t))))),
        }
    })?;
    of_native.map_or_else(|| local(t, thread, depth, 0, BasicType::Reference), Ok)
}

pub fn set_local(t: &mut Thread, thread: &Handle, depth: usize, slot: usize, value: &Value) -> Result<(), Denial> {
    examine(t, thread, |subject| {
        let (t, place) = (subject.t, Place::with_bytecode(&subject.frames(), depth)?);
        if place.check_slot(slot, type_of(value))?.is_some_and(|declared| !fits(t, value, declared)) {
            return Err(Denial::WrongType);
        }
        match (place.frame.frame.bytecode(), place.frame.inlined) {
            // SAFETY: the frame stands still on a stack, and the slot holds a value of this type.
            (Some(state), _) if subject.is_on_stack() => unsafe { state.slot(slot).write(value.as_arg().bits(t)) },
            (_, Some(activation)) => {
                subject.require_still()?;
                place.amend(subject, |amendment| amendment.set_local(activation, slot, Kept::value(t, value)));
            }
            _ => return Err(Denial::OpaqueFrame),
        }
        Ok(())
    })
}

fn type_of(value: &Value) -> BasicType {
    match value {
        Value::Void => BasicType::Void,
        Value::Int(_) => BasicType::Int,
        Value::Long(_) => BasicType::Long,
        Value::Float(_) => BasicType::Float,
        Value::Double(_) => BasicType::Double,
        Value::Ref(_) => BasicType::Reference,
    }
}

fn fits(t: &Thread, value: &Value, declared: FieldType<'_>) -> bool {
    match value {
        Value::Ref(Some(object)) => is_named_by(object.get(t).class(), declared),
        _ => type_of(value) == declared.basic().on_stack(),
    }
}

/// Whether the class or a supertype has this name. Loading the type could wait for a thread that is suspended.
fn is_named_by(class: ClassRef, declared: FieldType<'_>) -> bool {
    match (declared.component(), declared.class_name()) {
        (Some(component), _) => class.component().is_some_and(|own| is_named_by(own, component)),
        (None, Some(name)) => class.ancestry().chain(class.all_interfaces()).any(|it| it.name() == name),
        (None, None) => class.is_primitive() && class.basic_type() == declared.basic(),
    }
}

/// Has the agent hear of the end of a frame.
pub fn notify_frame_pop(t: &mut Thread, thread: &Handle, agent: AgentId, depth: usize) -> Result<(), Denial> {
    examine(t, thread, |subject| {
        subject.require_still()?;
        let Place { frame, height, .. } = Place::with_bytecode(&subject.frames(), depth)?;
        subject.edit(|record| {
            if record.frame_pops.iter().any(|it| it.agent == agent && it.height == height) {
                return Err(Denial::Duplicate);
            }
            record.frame_pops.push(FramePop { agent, height, method: frame.method });
            Ok(())
        })
    })
}

pub fn forget_frame_pops(t: &mut Thread, thread: &Handle, agent: AgentId) -> Result<(), Denial> {
    examine(t, thread, |subject| {
        subject.require_still().map(|()| subject.edit(|record| record.frame_pops.retain(|it| it.agent != agent)))
    })
}

/// Has the newest frame end when the thread goes on, with its caller back before the call.
pub fn pop_frame(t: &mut Thread, thread: &Handle) -> Result<(), Denial> {
    order(t, thread, |_, frames| {
        let (caller, callee) = (Place::with_bytecode(frames, 1)?.frame, frames[0]);
        let code = caller.method.bytecode().ok_or(Denial::OpaqueFrame)?;
        let call = code.instruction_at(caller.bci);
        // SAFETY: the thread stands still.
        let below = unsafe { Frames::callers_of(callee.frame.fp) }.next();
        let is_called_by_vm =
            caller.frame.fp != callee.frame.fp && below.is_some_and(|it| matches!(it.blob.kind, BlobKind::Entry));
        // A call through a method handle has dropped its last argument on the way.
        let has_arguments = StackEffect::of(code, &call).popped <= callee.method.argument_slots.into();
        let can_repeat = call.opcode.is(OpcodeFlags::INVOKES) && has_arguments && !is_called_by_vm;
        can_repeat.then_some(Action::Pop(caller.bci)).ok_or(Denial::OpaqueFrame)
    })
}

/// Has the newest frame return `value` when the thread goes on.
pub fn force_return(t: &mut Thread, thread: &Handle, value: &Value) -> Result<(), Denial> {
    order(t, thread, |t, frames| {
        let declared = MethodDescriptor(frames[0].method.descriptor()).result();
        let result = match (value, declared.basic()) {
            _ if type_of(value) != declared.basic().on_stack() || !fits(t, value, declared) => Err(Denial::WrongType)?,
            (&Value::Int(bits), BasicType::Boolean) => &Value::Int(bits & 1),
            (&Value::Int(bits), BasicType::Byte) => &Value::Int((bits as i8).into()),
            (&Value::Int(bits), BasicType::Char) => &Value::Int((bits as u16).into()),
            (&Value::Int(bits), BasicType::Short) => &Value::Int((bits as i16).into()),
            _ => value,
        };
        Ok(Action::Return(Kept::value(t, result)))
    })
}

/// Gives the newest frame an action, in place of any that it has.
fn order(
    t: &mut Thread,
    thread: &Handle,
    choose: impl FnOnce(&Thread, &[JavaFrame]) -> Result<Action, Denial>,
) -> Result<(), Denial> {
    examine(t, thread, |subject| {
        subject.require_still()?;
        let frames = subject.is_on_stack().then(|| subject.frames()).ok_or(Denial::OpaqueFrame)?;
        let height = Place::with_bytecode(&frames, 0)?.height;
        let action = choose(subject.t, &frames)?;
        subject.edit(|record| record.actions.push((height, action)));
        Ok(())
    })
}
