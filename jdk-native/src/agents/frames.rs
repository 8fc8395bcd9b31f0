//! Stacks, local variables, and the points at which a debugger stops a thread.

use cortado_classfile::{BasicType, Bci};
use cortado_runtime::debugging::{self, Point};
use cortado_runtime::native::JObject;
use cortado_runtime::stack::Location;
use cortado_runtime::{ClassRef, FieldRef, Handle, MethodRef, Thread, Value, threads};

use super::call::{In, Out, Parameter, ThreadOrSelf, as_thread, count, local, new_block};
use super::environment::Agent;
use super::error::{Error, Status};
use super::events::{method_id, position};

/// `jvmtiFrameInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FrameInfo(usize, i64);

/// `jvmtiStackInfo`.
#[repr(C)]
pub struct StackInfo {
    thread: JObject,
    state: i32,
    frames: *mut FrameInfo,
    frame_count: i32,
}

impl From<Location> for FrameInfo {
    fn from(location: Location) -> FrameInfo {
        FrameInfo(method_id(location.method), position(location))
    }
}

pub fn frame_count(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, out: Out<i32>) -> Status {
    out.set(debugging::trace(t, &thread, usize::MAX)?.len() as i32)
}

fn frame_at(t: &mut Thread, thread: &Handle, depth: i32) -> Result<Location, Error> {
    let depth = count(depth)?;
    debugging::trace(t, thread, depth + 1)?.get(depth).copied().ok_or(Error::NO_MORE_FRAMES)
}

pub fn location(
    t: &mut Thread,
    ThreadOrSelf(thread): ThreadOrSelf,
    depth: i32,
    method: Out<usize>,
    at: Out<i64>,
) -> Status {
    let FrameInfo(id, position) = frame_at(t, &thread, depth)?.into();
    method.set(id).and(at.set(position))
}

/// A negative `start` counts from the oldest frame.
pub fn trace(
    t: &mut Thread,
    ThreadOrSelf(thread): ThreadOrSelf,
    start: i32,
    most: i32,
    out: Out<FrameInfo>,
    length: Out<i32>,
) -> Status {
    let most = count(most)?;
    let all = debugging::trace(t, &thread, count(start).map_or(usize::MAX, |start| start + most.max(1)))?;
    let first = count(start).ok().or_else(|| all.len().checked_sub(start.unsigned_abs() as usize));
    let wanted = &all[first.filter(|&first| first == 0 || first < all.len()).ok_or(Error::ILLEGAL_ARGUMENT)?..];
    wanted.iter().take(most).enumerate().try_for_each(|(index, &frame)| out.set_at(index, frame.into()))?;
    length.set(wanted.len().min(most) as i32)
}

pub fn all_traces(t: &mut Thread, most: i32, out: Out<*mut StackInfo>, length: Out<i32>) -> Status {
    let all = threads::all(t);
    traces(t, &all, most, out).and(length.set(all.len() as i32))
}

pub fn listed_traces(t: &mut Thread, length: i32, list: In<JObject>, most: i32, out: Out<*mut StackInfo>) -> Status {
    let listed: Vec<_> = list.objects(t, length)?.map(|object| as_thread(t, object)).collect::<Result<_, _>>()?;
    traces(t, &listed, most, out)
}

/// One block holds the threads' records, and then all their frames.
fn traces(t: &mut Thread, threads: &[Handle], most: i32, out: Out<*mut StackInfo>) -> Status {
    let stacks = debugging::traces(t, threads, count(most)?);
    let frame_count: usize = stacks.iter().map(|stack| stack.1.len()).sum();
    let block = new_block(stacks.len() * size_of::<StackInfo>() + frame_count * size_of::<FrameInfo>())?;
    let records = block.cast::<StackInfo>();
    let mut frames = records.wrapping_add(stacks.len()).cast::<FrameInfo>();
    for (index, (thread, (state, trace))) in threads.iter().zip(stacks).enumerate() {
        let record =
            StackInfo { thread: local(t, Some(thread.get(t))), state, frames, frame_count: trace.len() as i32 };
        // SAFETY: the block was made for these.
        unsafe {
            records.add(index).write(record);
            for frame in trace {
                frames.write(frame.into());
                frames = frames.add(1);
            }
        }
    }
    out.set(records)
}

