//! Paths that go ahead on their own, instead of joining others only to part from them again.
//!
//! Where paths meet, the rest of the stretch may just move values about and then branch, jump or return to an inlined
//! call. That takes no code, so it is read once for each path, and only the paths on which the branch is still open
//! are joined. So a result such as `null`, -1 or `false` leads straight to the code for it.

use cortado_classfile::{Bci, Instruction, Opcode, OpcodeFlags};
use smallvec::SmallVec;

use super::Builder;
use super::bytecodes::condition_of;
use super::paths::{Edge, Edges, Outcome, Outcomes};
use crate::ir::{ClassId, Op, Value};
use crate::simplify::Test;
use crate::vm::class_id;

/// The most instructions that are read for each path.
const LONGEST_RUN: usize = 10;
/// The most bytes of bytecode that are read twice to keep a result apart, and how often that may nest.
const LONGEST_SPLIT: u32 = 24;
const DEEPEST_SPLIT: usize = 2;

/// Whether the instruction makes no code, at least if enough is known of its operands.
fn may_be_free(instruction: &Instruction<'_>) -> bool {
    use Opcode::*;
    let opcode = instruction.opcode;
    let moves = opcode != Iinc && opcode != Ret && opcode.is(OpcodeFlags::LOADS | OpcodeFlags::STORES);
    moves
        || opcode.shuffle().is_some()
        || (Nop as u8..=Sipush as u8).contains(&(opcode as u8))
        || matches!(opcode, Getstatic | Checkcast | Instanceof)
}

