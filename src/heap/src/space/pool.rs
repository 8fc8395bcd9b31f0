//! The free regions. The lowest is always taken first, so the top of the heap empties and can be given back.

use std::collections::BTreeSet;
use std::io;

use cortado_platform::Bytes;

use super::{GROUP, REGION_SIZE, Rank, RegionId, Role, Space, cards, regions_for};
use crate::Exhausted;

/// The frontier moves at least this far at a time, to save system calls.
const COMMIT_STEP: usize = 4 * GROUP;

/// Memory that comes back from the system is slow to touch, so a peak is remembered for this many periods.
const PEAKS: usize = 3;

/// What a region holds when it is taken.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Contents {
    Zeros,
    Garbage,
}

pub struct Pool {
    /// Free regions that have been used, and so are resident.
    warm: BTreeSet<RegionId>,
    /// Free regions below the frontier that the system will fill with zeros.
    cold: BTreeSet<RegionId>,
    in_use: usize,
    /// The most regions that may be in use, and what running into that is called.
    limit: usize,
    at_limit: Exhausted,
    /// The most regions that have been in use in each period between calls of `take_peak_demand`, the present first.
    most_in_use: [usize; PEAKS],
}

impl Pool {
    pub fn new(max_size: Bytes) -> Pool {
        let (warm, cold) = Default::default();
        Pool { warm, cold, in_use: 0, limit: regions_for(max_size), at_limit: Exhausted::Heap, most_in_use: [0; _] }
    }

    pub fn in_use(&self) -> Bytes {
        REGION_SIZE * self.in_use
    }

    pub fn resident(&self) -> Bytes {
        REGION_SIZE * (self.in_use + self.warm.len())
    }

    pub fn limit(&self) -> Bytes {
        REGION_SIZE * self.limit
    }

    /// How much more may be taken.
    pub fn available(&self) -> Bytes {
        self.limit().saturating_sub(self.in_use())
    }

    pub fn what_limits(&self) -> Exhausted {
        self.at_limit
    }

    /// Lends one region beyond the limit until that is next set, so that the failure can be reported and handled.
    pub fn give_up(&mut self) -> Exhausted {
        self.limit += 1;
        self.at_limit
    }

    pub fn set_limit(&mut self, limit: Bytes, reason: Exhausted) {
        (self.limit, self.at_limit) = (regions_for(limit), reason);
    }

    /// Commits the first `size` of the heap.
    pub fn commit(&mut self, space: &Space, size: Bytes) -> io::Result<()> {
        self.grow(space, RegionId::FIRST.plus(regions_for(size)))
    }

    fn grow(&mut self, space: &Space, end: RegionId) -> io::Result<()> {
        let (start, end) = (space.frontier(), RegionId(end.0.next_multiple_of(GROUP as u32)).min(space.end));
        if end > start {
            space.commit(end)?;
            self.cold.extend(start.span(end.index() - start.index()));
        }
        Ok(())
    }

    /// Finds `count` adjacent free regions, committing them if need be.
    pub fn find(&mut self, space: &Space, count: usize) -> Option<RegionId> {
        if self.in_use + count > self.limit {
            return None;
        }
        let trailing =
            match first_run(self.warm.iter(), count).or_else(|_| first_run(self.warm.union(&self.cold), count)) {
                Ok(first) => return Some(first),
                Err(last) => last.filter(|&(first, length)| first.plus(length) == space.frontier()),
            };
        let first = trailing.map_or(space.frontier(), |(first, _)| first);
        if first.plus(count) > space.end {
            return None;
        }
        let generous = first.plus(count.max(COMMIT_STEP));
        if self.grow(space, generous).or_else(|_| self.grow(space, first.plus(count))).is_err() {
            // Until the next pause tries again, the heap makes do with what it has.
            self.set_limit(REGION_SIZE * (self.in_use + self.warm.len() + self.cold.len()), Exhausted::Commit);
            return None;
        }
        Some(first)
    }

    /// Takes one region. Its cards are clean.
    pub fn take(&mut self, space: &Space, role: Role) -> Option<(RegionId, Contents)> {
        let id = self.find(space, 1)?;
        space.region(id).open(role, id, 1);
        Some((id, self.remove(id)))
    }

    /// Takes the regions of a large object, and says what each holds.
    pub fn take_large(&mut self, space: &Space, size: Bytes) -> Option<(RegionId, Vec<Contents>)> {
        let count = regions_for(size);
        let head = self.find(space, count)?;
        let contents = head.span(count).map(|id| {
            let region = space.region(id);
            region.open(if id == head { Role::Large } else { Role::LargeRest }, head, count);
            space.set_used(id, (head.start() + size - id.start()).min(REGION_SIZE));
            self.remove(id)
        });
        let contents = contents.collect();
        while self.resident() > self.limit() && self.give_back_one(space) {}
        Some((head, contents))
    }

    fn remove(&mut self, id: RegionId) -> Contents {
        self.in_use += 1;
        self.most_in_use[0] = self.most_in_use[0].max(self.in_use);
        self.warm.remove(&id);
        if self.cold.remove(&id) { Contents::Zeros } else { Contents::Garbage }
    }

    /// Frees a region, or all those of the large object that it starts.
    pub fn free(&mut self, space: &Space, first: RegionId) {
        for id in first.span(space.region(first).span()) {
            space.region(id).set_role(Role::Free);
            space.set_rank(id, Rank::NONE);
            space.set_in_snapshot(id, false);
            space.set_used(id, Bytes::ZERO);
            cards::clean(id);
            self.in_use -= 1;
            self.warm.insert(id);
        }
    }

    /// The most that has been in use lately. A new period begins.
    pub fn take_peak_demand(&mut self) -> Bytes {
        let peak = self.most_in_use.into_iter().fold(0, usize::max);
        self.most_in_use.rotate_right(1);
        self.most_in_use[0] = self.in_use;
        REGION_SIZE * peak
    }

    /// Gives back the highest huge page that is wholly free, if there is one.
    pub fn give_back_one(&mut self, space: &Space) -> bool {
        let is_free = |id| self.warm.contains(&id) || self.cold.contains(&id);
        let mut groups = self.warm.iter().rev().map(|id| RegionId(id.0 - id.0 % GROUP as u32));
        let Some(group) = groups.find(|group| group.span(GROUP).all(is_free)) else { return false };
        if space.pretouch || space.discard(group..group.plus(GROUP)).is_err() {
            return false;
        }
        for id in group.span(GROUP) {
            self.warm.remove(&id);
            self.cold.insert(id);
        }
        true
    }
}

/// The start of the first `count` consecutive regions; failing that, the start and length of the last run.
fn first_run<'a>(
    free: impl Iterator<Item = &'a RegionId>,
    count: usize,
) -> Result<RegionId, Option<(RegionId, usize)>> {
    let mut run: Option<(RegionId, usize)> = None;
    for &id in free {
        let (first, length) = run.filter(|&(first, length)| first.plus(length) == id).unwrap_or((id, 0));
        if length + 1 == count {
            return Ok(first);
        }
        run = Some((first, length + 1));
    }
    Err(run)
}
