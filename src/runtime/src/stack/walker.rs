//! `StackWalker`.
//!
//! The VM fills a first batch of frames and calls back into Java, which asks for more while the walked frames wait
//! below. The walks in progress on a thread nest, and the *anchor* that Java holds is a walk's depth among them.

use std::cell::RefCell;
use std::ops::Range;

use cortado_classfile::{Bci, RefKind, VmAnnotations};

use super::Location;
use super::element::ElementFiller;
use crate::continuations::FrozenFrames;
use crate::frames::java_frames;
use crate::invoke::{self, MemberFlags};
use crate::jdk::errors;
use crate::jdk::stack::{AbstractStackWalker, ClassFrameInfo, StackFrameInfo, StackWalker};
use crate::{ClassRef, Handle, Ref, Thread, Throws};

type Walk = Box<dyn Iterator<Item = Location>>;

/// The native frame of a walk pins a virtual thread, so the walk stays on its carrier.
#[derive(Default)]
pub(crate) struct Walks(RefCell<Vec<Walk>>);

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct WalkMode: i32 {
        const CLASSES_ONLY = 0x2;
        /// Before 25.
        const FIND_CALLER = 0x4;
        const SHOW_HIDDEN = 0x20;
        const LIVE_VALUES = 0x100;
    }
}

/// The part of Java's frame buffer that is to be filled.
pub struct Batch<'a> {
    pub mode: WalkMode,
    pub buffer: &'a Handle,
    pub positions: Range<usize>,
}

fn is_part_of_walker(class: ClassRef) -> bool {
    StackWalker::CLASS.is(class) || AbstractStackWalker::CLASS.includes(class)
}

/// The library keeps the continuation from running, and reachable, for the length of the walk.
fn frames_of_continuation(continuation: Ref<'_>) -> Walk {
    let frozen = FrozenFrames::of(continuation);
    Box::new(frozen.java_frames().map(Location::from).collect::<Vec<_>>().into_iter())
}

/// Walks the calling thread or a `continuation` for `walker`, and returns the result of its callback.
pub fn walk(
    t: &mut Thread,
    walker: &Handle,
    continuation: Option<&Handle>,
    skipped: usize,
    batch: &Batch<'_>,
) -> Throws<Option<Handle>> {
    if batch.mode.contains(WalkMode::LIVE_VALUES) {
        return Err(t.throw(&errors::UnsupportedOperationException, "Cortado does not show the values in frames"));
    }
    let frames = match continuation {
        Some(continuation) => frames_of_continuation(continuation.get(t)),
        None => Box::new(java_frames(t).map(Location::from)),
    };
    let frames = frames.skip_while(|location| is_part_of_walker(location.method.holder())).skip(skipped);
    t.walks.0.get_mut().push(Box::new(frames));
    let anchor = t.walks.0.get_mut().len() as i64;
    let result = more_frames(t, anchor, batch).and_then(|count| {
        let [skipped, count, start] = [skipped, count, batch.positions.start].map(|number| number as i32);
        let args = [walker.into(), anchor.into(), skipped.into(), count.into(), start.into(), (start + count).into()];
        AbstractStackWalker::doStackWalk.call(t, &args)
    });
    t.walks.0.get_mut().pop();
    Ok(result?.object())
}

/// Makes the walk at `anchor` go on with the frames of `continuation`, the parent of the one that it has finished.
pub fn continue_walk_in(t: &Thread, anchor: i64, continuation: Ref<'_>) {
    with_walk(t, anchor, |walk| *walk = frames_of_continuation(continuation));
}

fn with_walk<T>(t: &Thread, anchor: i64, action: impl FnOnce(&mut Walk) -> T) -> Option<T> {
    t.walks.0.borrow_mut().get_mut((anchor as usize).wrapping_sub(1)).map(action)
}

