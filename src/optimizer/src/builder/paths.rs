//! Forking and joining paths.

use cortado_classfile::Bci;
use smallvec::{SmallVec, smallvec};

use super::Builder;
use super::flow::{Local, Stretch};
use super::frame::Frame;
use crate::ir::{Args, Block, Cond, Id, Op, Type, Value};
use crate::simplify::{Test, Writes};

/// The probability of a path that is compiled but not expected.
pub(super) const RARELY: f32 = 1e-4;
/// How often a loop without a profile is taken to repeat, and the most that one with a profile is.
const DEFAULT_TRIPS: f32 = 10.0;
const MOST_TRIPS: f32 = 1e5;
const HIGHEST_FREQUENCY: f32 = 1e15;

/// An open block, and the frame at its end.
#[derive(Clone)]
pub(super) struct Edge {
    pub block: Block,
    pub frame: Frame,
}

/// An open block, and the result of the current instruction on that path: [`Value::NONE`] if it has none.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub block: Block,
    pub value: Value,
}

pub(super) type Edges = SmallVec<[Edge; 1]>;
pub(super) type Outcomes = SmallVec<[Outcome; 2]>;

pub(super) struct LoopHeader {
    stretch: usize,
    block: Block,
    /// The slots of the frame that its parameters stand for.
    slots: Vec<usize>,
    locks: SmallVec<[Value; 2]>,
}

