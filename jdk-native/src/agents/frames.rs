//! Stack traces, and ending frames or hearing of their end.

use cortado_runtime::native::JObject;
use cortado_runtime::stack::Location;
use cortado_runtime::{Handle, Thread, Value, debugging, threads};

use super::call::{In, Out, ThreadOrSelf, as_thread, count, local, new_block};
use super::environment::Agent;
use super::error::{Error, Status};
use super::locals::Held;
use super::members::{method_id, position};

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
