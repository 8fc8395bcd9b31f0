//! Saved profiles. One is added to its method's own when the optimizer first asks about the method.
//!
//! A profile decides only what the optimizer guesses, so a stale one costs time and nothing else. Saved receivers stay
//! out of the inline caches, and count from the moment that their classes are loaded.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use cortado_classfile::Bci;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::directory::{ClassKey, Directory};
use crate::ClassRef;
use crate::cache::serialized;
use crate::code::{MethodData, Profile, TypeCell};

/// A count to within a quarter of itself. An exact one could be a program's argument.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Count(u8);

/// So that the sum of many runs stays far from overflow.
const LARGEST_COUNT: u32 = 1 << 24;
const FRACTION_BITS: u32 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Receivers {
    classes: Vec<(ClassKey, Count)>,
    others: Count,
    nulls: Count,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    calls: Count,
    /// Of branches and switches.
    counters: Vec<Count>,
    /// By position among the type cells. Those that have seen nothing are left out.
    receivers: Vec<(u32, Receivers)>,
    /// Where, and the reason.
    traps: Vec<(u32, u8)>,
    /// No branch has gone both ways, no cell has seen two classes, and no guess has failed.
    has_one_path: bool,
}

pub(super) fn has_one_path(saved: &[u8]) -> bool {
    postcard::from_bytes(saved).is_ok_and(|saved: Saved| saved.has_one_path)
}

/// What a type cell has seen, in this run and earlier ones.
#[derive(Default)]
pub struct Seen {
    pub classes: smallvec::SmallVec<[(ClassRef, u32); 4]>,
    pub others: u32,
    pub nulls: u32,
}

/// The saved receivers of the methods whose profiles have been taken in, by the address of the cell.
#[derive(Default)]
pub(super) struct EarlierReceivers(FxHashMap<usize, Receivers>);

impl Count {
    fn of(exact: u32) -> Count {
        let exact = exact.min(LARGEST_COUNT);
        let shift = exact.checked_ilog2().unwrap_or(0).saturating_sub(FRACTION_BITS);
        Count(((shift << FRACTION_BITS) + (exact >> shift)) as u8)
    }

    fn get(self) -> u32 {
        let shift = (u32::from(self.0) >> FRACTION_BITS).saturating_sub(1);
        (u32::from(self.0) - (shift << FRACTION_BITS)).checked_shl(shift).unwrap_or(LARGEST_COUNT)
    }
}

fn address(cell: &TypeCell) -> usize {
    std::ptr::from_ref(cell) as usize
}

impl EarlierReceivers {
    /// Adds a saved profile to the method's.
    pub fn take_in(&mut self, data: &MethodData, saved: &[u8]) {
        let Ok(Saved { calls, counters, receivers, traps, .. }) = postcard::from_bytes(saved) else { return };
        let profile = Profile::of(data);
        profile.add_earlier_calls(calls.get());
        for (counter, count) in profile.counters(data).flatten().zip(counters) {
            counter.store(counter.load(Relaxed).saturating_add(count.get()), Relaxed);
        }
        let cells: Vec<_> = profile.type_cells(data).collect();
        let placed = |(position, receivers): (u32, _)| Some((address(cells.get(position as usize)?), receivers));
        self.0.extend(receivers.into_iter().filter_map(placed));
        traps.into_iter().for_each(|(bci, reason)| data.record_trap(Bci(bci), reason));
    }

    pub fn forget(&mut self, data: &MethodData) {
        for cell in data.profile().into_iter().flat_map(|profile| profile.type_cells(data)) {
            self.0.remove(&address(cell));
        }
    }

    /// `find` gives the class of a key, if it is loaded.
    pub fn merged(&self, cell: &TypeCell, mut find: impl FnMut(ClassKey) -> Option<ClassRef>) -> Seen {
        let mut seen = Seen { classes: cell.classes().collect(), others: cell.others(), nulls: cell.nulls() };
        let Some(earlier) = self.0.get(&address(cell)) else { return seen };
        seen.nulls = seen.nulls.saturating_add(earlier.nulls.get());
        let mut loaded = earlier.classes.iter().filter_map(|&(key, count)| Some((find(key)?, count.get()))).peekable();
        // If none is there, the counts may be those of another program with the same name.
        if loaded.peek().is_some() {
            seen.others = seen.others.saturating_add(earlier.others.get());
        }
        for (class, count) in loaded {
            match seen.classes.iter().position(|&(known, _)| known == class) {
                Some(row) => seen.classes[row].1 = seen.classes[row].1.saturating_add(count),
                None if seen.classes.len() < TypeCell::MOST_ROWS => seen.classes.push((class, count)),
                None => seen.others = seen.others.saturating_add(count),
            }
        }
        seen
    }

    /// The method's profile, serialized. `lasts` tells the reasons of the traps that would happen in another run too.
    pub fn snapshot(
        &self,
        data: &MethodData,
        directory: &mut Directory,
        lasts: impl Fn(u8) -> bool,
    ) -> Option<Vec<u8>> {
        let profile = data.profile()?;
        let mut describe = |(position, cell): (usize, &TypeCell)| {
            let Seen { classes, others, nulls } = self.merged(cell, |key| directory.find(key));
            let classes: Vec<_> =
                classes.iter().map(|&(class, count)| (directory.key(class), Count::of(count))).collect();
            let is_used = !classes.is_empty() || others != 0 || nulls != 0;
            is_used
                .then_some((position as u32, Receivers { classes, others: Count::of(others), nulls: Count::of(nulls) }))
        };
        let receivers: Vec<_> = profile.type_cells(data).enumerate().filter_map(&mut describe).collect();
        let traps: Vec<_> =
            data.traps.all().filter(|&(_, reason)| lasts(reason)).map(|(bci, reason)| (bci.0, reason)).collect();
        let ways = |cell: &[AtomicU32]| cell.iter().filter(|counter| counter.load(Relaxed) != 0).count();
        let kinds = |seen: &Receivers| seen.classes.len() + usize::from(seen.others.get() + seen.nulls.get() != 0);
        let choices = profile.counters(data).map(ways).chain(receivers.iter().map(|(_, seen)| kinds(seen)));
        let has_one_path = traps.is_empty() && choices.max() <= Some(1);
        Some(serialized(&Saved {
            has_one_path,
            calls: Count::of(profile.calls(data)),
            counters: profile.counters(data).flatten().map(|counter| Count::of(counter.load(Relaxed))).collect(),
            receivers,
            traps,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_keeps_its_size_and_never_becomes_zero() {
        let mut random = fastrand::Rng::with_seed(1);
        for exact in (0..100).chain((0..1000).map(|_| random.u32(..LARGEST_COUNT))) {
            let rough = Count::of(exact).get();
            assert!(rough <= exact && exact - rough <= rough / 4, "{exact} became {rough}");
            assert_eq!(Count::of(rough).get(), rough);
        }
        assert_eq!(Count::of(u32::MAX).get(), LARGEST_COUNT);
    }
}