/// Returns how many frames it has filled.
pub fn more_frames(t: &mut Thread, anchor: i64, batch: &Batch<'_>) -> Throws<usize> {
    let shows_hidden = batch.mode.contains(WalkMode::SHOW_HIDDEN) && !batch.mode.contains(WalkMode::FIND_CALLER);
    let is_shown = |location: &Location| shows_hidden || location.is_shown();
    let locations = with_walk(t, anchor, |walk| walk.filter(is_shown).take(batch.positions.len()).collect::<Vec<_>>());
    let Some(locations) = locations.filter(|_| batch.positions.end <= batch.buffer.get(t).length()) else {
        return Err(t.throw(&errors::InternalError, "doStackWalk: corrupted buffers"));
    };
    if let Some(first) = locations.first().filter(|_| batch.mode.contains(WalkMode::FIND_CALLER))
        && first.method.annotations.contains(VmAnnotations::CALLER_SENSITIVE)
    {
        let message =
            format!("StackWalker::getCallerClass called from @CallerSensitive '{}' method", first.method.text());
        return Err(t.throw(&errors::UnsupportedOperationException, message));
    }
    for (position, &location) in batch.positions.clone().zip(&locations) {
        fill_frame(t, batch, position, location)?;
    }
    Ok(locations.len())
}

fn fill_frame(t: &mut Thread, batch: &Batch<'_>, position: usize, Location { method, bci }: Location) -> Throws<()> {
    let (classes_only, has_flags) = (batch.mode.contains(WalkMode::CLASSES_ONLY), ClassFrameInfo::flags.exists());
    let identity = match has_flags && !classes_only {
        true => invoke::new_resolved_method_name(t, method)?,
        false => method.holder().mirror_handle(t),
    };
    let buffer = batch.buffer.get(t);
    if classes_only && !has_flags {
        buffer.set_element(t, position, Some(identity.get(t)));
        return Ok(());
    }
    let info = buffer.element(position).expect("the library fills the buffer with blank frames");
    if has_flags {
        /// Above the member's flags are the walker's.
        const MEMBER_BITS: i32 = 0xff_ffff;
        let flags = MemberFlags::of_method(method, RefKind::InvokeSpecial).bits() & MEMBER_BITS;
        info.write(&ClassFrameInfo::flags, info.read(&ClassFrameInfo::flags) & !MEMBER_BITS | flags);
        info.write_ref(t, &ClassFrameInfo::classOrMemberName, Some(identity.get(t)));
    } else if let Some(member) = info.read_ref(&StackFrameInfo::memberName) {
        invoke::describe_method(t, member, method);
    }
    if !classes_only {
        info.write(&StackFrameInfo::bci, bci.0 as i32);
    }
    Ok(())
}

fn location_of(t: &mut Thread, info: &Handle) -> Throws<Location> {
    let read = |info: Ref<'_>| {
        let method = match StackFrameInfo::memberName.exists() {
            true => invoke::member_method(info.read_ref(&StackFrameInfo::memberName)?),
            false => invoke::resolved_method(info.read_ref(&ClassFrameInfo::classOrMemberName)?),
        };
        Some(Location { method: method?, bci: Bci(info.read(&StackFrameInfo::bci) as u32) })
    };
    read(info.get(t)).ok_or_else(|| t.throw(&errors::InternalError, "the stack frame is blank"))
}

pub fn fill_element_from_frame_info(t: &mut Thread, element: &Handle, info: &Handle) -> Throws<()> {
    let location = location_of(t, info)?;
    ElementFiller::default().fill(t, element, location)
}

/// Fills in the name and the descriptor of a `StackFrameInfo`, which 25 asks for lazily.
pub fn expand_frame_info(t: &mut Thread, info: &Handle) -> Throws<()> {
    let method = location_of(t, info)?.method;
    invoke::fill_name_and_type(
        t,
        info,
        [&StackFrameInfo::name, &StackFrameInfo::type_],
        [method.name(), method.descriptor()],
    )
}
