//! The lives of a thread's local references, and the capacities of its frames.
//!
//! Each new reference gets the thread's next stamp, which its slot's record keeps. A reference whose stamp differs is
//! from an earlier use of the slot. Those that `JVM_*` functions return have no stamp, and need only a slot in use.

use cortado_runtime::native::JObject;
use cortado_runtime::{Ref, Thread};

use super::fault::{Checked, Fault, Kind};
use super::site::Site;

/// What the specification guarantees to a native method.
const GUARANTEED_CAPACITY: usize = 16;
/// Common VMs allow more, and correct libraries have come to use it.
const TOLERANCE: usize = 16;
/// How many of the latest references a report can tell the story of.
const HISTORY_LENGTH: usize = 1024;

#[derive(Clone, Copy, Default)]
struct Life {
    stamp: u16,
    created: Site,
    deleted: Site,
}

struct Frame {
    /// The position of its first slot.
    base: usize,
    capacity: usize,
    live: usize,
    pushed: Option<Site>,
}

pub struct LocalRecords {
    /// By the position of the slot.
    stamps: Vec<u16>,
    /// By stamp, wrapping around.
    history: Box<[Life; HISTORY_LENGTH]>,
    last_stamp: u16,
    /// The first is for code outside any native method.
    frames: Vec<Frame>,
}

impl Default for LocalRecords {
    fn default() -> LocalRecords {
        LocalRecords {
            stamps: Vec::new(),
            history: Box::new([Life::default(); HISTORY_LENGTH]),
            last_stamp: 0,
            frames: vec![Frame { base: 0, capacity: GUARANTEED_CAPACITY, live: 0, pushed: None }],
        }
    }
}

impl LocalRecords {
    /// Stamps a reference that has just been made.
    #[inline(always)]
    pub fn stamp(&mut self, t: &Thread, reference: JObject, site: Site) -> JObject {
        if reference.is_null() {
            return reference;
        }
        let Some(position) = t.jni.locals.position(reference) else { return reference };
        let stamp = self.last_stamp.wrapping_add(1).max(1);
        if position >= self.stamps.len() {
            self.stamps.resize(position + 1, 0);
        }
        (self.last_stamp, self.stamps[position]) = (stamp, stamp);
        self.history[usize::from(stamp) % HISTORY_LENGTH] = Life { stamp, created: site, deleted: Site::NONE };
        reference.with_stamp(stamp)
    }

    /// Counts a new reference against the frame's capacity. Each frame overflows once.
    #[inline]
    pub fn count(&mut self) -> Checked<()> {
        let frame = self.current();
        frame.live += 1;
        if frame.live <= frame.capacity.saturating_add(TOLERANCE) {
            return Ok(());
        }
        let (live, capacity) = (frame.live, std::mem::replace(&mut frame.capacity, usize::MAX));
        Err(Kind::Capacity.fault(format_args!(
            "{live} local references exceed the frame's capacity of {capacity}: \
             delete them with DeleteLocalRef, or reserve room with EnsureLocalCapacity"
        )))
    }

    /// The object of a local reference that is not null, and the position of its slot.
    #[inline(always)]
    pub fn resolve<'t>(&self, t: &'t Thread, reference: JObject) -> Checked<(Ref<'t>, usize)> {
        let Some(position) = t.jni.locals.position(reference) else { return Err(unknown(reference)) };
        let is_current = reference.stamp() == 0 || self.stamps.get(position) == Some(&reference.stamp());
        let in_use = is_current && position < t.jni.locals.frame_positions().end;
        // SAFETY: the slot is one of this thread's, and is in use.
        let object = in_use.then(|| unsafe { reference.resolve(t) }).flatten();
        object.map(|object| (object, position)).ok_or_else(|| self.stale(reference))
    }

    #[cold]
    fn stale(&self, reference: JObject) -> Box<Fault> {
        let life = self.history[usize::from(reference.stamp()) % HISTORY_LENGTH];
        let life = if life.stamp == reference.stamp() { life } else { Life::default() };
        let cause = match life.deleted {
            _ if life.created == Site::NONE => "is a stale local reference: it was deleted, or its frame has ended",
            Site::NONE => {
                "is a stale local reference: its native method has returned, or its frame was popped. \
                 Keep it with NewGlobalRef"
            }
            _ => "is a local reference that was already deleted",
        };
        Kind::StaleReference.fault(cause).after("created", life.created).after("deleted", life.deleted)
    }

    #[inline]
    pub fn deleted(&mut self, reference: JObject, position: usize, site: Site) {
        let life = &mut self.history[usize::from(reference.stamp()) % HISTORY_LENGTH];
        if life.stamp == reference.stamp() {
            life.deleted = site;
        }
        if let Some(frame) = self.frames.iter_mut().rfind(|frame| frame.base <= position) {
            frame.live = frame.live.saturating_sub(1);
        }
    }

    fn current(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the first frame is never popped")
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Follows the thread into the frame that it has just begun, by `PushLocalFrame` or for a native method.
    #[inline]
    pub fn enter(&mut self, t: &Thread, pushed: Option<(Site, usize)>) {
        let (base, capacity) = (t.jni.locals.frame_positions().start, pushed.map_or(GUARANTEED_CAPACITY, |it| it.1));
        self.frames.push(Frame { base, capacity, live: 0, pushed: pushed.map(|it| it.0) });
    }

    pub fn ensure(&mut self, room: usize) {
        let frame = self.current();
        frame.capacity = frame.capacity.max(frame.live.saturating_add(room));
    }

    pub fn pop(&mut self) -> Checked<()> {
        let popped = self.frames.pop_if(|frame| frame.pushed.is_some());
        popped
            .map(drop)
            .ok_or_else(|| Kind::NoFrameToPop.fault("there is no frame to pop: it matches no PushLocalFrame"))
    }

    /// Ends all frames above `depth`. Returns where the first was pushed that should have been popped.
    #[inline]
    pub fn leave(&mut self, depth: usize) -> Option<Site> {
        let unpopped = self.frames[depth..].iter().find_map(|frame| frame.pushed);
        self.frames.truncate(depth);
        unpopped
    }
}

#[cold]
fn unknown(reference: JObject) -> Box<Fault> {
    let mut fault = Kind::InvalidReference.fault(format_args!("is an invalid reference ({:#x})", reference.0));
    fault.stranger = Some(reference);
    fault
}
