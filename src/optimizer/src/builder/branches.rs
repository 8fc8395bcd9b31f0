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

impl Builder<'_> {
    /// `is_one_of_several` says that the instruction is read on other paths too, so that its profile covers more.
    pub(super) fn branch(&mut self, cond: Cond, a: Value, b: Value, is_one_of_several: bool) {
        let instruction = self.scope.instruction;
        let targets = [instruction.target(), instruction.next()];
        let counts = self.scope.profile.map(|profile| profile.branch(instruction.bci)).unwrap_or_default();
        let counts = [counts.taken, counts.not_taken];
        let is_mature = counts[0].max(counts[1]) >= MATURE_COUNT && !self.request.is_cautious;
        let has_trapped = |side: usize| self.scope.data.traps.count(targets[side], Reason::Unreached as u8) > 0;
        let unseen = (0..2).find(|&side| is_mature && counts[side] == 0 && !has_trapped(side));
        match (self.s.test(cond, a, b), unseen) {
            (Test::Known(holds), _) if is_one_of_several && unseen == Some(usize::from(!holds)) => {
                self.leave_for(targets[usize::from(!holds)]);
            }
            (Test::Known(holds), _) => self.go_to(targets[usize::from(!holds)]),
            (Test::Open(cond, a, b), Some(side)) if !self.ends_loop(targets, side) => {
                let cond = if side == 0 { cond.negate(self.ty(a)) } else { cond };
                let state = self.state_at(targets[side]);
                self.s.guard(cond, a, b, Reason::Unreached, state);
                self.go_to(targets[1 - side]);
            }
            (Test::Open(cond, a, b), _) => {
                let weights = counts.map(|count| count as f32 + 0.5);
                let sides = self.fork(cond, a, b, weights[0] / (weights[0] + weights[1]));
                for (side, block) in sides.into_iter().enumerate() {
                    self.resume(block);
                    if unseen == Some(side) { self.leave_for(targets[side]) } else { self.go_to(targets[side]) }
                }
            }
        }
    }

    fn leave_for(&mut self, target: Bci) {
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
