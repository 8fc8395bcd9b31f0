//! What a debugger has done to an optimized frame. The code cannot take it in, so the frame is redirected, and the
//! amendment waits for its deoptimization.

use super::deoptimize::{Contents, Held};
use super::{FrameId, OptimizedFrame, Source, Width};
use crate::debugging::Kept;
use crate::frames::Frame;
use crate::{Ref, Thread, Throws};

pub(crate) struct Amendment {
    /// Where the frame stands.
    pc: usize,
    /// The virtual objects, if a debugger has seen any of them.
    objects: Vec<(u32, Kept)>,
    /// The last for a slot counts.
    locals: Vec<(FrameId, usize, Kept)>,
}

/// The virtual objects of another thread's frame, on their way into an amendment.
pub(crate) struct Draft {
    pc: usize,
    contents: Contents,
}

impl Draft {
    pub fn read(t: &Thread, frame: OptimizedFrame) -> Draft {
        Draft { pc: frame.frame.pc, contents: Contents::read(t, frame, None) }
    }

    pub fn allocate(mut self, t: &mut Thread) -> Throws<Draft> {
        self.contents.allocate_objects(t).map(|()| self)
    }

    pub fn is_of(&self, frame: &Frame) -> bool {
        self.pc == frame.pc
    }
}

impl Amendment {
    pub fn new(frame: &Frame) -> Amendment {
        Amendment { pc: frame.pc, objects: Vec::new(), locals: Vec::new() }
    }

    pub fn adopt_objects(&mut self, t: &Thread, draft: &Draft) {
        if self.objects.is_empty() {
            let keep = |(&name, object): (&u32, &crate::Handle)| (name, Kept::object(t, Some(object.get(t))));
            self.objects = draft.contents.allocated.iter().map(keep).collect();
        }
    }

    pub fn set_local(&mut self, activation: FrameId, slot: usize, value: Kept) {
        self.locals.push((activation, slot, value));
    }

    pub(super) fn apply(self, t: &Thread, frame: OptimizedFrame, contents: &mut Contents) {
        if self.pc != frame.frame.pc {
            return;
        }
        let objects = self.objects.iter().filter_map(|(name, object)| Some((*name, object.get(t)?.root(t))));
        contents.allocated.extend(objects);
        for ((id, _), activation) in frame.inlined().zip(contents.activations.iter_mut().rev()) {
            for (_, slot, value) in self.locals.iter().filter(|local| local.0 == id) {
                activation.slots[*slot] = value.get(t).map_or(Held::Bits(value.bits(t)), |it| Held::Object(it.root(t)));
            }
        }
    }
}

impl OptimizedFrame {
    /// What a local of one activation would hold in the interpreter. `None` for an object that is not allocated.
    pub(crate) fn local_bits(
        &self,
        t: &Thread,
        amendment: Option<&Amendment>,
        id: FrameId,
        slot: usize,
    ) -> Option<u64> {
        if let Some(local) = amendment.and_then(|it| it.locals.iter().rfind(|local| (local.0, local.1) == (id, slot))) {
            return Some(local.2.bits(t));
        }
        match self.code.metadata.values(id).slots[slot] {
            Source::Constant(bits) => Some(bits),
            Source::Virtual(name) => {
                amendment?.objects.iter().find(|it| it.0 == name).map(|it| Ref::bits(it.1.get(t)).into())
            }
            // SAFETY: the metadata says that there is a value of this width.
            stored => self.locate(stored).map(|(address, width)| unsafe {
                if width == Width::Wide { address.read() } else { address.read::<u32>().into() }
            }),
        }
    }
}