/// A Java value as C passes it.
pub trait Held: Parameter {
    const TYPE: BasicType;
    type Given;
    fn into_value(self) -> Value;
    fn give(t: &Thread, value: Value) -> Self::Given;
}

macro_rules! primitives {
    ($($type:ty: $name:ident,)*) => {$(
        impl Held for $type {
            const TYPE: BasicType = BasicType::$name;
            type Given = $type;

            fn into_value(self) -> Value {
                Value::$name(self)
            }

            fn give(_: &Thread, value: Value) -> $type {
                let Value::$name(value) = value else { unreachable!("a value has the type that was asked for") };
                value
            }
        }
    )*};
}
primitives!(i32: Int, i64: Long, f32: Float, f64: Double,);

pub type Object = Option<Handle>;

impl Held for Object {
    const TYPE: BasicType = BasicType::Reference;
    type Given = JObject;

    fn into_value(self) -> Value {
        Value::Ref(self)
    }

    fn give(t: &Thread, value: Value) -> JObject {
        local(t, value.object().map(|object| object.get(t)))
    }
}

fn slot_number(slot: i32) -> Result<usize, Error> {
    count(slot).map_err(|_| Error::INVALID_SLOT)
}

pub fn get<T: Held>(
    t: &mut Thread,
    ThreadOrSelf(thread): ThreadOrSelf,
    depth: i32,
    slot: i32,
    out: Out<T::Given>,
) -> Status {
    let value = debugging::local(t, &thread, count(depth)?, slot_number(slot)?, T::TYPE)?;
    out.set(T::give(t, value))
}

pub fn set<T: Held>(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, depth: i32, slot: i32, value: T) -> Status {
    Ok(debugging::set_local(t, &thread, count(depth)?, slot_number(slot)?, &value.into_value())?)
}

pub fn receiver(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, depth: i32, out: Out<JObject>) -> Status {
    let value = debugging::receiver(t, &thread, count(depth)?)?;
    out.set(Object::give(t, value))
}

pub fn force_return<T: Held>(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf, value: T) -> Status {
    Ok(debugging::force_return(t, &thread, &value.into_value())?)
}

pub fn force_void_return(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf) -> Status {
    Ok(debugging::force_return(t, &thread, &Value::Void)?)
}

pub fn pop(t: &mut Thread, ThreadOrSelf(thread): ThreadOrSelf) -> Status {
    Ok(debugging::pop_frame(t, &thread)?)
}

pub fn notify_pop(t: &mut Thread, agent: Agent, ThreadOrSelf(thread): ThreadOrSelf, depth: i32) -> Status {
    Ok(debugging::notify_frame_pop(t, &thread, agent.id(), count(depth)?)?)
}

pub fn forget_pops(t: &mut Thread, agent: Agent, ThreadOrSelf(thread): ThreadOrSelf) -> Status {
    Ok(debugging::forget_frame_pops(t, &thread, agent.id())?)
}

fn set_point(t: &mut Thread, agent: Agent, point: Point, is_on: bool) -> Status {
    Ok(if is_on { debugging::add_point } else { debugging::remove_point }(t, agent.id(), point)?)
}

pub fn breakpoint<const ON: bool>(t: &mut Thread, agent: Agent, method: MethodRef, at: i64) -> Status {
    set_point(t, agent, Point::Break(method, Bci(at.try_into().map_err(|_| Error::INVALID_LOCATION)?)), ON)
}

pub fn watch_reads<const ON: bool>(t: &mut Thread, agent: Agent, _: ClassRef, field: FieldRef) -> Status {
    set_point(t, agent, Point::Read(field), ON)
}

pub fn watch_writes<const ON: bool>(t: &mut Thread, agent: Agent, _: ClassRef, field: FieldRef) -> Status {
    set_point(t, agent, Point::Write(field), ON)
}
