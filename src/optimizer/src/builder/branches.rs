//! Conditional branches. A side that the profile has never seen becomes a guard.
//!
//! Its state goes on at that side's target and is counted there. So it holds neither the tested value, which would
//! have to be computed for it alone, nor anything that only the usual side needs.

use cortado_classfile::Bci;

use super::Builder;
use crate::ir::{Cond, Reason, Value};
use crate::simplify::Test;

/// A branch that has run fewer times than this says too little about the side that it has not taken.
pub(super) const MATURE_COUNT: u32 = 24;
/// Paths that have gone ahead are taken to leave at least this share of a side to the others.
const LEAST_LEFT: f32 = 0.05;

impl Builder<'_> {
    /// The targets of the current branch: if it is taken, and if not.
    pub(super) fn sides(&self) -> [Bci; 2] {
        [self.scope.instruction.target(), self.scope.instruction.next()]
    }

    fn counts(&self) -> [u32; 2] {
        let counts = self.scope.profile.map(|profile| profile.branch(self.bci())).unwrap_or_default();
        [counts.taken, counts.not_taken]
    }

    pub(super) fn is_mature(&self) -> bool {
        self.counts().iter().any(|&count| count >= MATURE_COUNT) && !self.request.is_cautious
    }

    /// The side that the branch is taken never to go to.
    pub(super) fn unseen_side(&self) -> Option<usize> {
        let has_trapped = |side: usize| self.scope.data.traps.count(self.sides()[side], Reason::Unreached as u8) > 0;
        let counts = self.counts();
        (0..2).find(|&side| counts[side] == 0 && self.is_mature() && !has_trapped(side))
    }

    /// How the profile divides a frequency between the sides.
    pub(super) fn divide(&self, frequency: f32) -> [f32; 2] {
        let weights = self.counts().map(|count| count as f32 + 0.5);
        weights.map(|weight| frequency * weight / (weights[0] + weights[1]))
    }

    pub(super) fn branch(&mut self, cond: Cond, a: Value, b: Value) {
        let (targets, unseen) = (self.sides(), self.unseen_side());
        match (self.s.test(cond, a, b), unseen) {
            (Test::Known(holds), _) => self.go_to(targets[usize::from(!holds)]),
            (Test::Open(cond, a, b), Some(side)) if !self.ends_loop(targets, side) => {
                let cond = if side == 0 { cond.negate(self.ty(a)) } else { cond };
                let state = self.state_at(targets[side]);
                self.s.guard(cond, a, b, Reason::Unreached, state);
                self.go_to(targets[1 - side]);
            }
            (Test::Open(cond, a, b), _) => {
                let (own, threaded) = (self.frequency(), self.scope.threaded);
                let all = self.divide(own + threaded[0] + threaded[1]);
                let weights = [0, 1].map(|side| (all[side] - threaded[side]).max(all[side] * LEAST_LEFT));
                let sides = self.fork(cond, a, b, weights[0] / (weights[0] + weights[1]).max(f32::MIN_POSITIVE));
                for (side, block) in sides.into_iter().enumerate() {
                    self.resume(block);
                    if unseen == Some(side) { self.leave_for(targets[side]) } else { self.go_to(targets[side]) }
                }
            }
        }
    }

    pub(super) fn leave_for(&mut self, target: Bci) {
        let state = self.state_at(target);
        self.s.deopt(Reason::Unreached, state);
    }

    /// Whether this is the test of a `for` or `do` loop and `side` is its end. Loop passes need that as a branch.
    fn ends_loop(&self, targets: [Bci; 2], side: usize) -> bool {
        let (flow, bci) = (&self.scope.flow, self.bci());
        let here = &flow.stretches[self.scope.stretch];
        let loops = [here.heads, flow.stretches[here.successor(targets[1 - side])].heads];
        let mut tests = loops.into_iter().flatten().flat_map(|id| &flow.loops[id as usize].tests);
        tests.any(|test| test.bci == bci && test.leaves[side])
    }
}