impl Builder<'_> {
    /// Whether some paths might get from `start` to the end of the current stretch without any code.
    pub(super) fn is_threadable(&self, start: Bci) -> bool {
        let (mut bci, end) = (start, self.scope.flow.stretches[self.scope.stretch].end);
        for _ in 0..LONGEST_RUN {
            if bci == end {
                return true;
            }
            let instruction = self.scope.code.instruction_at(bci);
            match instruction.opcode {
                _ if may_be_free(&instruction) => bci = instruction.next(),
                opcode if opcode.is(OpcodeFlags::RETURNS) => return !self.callers.is_empty(),
                opcode => {
                    return opcode == Opcode::Goto
                        || opcode.is(OpcodeFlags::SWITCHES)
                        || condition_of(opcode).is_some();
                }
            }
        }
        false
    }

    /// Sends those of `edges` ahead that need no code from `start` on, and keeps the others.
    pub(super) fn thread(&mut self, edges: &mut Edges, start: Bci) {
        let mut decided = SmallVec::<[(Edge, usize); 4]>::new();
        let mut branch = None;
        edges.retain(|edge| {
            self.s.resume(edge.block);
            self.scope.frame = edge.frame.clone();
            if self.run_ahead(start)
                && let Some((cond, a, b)) = self.pop_test()
            {
                match self.s.test(cond, a, b) {
                    Test::Known(holds) => {
                        branch = Some(self.scope.instruction);
                        let frame = std::mem::take(&mut self.scope.frame);
                        decided.extend(self.s.leave().map(|block| (Edge { block, frame }, usize::from(!holds))));
                    }
                    // The boolean need not be made.
                    Test::Open(_, tested, _) if tested != a && matches!(self.s.graph[a].op, Op::Select(_)) => {
                        self.branch(cond, a, b);
                    }
                    Test::Open(..) => {}
                }
            }
            self.s.leave().inspect(|&block| debug_assert_eq!(block, edge.block)).is_some()
        });
        let Some(branch) = branch else { return };
        self.begin_instruction(branch);
        self.reweigh(&decided, edges);
        let (targets, unseen) = (self.sides(), self.unseen_side());
        for (Edge { block, frame }, side) in decided {
            self.s.resume(block);
            self.scope.frame = frame;
            self.scope.threaded[side] += self.frequency();
            if unseen == Some(side) { self.leave_for(targets[side]) } else { self.go_to(targets[side]) }
        }
    }

    /// Some results are worth reading the rest of the stretch for apart, if that is short. A new object beside a
    /// constant one, as for an `Optional`, then need not be allocated. And with one of two constants, such as boxed
    /// booleans, the code that looks into it folds away.
    pub(super) fn split_off_telling(&mut self, outcomes: &mut Outcomes) {
        let graph = &*self.s.graph;
        let op = |outcome: &Outcome| graph.nodes.get(outcome.value).map(|node| node.op);
        let telling = match &outcomes[..] {
            _ if !outcomes.iter().any(|it| matches!(op(it), Some(Op::Object(_)))) => return,
            [first, second] if matches!([op(first), op(second)], [Some(Op::Object(a)), Some(Op::Object(b))] if a != b) => {
                op(first)
            }
            _ => Some(Op::New),
        };
        let (apart, others): (Outcomes, Outcomes) = outcomes.iter().copied().partition(|it| op(it) == telling);
        let frequency = apart.iter().map(|it| graph[it.block].frequency).sum();
        let instruction = self.scope.instruction;
        if !(self.splits < DEEPEST_SPLIT && self.may_grow_for(frequency) && self.soon_looks_inside(instruction.next()))
        {
            return;
        }
        let (frame, threaded) = (self.scope.frame.clone(), self.scope.threaded);
        let value = self.join(&apart);
        self.push(value);
        self.splits += 1;
        self.read_stretch(instruction.next());
        self.splits -= 1;
        (self.scope.instruction, self.scope.frame, self.scope.threaded) = (instruction, frame, threaded);
        *outcomes = others;
    }

    /// Whether the stretch is short from `start` on, and may read a field of the result before that.
    fn soon_looks_inside(&self, start: Bci) -> bool {
        use Opcode::*;
        let (code, end) = (self.scope.code, self.scope.flow.stretches[self.scope.stretch].end);
        let next = |&bci: &Bci| Some(code.instruction_at(bci).next()).filter(|&next| next < end);
        let mut rest = std::iter::successors(Some(start), next).map(|bci| code.instruction_at(bci).opcode);
        (1..=LONGEST_SPLIT).contains(&(end.0 - start.0))
            && rest.any(|opcode| matches!(opcode, Getfield | Invokevirtual | Invokeinterface | Invokestatic))
    }

    /// Reads on from `start` while that makes no code. Tells whether the path is left at a conditional branch.
    fn run_ahead(&mut self, start: Bci) -> bool {
        let (mut bci, end) = (start, self.scope.flow.stretches[self.scope.stretch].end);
        while bci < end && self.is_live() {
            self.begin_instruction(self.scope.code.instruction_at(bci));
            let (opcode, frame) = (self.scope.instruction.opcode, &self.scope.frame);
            let top = frame.top.checked_sub(1).map_or(Value::NONE, |top| frame.slots[top]);
            let is_free = match opcode {
                _ if condition_of(opcode).is_some() => return true,
                _ if opcode.is(OpcodeFlags::RETURNS) => frame.locks.is_empty(),
                _ if opcode.is(OpcodeFlags::SWITCHES) => self.s.range(top).as_point().is_some(),
                Opcode::Getstatic => self.reads_constant(),
                Opcode::Checkcast => self.s.is_null(top) || self.known_instance(top) == Some(true),
                Opcode::Instanceof => {
                    self.s.is_null(top) || self.s.stamp(top).non_null && self.known_instance(top).is_some()
                }
                _ => true,
            };
            if !is_free {
                return false;
            }
            self.translate();
            bci = self.scope.instruction.next();
        }
        if self.is_live() {
            self.go_to(end);
        }
        false
    }

    /// The result of the current type test, if it is certain.
    fn known_instance(&self, object: Value) -> Option<bool> {
        let class: ClassId = class_id(self.scope.method.pool().resolved_class(self.scope.instruction.cp_index())?);
        self.s.instance_known(self.s.stamp(object), class)
    }

    /// The paths often come from an inlined method, whose profile is that of all its callers. The branch knows better.
    fn reweigh(&mut self, decided: &[(Edge, usize)], open: &[Edge]) {
        let sum = |side: Option<usize>| {
            let edges = decided.iter().map(|(edge, side)| (edge, Some(*side))).chain(open.iter().map(|it| (it, None)));
            edges.filter(|it| it.1 == side).map(|(edge, _)| self.s.graph[edge.block].frequency).sum::<f32>()
        };
        let (sides, rest) = ([sum(Some(0)), sum(Some(1))], sum(None));
        let total = sides[0] + sides[1] + rest;
        let is_only_side = open.is_empty() && sides.contains(&0.0);
        if !self.is_mature() || is_only_side || self.scope.threaded != [0.0; 2] {
            return;
        }
        let due = self.divide(total);
        let given = [0, 1].map(|side| if open.is_empty() { due[side] } else { due[side].min(sides[side]) });
        let mut scale = |edge: &Edge, new: f32, old: f32| {
            self.s.graph[edge.block].frequency *= if new > 0.0 && old > 0.0 { new / old } else { 1.0 };
        };
        decided.iter().for_each(|(edge, side)| scale(edge, given[*side], sides[*side]));
        open.iter().for_each(|edge| scale(edge, total - given[0] - given[1], rest));
    }
}
