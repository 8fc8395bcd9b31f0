//! Where fields lie. Large ones are placed first, and small ones fill the gaps, those of superclasses too.
//!
//! ```text
//! instance  | header | inherited | long, double | references | int, float | short, char | byte, boolean |
//! mirror    | an instance of java.lang.Class | static references | other statics, by size |
//! ```

use cortado_classfile::BasicType;
use cortado_heap::Run;
use cortado_heap::layout::{HEADER_SIZE, REFERENCE_SIZE};
use smallvec::SmallVec;

const WORD: u32 = 8;
/// With this much before and after it, a word shares its cache line with nothing else.
const CONTENDED_PADDING: u32 = 64 - WORD;

/// The room that fields have taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Space {
    /// A multiple of the word size.
    pub end: u32,
    /// The offsets of a free byte, two free bytes and four free bytes; 0 for none. A gap is always used before a
    /// larger one is split, so there is never a second of the same size.
    gaps: [u32; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Layout {
    pub instance: Space,
    pub mirror_size: u32,
    pub static_references: u32,
}

/// What the layout needs to know of a field.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub basic_type: BasicType,
    pub group: Group,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    Instance,
    /// Instance fields that are kept off the cache lines of the others.
    Contended,
    Static,
}

impl Space {
    pub const HEADER: Space = Space::starting_at(HEADER_SIZE as u32);

    pub const fn starting_at(end: u32) -> Space {
        Space { end, gaps: [0; 3] }
    }

    fn take(&mut self, size: u32) -> u32 {
        if size == WORD {
            self.end += WORD;
            return self.end - WORD;
        }
        let gap = size.ilog2() as usize;
        if self.gaps[gap] != 0 {
            return std::mem::take(&mut self.gaps[gap]);
        }
        let offset = self.take(2 * size);
        self.gaps[gap] = offset + size;
        offset
    }

    /// Gives each field of `group` its place in `offsets`.
    pub fn place(&mut self, group: Group, fields: &[Request], offsets: &mut [u32]) {
        let mut order: SmallVec<[usize; 32]> = (0..fields.len()).filter(|&i| fields[i].group == group).collect();
        order.sort_by_key(|&i| match fields[i].basic_type {
            BasicType::Reference if group == Group::Static => (0, 0),
            other => (WORD as usize - other.size() + 1, u8::from(!other.is_reference())),
        });
        let padded = group == Group::Contended && !order.is_empty();
        self.pad_if(padded);
        order.into_iter().for_each(|i| offsets[i] = self.take(fields[i].basic_type.size() as u32));
        self.pad_if(padded);
    }

    fn pad_if(&mut self, padded: bool) {
        if padded {
            *self = Space::starting_at(self.end + CONTENDED_PADDING);
        }
    }
}

/// The `inherited` runs of references, with those at `offsets` added.
pub(super) fn reference_runs(inherited: &[Run], offsets: impl Iterator<Item = u32>) -> SmallVec<[Run; 8]> {
    let mut offsets: SmallVec<[u32; 32]> = offsets.collect();
    offsets.sort_unstable();
    let mut runs = SmallVec::from_slice(inherited);
    for offset in offsets {
        match runs.last_mut() {
            Some(Run { offset: first, count }) if *first + *count * REFERENCE_SIZE as u32 == offset => *count += 1,
            _ => runs.push(Run { offset, count: 1 }),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_of_a_hierarchy_are_aligned_disjoint_and_dense() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (mut space, mut taken) = (Space::HEADER, Vec::new());
            for _class in 0..random.usize(1..6) {
                let fields: Vec<_> = (0..random.usize(0..9))
                    .map(|_| Request { basic_type: BasicType::ALL[random.usize(0..9)], group: Group::Instance })
                    .collect();
                let mut offsets = vec![0; fields.len()];
                space.place(Group::Instance, &fields, &mut offsets);
                taken.extend(offsets.iter().zip(&fields).map(|(&at, field)| (at, field.basic_type.size() as u32)));
            }
            taken.sort_unstable();
            assert!(taken.iter().all(|&(at, size)| at >= 8 && at % size == 0 && at + size <= space.end));
            assert!(taken.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
            assert_eq!(space.end, (8 + taken.iter().map(|field| field.1).sum::<u32>()).next_multiple_of(8));
        }
    }

    #[test]
    fn static_references_come_first_and_are_adjacent() {
        use BasicType::*;
        let fields = [Long, Reference, Byte, Reference, Reference]
            .map(|basic_type| Request { basic_type, group: Group::Static });
        let mut offsets = [0; 5];
        Space::starting_at(96).place(Group::Static, &fields, &mut offsets);
        assert_eq!(offsets, [112, 96, 108, 100, 104]);
    }
}
