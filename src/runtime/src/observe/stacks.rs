//! The threads' stacks: their bounds and zones, how deep they have been, and what each frame takes.

use std::fmt::{self, Display};
use std::io;

use cortado_platform::stack::StackBounds;
use cortado_platform::survey::{PageMap, ThreadStack};
use cortado_platform::{Addr, Bytes};
use rustc_hash::FxHashSet;

use crate::Thread;
use crate::code::BlobKind;
use crate::frames::{self, Frame, layout};
use crate::stack::Location;
use crate::threads::{object, stop_the_world};

/// `None` until the thread has begun to run.
pub(super) fn stack_of(t: &Thread, thread: &Thread) -> Option<ThreadStack> {
    let id = thread.os_id()?;
    let name = thread.carrier.get(t).map(object::name).or_else(|| id.name())?;
    Some(ThreadStack { thread: id, name, bounds: thread.stack.bounds() })
}

/// What `cortado stacks` prints: the VM's threads with their frames, then the other threads of the process.
pub fn describe_stacks(t: &mut Thread) -> io::Result<String> {
    let claims = super::claims(t)?;
    let mut stacks: Vec<_> = stop_the_world(Some(t), |world| {
        let describe =
            |thread| Some((stack_of(world.stopper()?, thread)?, format!("{}{}", zones(thread), frames(thread))));
        world.threads().filter_map(describe).collect()
    });
    let attached: FxHashSet<_> = stacks.iter().map(|(stack, _)| stack.thread).collect();
    // Those of the VM's threads that have ended since their claims are left out.
    let is_other = |it: &&ThreadStack| !attached.contains(&it.thread) && it.thread.name().is_some();
    stacks.extend(claims.stacks().iter().filter(is_other).map(|it| (it.clone(), "  not a Java thread\n".to_owned())));
    t.blocking(|| {
        let pages = PageMap::open(std::process::id())?;
        let describe = |(ThreadStack { thread, name, bounds }, details): (ThreadStack, String)| {
            let (StackBounds { low, high, guard, source }, mark) = (bounds, pages.high_water_mark(&bounds)?);
            let (id, first) = (thread.0, if thread.is_first() { ", the first of the process" } else { "" });
            let [size, guard, mark] = [bounds.size(), guard, mark].map(|size| size / Bytes::kib(1));
            Ok(format!(
                "{name:?}, thread {id}{first}\n  bounds           {low}-{high}, {size}K, from {source}\n  \
                 guard            {guard}K\n  high-water mark  {mark}K\n{details}\n"
            ))
        };
        stacks.into_iter().map(describe).collect()
    })
}

fn zones(thread: &Thread) -> impl Display {
    let [frames, overflow, native] = thread.stack.zones().map(|size| size / Bytes::kib(1));
    fmt::from_fn(move |f| {
        writeln!(
            f,
            "  zones            {frames}K for frames, {overflow}K for StackOverflowError, {native}K for native code"
        )
    })
}

/// The address after a frame's return address.
fn end_of(frame: &Frame) -> Addr {
    frame.fp.offset(layout::STACK_ARGUMENTS as isize)
}

/// The frames of a stopped thread, newest first. A recursion takes one entry.
fn frames(thread: &Thread) -> impl Display {
    fmt::from_fn(|f| {
        let mut all = frames::frames(thread).peekable();
        let mut methods = frames::frames(thread).java().peekable();
        let top = thread.stack.bounds().high;
        let Some(newest) = all.peek() else { return writeln!(f, "  no Java frames") };
        writeln!(f, "  in use           {} bytes\n{:>11}  {:<12} frame", (top - newest.sp).get(), "bytes", "tier")?;
        while let Some(frame) = all.next() {
            let mut locations = Vec::new();
            while let Some(method) = methods.next_if(|method| method.frame.fp == frame.fp) {
                locations.push(Location::from(method));
            }
            describe_frame(f, &frame, &locations)?;

            let (mut last, mut repeats) = (frame, 0);
            while let Some(twin) = all.next_if(|next| next.place() == frame.place() && next.sp == end_of(&last)) {
                while methods.next_if(|method| method.frame.fp == twin.fp).is_some() {}
                (last, repeats) = (twin, repeats + 1);
            }
            if repeats > 0 {
                let size = (end_of(&last) - end_of(&frame)).get();
                writeln!(f, "{size:>11}  {:<12} {repeats} more of that frame", tier(&frame))?;
            }
            let foreign = all.peek().map_or(top, |next| next.sp) - end_of(&last);
            if foreign > Bytes::ZERO {
                writeln!(f, "{:>11}  {:<12} frames of native code and of the VM", foreign.get(), "C")?;
            }
        }
        Ok(())
    })
}

/// The last of the `locations` has the frame, and the others are inlined in it.
fn describe_frame(f: &mut fmt::Formatter<'_>, frame: &Frame, locations: &[Location]) -> fmt::Result {
    let (size, tier) = ((end_of(frame) - frame.sp).get(), tier(frame));
    let Some((own, inlined)) = locations.split_last() else {
        return writeln!(f, "{size:>11}  {tier:<12} {}", frame.blob);
    };
    inlined.iter().try_for_each(|location| writeln!(f, "{:>11}  {:<12} {location}", 0, "inlined"))?;
    writeln!(f, "{size:>11}  {tier:<12} {own}")
}

fn tier(frame: &Frame) -> &'static str {
    match frame.blob.kind {
        BlobKind::Interpreter => "interpreted",
        BlobKind::Baseline(_) => "baseline",
        BlobKind::Optimized(_) => "optimized",
        BlobKind::Native => "native",
        _ => "stub",
    }
}
