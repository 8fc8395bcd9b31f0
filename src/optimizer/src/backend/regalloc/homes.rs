//! Stack slots: which values get one, which share one, and when they are written.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::{SmallVec, smallvec};

use super::liveness::{Event, Liveness};
use crate::backend::lir::{BlockId, Function, Position, Vreg};
use crate::ir::{Table, Type};

/// Bounds the work of testing two groups of block parameters against each other.
const LARGEST_GROUP: usize = 24;
const SLOTS_PER_VECTOR: u32 = 4;

#[derive(Clone, Copy)]
struct Home {
    /// The value that stands for all that share this home.
    leader: Vreg,
    defined: Event,
    /// How often its spills would run; `None` if it never needs a slot.
    spills: Option<f32>,
    slot: Option<u32>,
}

pub struct Homes {
    homes: Table<Vreg, Home>,
    /// The number of 8-byte slots.
    pub slot_count: u32,
}

impl Homes {
    pub(super) fn new(function: &Function, liveness: &Liveness) -> Homes {
        let mut homes = Table::with_capacity(function.vregs.len());
        for leader in function.vregs.keys() {
            homes.push(Home { leader, defined: Event::default(), spills: None, slot: None });
        }
        let mut homes = Homes { homes, slot_count: 0 };
        homes.group_params(function, liveness);
        homes
    }

    /// Lets a block parameter share its home with the parameters that are passed to it, unless both are live at
    /// once. A variable that a loop merely carries along then stays in its slot.
    fn group_params(&mut self, function: &Function, liveness: &Liveness) {
        let mut groups: rustc_hash::FxHashMap<Vreg, SmallVec<[(Vreg, BlockId); 2]>> = Default::default();
        for block in function.blocks.keys() {
            groups.extend(function.blocks[block].params.iter().map(|&param| (param, smallvec![(param, block)])));
        }
        let interfere = |&(a, a_block): &(Vreg, BlockId), &(b, b_block): &(Vreg, BlockId)| {
            a_block == b_block || liveness.live_in[a_block].contains(b) || liveness.live_in[b_block].contains(a)
        };
        for data in function.blocks.values().filter(|data| !data.params.is_empty()) {
            for &pred in &data.predecessors {
                for (&param, argument) in data.params.iter().zip(function.operands_of(function.terminator(pred))) {
                    let (kept, joined) = (self.homes[param].leader, self.homes[argument.vreg].leader);
                    let (Some(a), Some(b)) = (groups.get(&kept), groups.get(&joined)) else { continue };
                    if a.len() + b.len() > LARGEST_GROUP || a.iter().any(|a| b.iter().any(|b| interfere(a, b))) {
                        continue;
                    }
                    let members = groups.remove(&joined).unwrap_or_default();
                    members.iter().for_each(|&(member, _)| self.homes[member].leader = kept);
                    groups.entry(kept).or_default().extend(members);
                }
            }
        }
    }

    pub(super) fn shares(&self, a: Vreg, b: Vreg) -> bool {
        self.homes[a].leader == self.homes[b].leader
    }

    #[inline]
    pub(super) fn define(&mut self, vreg: Vreg, at: Event) {
        self.homes[vreg].defined = at;
    }

    pub(super) fn count_spill(&mut self, vreg: Vreg, frequency: f32) {
        *self.homes[vreg].spills.get_or_insert(0.0) += frequency;
    }

    /// Whether `vreg` is stored once, where it is defined, instead of wherever it leaves its register.
    #[inline]
    pub fn is_stored_early(&self, vreg: Vreg) -> bool {
        let home = &self.homes[vreg];
        home.spills.is_some_and(|spills| spills >= 0.9 * home.defined.frequency)
    }

    /// The slot of `vreg`, if it is ever in memory. A vector takes this slot and the three before it.
    #[inline]
    pub fn slot(&self, vreg: Vreg) -> Option<u32> {
        self.homes[self.homes[vreg].leader].slot
    }

    /// Packs the homes into slots by the ranges of positions over which they are live.
    pub(super) fn assign_slots(&mut self, function: &Function, liveness: &Liveness) {
        let mut members: Vec<(Vreg, Position, Position)> = Vec::new();
        for (vreg, home) in self.homes.keys().zip(self.homes.values()).filter(|(_, home)| home.spills.is_some()) {
            members.push((home.leader, home.defined.at, liveness.end[vreg]));
        }
        members.sort_unstable();
        let hull = |group: &[(Vreg, Position, Position)]| {
            (group[0].1, group.iter().map(|member| member.2).max().unwrap_or_default(), group[0].0)
        };
        let mut ranges: Vec<_> = members.chunk_by(|a, b| a.0 == b.0).map(hull).collect();
        ranges.sort_unstable();

        let mut busy: BinaryHeap<Reverse<(Position, u32)>> = BinaryHeap::new();
        for (start, end, leader) in ranges {
            if function.vregs[leader].ty == Type::Vector {
                self.slot_count += SLOTS_PER_VECTOR;
                self.homes[leader].slot = Some(self.slot_count - 1);
                continue;
            }
            let slot = match busy.peek() {
                Some(&Reverse((free_after, slot))) if free_after < start => {
                    busy.pop();
                    slot
                }
                _ => {
                    self.slot_count += 1;
                    self.slot_count - 1
                }
            };
            busy.push(Reverse((end, slot)));
            self.homes[leader].slot = Some(slot);
        }
    }
}