impl Builder<'_> {
    /// Leaves the current path, if there is one, as an outcome.
    pub(super) fn outcome(&mut self, value: Value) -> Outcomes {
        self.s.leave().map(|block| Outcome { block, value }).into_iter().collect()
    }

    /// Goes on with an open block, if there is one, and tells whether there is.
    pub(super) fn resume(&mut self, block: Option<Block>) -> bool {
        block.inspect(|&block| self.s.resume(block)).is_some()
    }

    /// Ends the current block with a branch. Gives the open blocks for true and false, where that can be.
    pub(super) fn fork(&mut self, cond: Cond, a: Value, b: Value, probability: f32) -> [Option<Block>; 2] {
        match self.s.test(cond, a, b) {
            Test::Known(true) => [self.s.leave(), None],
            Test::Known(false) => [None, self.s.leave()],
            Test::Open(..) if !self.is_live() => [None, None],
            Test::Open(cond, a, b) => {
                let sides = self.fan_out(Op::Branch(cond), &[a, b], &[probability, 1.0 - probability]);
                [Some(sides[0]), Some(sides[1])]
            }
        }
    }

    /// Ends the current block with a terminator, and gives its successors, open.
    pub(super) fn fan_out(&mut self, op: Op, args: &[Value], probabilities: &[f32]) -> SmallVec<[Block; 2]> {
        let frequency = self.frequency();
        let block = |probability: &f32| self.s.graph.add_block(frequency * probability.max(RARELY));
        let succs: SmallVec<_> = probabilities.iter().map(block).collect();
        self.s.end(op, args, &succs);
        succs.iter().for_each(|&succ| self.s.enter(succ, None));
        self.s.leave();
        succs
    }

    /// Makes the block that `preds` jump to. `args` gives the arguments of the nth.
    fn join_blocks(&mut self, preds: impl Iterator<Item = Block> + Clone, args: impl Fn(usize) -> Args) -> Block {
        let frequency = preds.clone().map(|pred| self.s.graph[pred].frequency).sum();
        let block = self.s.graph.add_block(frequency);
        for value in args(0) {
            self.s.graph.add_param(block, self.s.graph[value].ty);
        }
        preds.enumerate().for_each(|(nth, pred)| self.s.graph.terminate(pred, Op::Jump, &args(nth), &[block]));
        self.s.enter(block, None);
        block
    }

    /// Goes on with all `outcomes` as one path, and gives their result.
    pub(super) fn join(&mut self, outcomes: &[Outcome]) -> Value {
        let (first, rest) = match outcomes {
            [] => return Value::NONE,
            [only] => {
                self.s.resume(only.block);
                return only.value;
            }
            [first, rest @ ..] => (first, rest),
        };
        let differs = rest.iter().any(|other| other.value != first.value);
        let args = |nth: usize| if differs { smallvec![outcomes[nth].value] } else { Args::new() };
        let block = self.join_blocks(outcomes.iter().map(|outcome| outcome.block), args);
        if differs { self.s.graph[block].params[0] } else { first.value }
    }

    /// Finishes an instruction that has several outcomes.
    pub(super) fn finish_with(&mut self, mut outcomes: Outcomes) {
        if outcomes.len() > 1 && self.is_threadable(self.scope.instruction.next()) {
            let (instruction, frame) = (self.scope.instruction, self.scope.frame.clone());
            let edge = |outcome: &Outcome| {
                self.scope.frame = frame.clone();
                self.push(outcome.value);
                Edge { block: outcome.block, frame: std::mem::take(&mut self.scope.frame) }
            };
            let mut edges = outcomes.iter().map(edge).collect();
            self.thread(&mut edges, instruction.next());
            outcomes.retain(|outcome| edges.iter().any(|edge| edge.block == outcome.block));
            (self.scope.instruction, self.scope.frame) = (instruction, frame);
        }
        self.split_off_telling(&mut outcomes);
        let value = self.join(&outcomes);
        self.push(value);
    }

    /// Leaves the current path to be continued at `target`.
    pub(super) fn go_to(&mut self, target: Bci) {
        self.arrive(self.scope.flow.stretches[self.scope.stretch].successor(target));
    }

    pub(super) fn arrive(&mut self, stretch: usize) {
        if let Some(block) = self.s.leave() {
            self.scope.arrivals[stretch].push(Edge { block, frame: self.scope.frame.clone() });
        }
    }

    /// Joins the paths that have arrived at a stretch, and tells whether there are any.
    pub(super) fn start_stretch(&mut self, stretch: usize) -> bool {
        (self.scope.stretch, self.scope.threaded) = (stretch, [0.0; 2]);
        let Stretch { start, heads, .. } = self.scope.flow.stretches[stretch];
        if self.scope.arrivals[stretch].len() > 1 && heads.is_none() && self.is_threadable(start) {
            let mut edges = std::mem::take(&mut self.scope.arrivals[stretch]);
            self.thread(&mut edges, start);
            self.scope.arrivals[stretch] = edges;
        }
        if !self.join_arrivals(stretch) {
            return false;
        }
        if let Some(id) = heads {
            self.open_loop(id as usize);
        }
        true
    }

    /// The slots that are live at the start of a stretch.
    fn live_slots(&self, stretch: usize) -> impl Iterator<Item = usize> {
        let Frame { slots, top, .. } = &self.scope.frame;
        let live = self.scope.flow.liveness.at(self.scope.flow.stretches[stretch].start);
        live.iter().chain(self.scope.local_count..*top).filter(|&slot| slots[slot].is_some())
    }

    fn join_arrivals(&mut self, stretch: usize) -> bool {
        let mut edges = std::mem::take(&mut self.scope.arrivals[stretch]);
        if edges.len() <= 1 {
            let Some(Edge { block, frame }) = edges.pop() else { return false };
            self.scope.frame = frame;
            self.s.resume(block);
            return true;
        }
        self.scope.frame = edges[0].frame.clone();
        if edges.iter().any(|edge| edge.frame.locks != self.scope.frame.locks) {
            self.refuse("paths with different locks meet");
            return false;
        }
        let varies = |&slot: &usize| edges.iter().any(|edge| edge.frame.slots[slot] != edges[0].frame.slots[slot]);
        let slots: SmallVec<[usize; 8]> = self.live_slots(stretch).filter(varies).collect();
        let args = |nth: usize| slots.iter().map(|&slot| edges[nth].frame.slots[slot]).collect();
        let block = self.join_blocks(edges.iter().map(|edge| edge.block), args);
        slots.iter().zip(&self.s.graph[block].params).for_each(|(&slot, &param)| self.scope.frame.slots[slot] = param);
        true
    }

    /// How often the loop's header runs each time the loop is entered.
    fn trips(&self, id: usize) -> f32 {
        let Some(profile) = self.scope.profile else { return DEFAULT_TRIPS };
        let (mut turns, mut exits) = (0.0f32, 0.0);
        for test in &self.scope.flow.loops[id].tests {
            let counts = profile.branch(test.bci);
            let counts = [counts.taken as f32, counts.not_taken as f32];
            exits += counts.iter().zip(test.leaves).filter(|&(_, leaves)| leaves).map(|(count, _)| count).sum::<f32>();
            if !test.is_in_inner_loop {
                turns = turns.max(counts[0] + counts[1]);
            }
        }
        if turns == 0.0 { DEFAULT_TRIPS } else { (turns / exits.max(1.0)).clamp(1.0, MOST_TRIPS) }
    }

    fn open_loop(&mut self, id: usize) {
        let (stretch, assigned) = (self.scope.stretch, &self.scope.flow.loops[id].assigned);
        let varies = |&slot: &usize| slot >= self.scope.local_count || assigned.contains(Local::new(slot));
        let slots: Vec<usize> = self.live_slots(stretch).filter(varies).collect();
        let block = self.s.graph.add_block((self.frequency() * self.trips(id)).min(HIGHEST_FREQUENCY));
        let args: Args = slots.iter().map(|&slot| self.scope.frame.slots[slot]).collect();
        for (&slot, &arg) in slots.iter().zip(&args) {
            self.scope.frame.slots[slot] = self.s.graph.add_param(block, self.ty(arg));
        }
        self.s.jump(block, &args);
        self.s.enter(block, Some(&Writes::everything()));
        let state = self.state_at(self.scope.flow.stretches[stretch].start);
        self.s.emit(Op::Poll, Type::Void, &[], Some(state));
        self.scope.headers.push(LoopHeader { stretch, block, slots, locks: self.scope.frame.locks.clone() });
    }

    /// Gives each loop one back edge, from all the paths that have come back to it.
    pub(super) fn close_loops(&mut self) {
        for header in std::mem::take(&mut self.scope.headers) {
            if !self.join_arrivals(header.stretch) {
                // It never repeats, and needs no poll.
                self.s.graph[header.block].insts.remove(0);
            } else if self.scope.frame.locks == header.locks {
                let args: Args = header.slots.iter().map(|&slot| self.scope.frame.slots[slot]).collect();
                self.s.jump(header.block, &args);
            } else {
                self.refuse("a loop changes its locks");
            }
        }
        if self.scope.arrivals.iter().any(|edges| !edges.is_empty()) {
            self.refuse("a loop is entered in two places");
        }
    }
}
