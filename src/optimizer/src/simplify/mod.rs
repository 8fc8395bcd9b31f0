//! The one way in which instructions enter a graph: folded, numbered and checked against what is known.
//!
//! The graph builder emits through a [`Simplifier`], so that most redundant work is never built and inlining sees
//! constants and exact classes. The simplifying pass sends a finished graph through it once more.
//!
//! A block is entered after all its forward predecessors have ended. It may be left open and resumed later. When an
//! instruction is found always to deoptimize, the block ends there, and all is dropped until the next block.

mod arithmetic;
mod compare;
mod divide;
mod facts;
mod memory;
mod objects;
mod ranges;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

pub use compare::Test;
use facts::Facts;
use memory::Memory;
pub use memory::Writes;

use crate::ir::{
    Access, Args, Binary, Block, Cond, Fence, Graph, ObjectStamp, Op, Range, Reason, State, Table, Type, Unary, Value,
};
use crate::world::World;

/// A pure operation and its operands, padded with [`Value::NONE`].
type Expression = (Op, Type, [Value; 4]);

fn expression(op: Op, ty: Type, args: &[Value]) -> Expression {
    (op, ty, std::array::from_fn(|position| args.get(position).copied().unwrap_or(Value::NONE)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Early,
    /// After the loop passes: also chooses forms that are cheaper to run but harder to analyse.
    Late,
}

pub struct Simplifier<'a> {
    pub graph: &'a mut Graph,
    pub world: &'a dyn World,
    stage: Stage,
    block: Option<Block>,
    facts: Facts,
    numbering: FxHashMap<Expression, Value>,
    memory: Memory,
    /// What was known of memory when each block was last left.
    memory_at_end: Table<Block, Memory>,
}

impl<'a> Simplifier<'a> {
    pub fn new(graph: &'a mut Graph, world: &'a dyn World, stage: Stage) -> Self {
        let numbering = FxHashMap::with_capacity_and_hasher(graph.nodes.len() / 2 + 64, Default::default());
        let (facts, memory, memory_at_end) = Default::default();
        Simplifier { graph, world, stage, block: None, facts, numbering, memory, memory_at_end }
    }

    /// The block that instructions go to, or `None` in code that cannot run.
    #[inline]
    pub fn block(&self) -> Option<Block> {
        self.block
    }

    /// Whether `block` has been entered.
    pub fn has_entered(&self, block: Block) -> bool {
        self.facts.dominators.contains(block)
    }

    /// Stops emitting into the current block, if there is one, and gives it.
    pub fn leave(&mut self) -> Option<Block> {
        let block = self.block.take()?;
        *self.memory_at_end.grow_to(block, Memory::default()) = std::mem::take(&mut self.memory);
        Some(block)
    }

    /// Goes on with a block that was left open.
    pub fn resume(&mut self, block: Block) {
        self.leave();
        self.facts.move_to(block);
        self.memory = std::mem::take(&mut self.memory_at_end[block]);
        self.block = Some(block);
    }

    /// Starts a block. For a loop header, `loop_writes` is all that the loop may change.
    pub fn enter(&mut self, block: Block, loop_writes: Option<&Writes>) {
        self.leave();
        let mut preds = smallvec::SmallVec::<[Block; 4]>::from_slice(&self.graph[block].preds);
        preds.retain(|pred| self.facts.dominators.contains(*pred));
        if loop_writes.is_none() && !preds.is_empty() && !self.graph[block].params.is_empty() {
            self.join_params(block, &preds);
        }
        self.facts.dominators.add(self.graph, block);
        self.facts.move_to(block);
        self.block = Some(block);
        self.memory = Memory::common(preds.iter().map(|&pred| &self.memory_at_end[pred]));
        if let Some(writes) = loop_writes {
            self.memory.forget(writes);
        }
        if let [pred] = preds[..] {
            let exit = &self.graph[self.graph.terminator(pred)];
            if let (Op::Branch(cond), &[a, b]) = (exit.op, &exit.args[..]) {
                let taken = self.graph[pred].succs[0] == block;
                self.assume(if taken { cond } else { cond.negate(self.graph[a].ty) }, a, b);
            }
        }
    }

    /// Gives each parameter what is known of its arguments at the ends of all `preds`.
    fn join_params(&mut self, block: Block, preds: &[Block]) {
        let mut joined = vec![(None, None); self.graph[block].params.len()];
        for &pred in preds {
            self.facts.move_to(pred);
            for (position, (range, stamp)) in joined.iter_mut().enumerate() {
                let arg = self.graph.jump_arg(pred, position);
                match self.graph[arg].ty {
                    Type::Ref => *stamp = Some(self.join_with(*stamp, arg)),
                    Type::I32 | Type::I64 => {
                        *range = Some(range.map_or(self.range(arg), |it: Range| it.union(self.range(arg))));
                    }
                    _ => {}
                }
            }
        }
        for (position, (range, stamp)) in joined.into_iter().enumerate() {
            let param = self.graph[block].params[position];
            if let Some(range) = range {
                self.facts.define_range(param, range);
            }
            if let Some(Some(stamp)) = stamp {
                let nullable = preds.iter().any(|&pred| self.is_null(self.graph.jump_arg(pred, position)));
                let stamp = ObjectStamp { non_null: stamp.non_null && !nullable, ..stamp };
                self.graph[param].stamp = self.meet(self.graph[param].stamp, stamp);
            }
        }
    }

    /// Ends the current block with a jump.
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.end(Op::Jump, args, &[target]);
    }

    /// Ends the current block with a terminator that has no state.
    pub fn end(&mut self, op: Op, args: &[Value], succs: &[Block]) {
        if let Some(block) = self.leave() {
            self.graph.terminate(block, op, args, succs);
        }
    }

    pub fn deopt(&mut self, reason: Reason, state: State) {
        if let Some(block) = self.leave() {
            self.graph.append(block, Op::Deopt(reason), Type::Void, &[], Some(state));
        }
    }

    /// Emits an instruction, or finds the value that it would have.
    #[inline]
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value], state: Option<State>) -> Value {
        self.place(op, ty, args, state, None)
    }

    /// Emits an instruction that gives a reference of which `stamp` is known.
    pub fn emit_object(&mut self, op: Op, args: &[Value], state: Option<State>, stamp: ObjectStamp) -> Value {
        let known_nodes = self.graph.nodes.len();
        let value = self.emit(op, Type::Ref, args, state);
        if crate::ir::Id::index(value) >= known_nodes && self.graph[value].op == op {
            self.graph[value].stamp = self.meet(self.graph[value].stamp, stamp);
        } else {
            self.assume_object(value, stamp);
        }
        value
    }

    /// Emits an instruction of an earlier graph again. Its node is kept if no better one is found.
    pub fn reemit(&mut self, inst: Value) {
        self.graph.resolve_args(inst);
        let node = &self.graph[inst];
        let (op, ty, args, state) = (node.op, node.ty, Args::from_slice(&node.args), node.state);
        let value = self.place(op, ty, &args, state, Some(inst));
        if value != inst && ty != Type::Void {
            let stamp = self.graph[inst].stamp;
            self.graph.replace(inst, value);
            if ty == Type::Ref {
                self.assume_object(value, stamp);
            }
        }
    }

    pub fn unary(&mut self, op: Unary, ty: Type, a: Value) -> Value {
        self.emit(Op::Unary(op), ty, &[a], None)
    }

    /// An operation whose result has the type of `a`.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.graph[a].ty, &[a, b], None)
    }

    /// The same with a constant right operand.
    pub fn binary_const(&mut self, op: Binary, a: Value, bits: i64) -> Value {
        let b = self.graph.constant(if op.takes_count() { Type::I32 } else { self.graph[a].ty }, bits);
        self.binary(op, a, b)
    }

    pub fn convert(&mut self, ty: Type, a: Value) -> Value {
        self.unary(Unary::Convert, ty, a)
    }

    pub fn select(&mut self, cond: Cond, a: Value, b: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select(cond), self.graph[if_true].ty, &[a, b, if_true, if_false], None)
    }

    /// 1 if the condition holds, else 0.
    pub fn boolean(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let (one, zero) = (self.graph.int(1), self.graph.int(0));
        self.select(cond, a, b, one, zero)
    }

    pub fn load(&mut self, access: Access, address: &[Value]) -> Value {
        self.emit(Op::Load(access), access.ty.value_type(), address, None)
    }

    /// Gives [`Value::NONE`], as the result of a method that is just this fence.
    pub fn fence(&mut self, fence: Fence) -> Value {
        self.emit(Op::Fence(fence), Type::Void, &[], None);
        Value::NONE
    }

    pub fn guard(&mut self, cond: Cond, a: Value, b: Value, reason: Reason, state: State) {
        self.emit(Op::Guard(cond, reason), Type::Void, &[a, b], Some(state));
    }

    fn place(&mut self, op: Op, ty: Type, args: &[Value], state: Option<State>, node: Option<Value>) -> Value {
        let Some(block) = self.block else {
            return if ty == Type::Void { Value::NONE } else { self.graph.constant(ty, 0) };
        };
        if let Some(value) = self.fold(op, ty, args) {
            return value;
        }
        let mut canonical = [Value::NONE; 4];
        let (op, args) = match (op, args) {
            (Op::Guard(cond, reason), &[a, b]) => match self.test(cond, a, b) {
                Test::Known(holds) => return self.settled_guard(holds, reason, state),
                Test::Open(cond, a, b) => {
                    self.assume(cond, a, b);
                    canonical[..2].copy_from_slice(&[a, b]);
                    (Op::Guard(cond, reason), &canonical[..2])
                }
            },
            (Op::NullCheck, &[object]) if self.is_null(object) || self.stamp(object).non_null => {
                return self.settled_guard(!self.is_null(object), Reason::NullCheck, state);
            }
            (Op::Load(access), &[base, index]) | (Op::Store(access), &[base, index, _])
                if self.stage == Stage::Late
                    && let Some((access, index)) = self.fold_index(access, index) =>
            {
                canonical[..3].copy_from_slice(&[base, index, args[args.len() - 1]]);
                (if args.len() == 2 { Op::Load(access) } else { Op::Store(access) }, &canonical[..args.len()])
            }
            other => other,
        };
        let is_numbered = op.is_pure() && args.len() <= 4;
        if is_numbered && let Some(value) = self.numbered(op, ty, args) {
            return value;
        }
        let value = match node {
            Some(value) => {
                let node = &mut self.graph[value];
                (node.op, node.block) = (op, block);
                node.args.copy_from_slice(args);
                self.graph[block].insts.push(value);
                value
            }
            None => self.graph.append(block, op, ty, args, state),
        };
        if is_numbered {
            self.numbering.insert(expression(op, ty, args), value);
        }
        self.learn_from(value, op, args);
        value
    }

    /// An equal pure instruction that dominates this point.
    fn numbered(&self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let known = self.numbering.get(&expression(op, ty, args)).copied();
        known.filter(|&value| self.facts.is_in_scope(self.graph[value].block))
    }

    /// A value that exists or is simpler, and equals the operation's.
    #[inline]
    fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Unary(op), &[a]) => self.fold_unary(op, ty, a),
            (Op::Binary(op), &[a, b]) => self.fold_binary(op, ty, a, b),
            (Op::Select(cond), &[a, b, if_true, if_false]) => self.fold_select(cond, a, b, if_true, if_false),
            (Op::ClassOf, &[object]) => self.fold_class_of(object),
            (Op::MirrorOf, &[class]) => self.fold_mirror_of(class),
            (Op::ClassOfMirror, &[mirror]) => self.fold_class_of_mirror(mirror),
            (Op::ArrayLength, &[array]) => self.fold_length(array),
            (Op::IsSubclass, &[class, of]) => self.fold_subclass(class, of),
            (Op::Load(access), address) => self.fold_load(access, address),
            _ => None,
        }
    }

    fn settled_guard(&mut self, holds: bool, reason: Reason, state: Option<State>) -> Value {
        if !holds {
            self.deopt(reason, state.expect("a guard has a state"));
        }
        Value::NONE
    }

    /// Records what a placed instruction tells about its value, its operands and memory.
    fn learn_from(&mut self, value: Value, op: Op, args: &[Value]) {
        match self.graph[value].ty {
            ty @ (Type::I32 | Type::I64) => {
                let range = self.range_of(op, ty, args);
                self.facts.define_range(value, range);
            }
            Type::Ref => self.graph[value].stamp = self.meet(self.graph[value].stamp, self.stamp_of(op, args)),
            _ if op == Op::NullCheck => self.assume_object(args[0], ObjectStamp::NON_NULL),
            _ => {}
        }
        self.track_memory(value, op, args);
    }

    /// The operands of `value`, if it is the binary operation `op`.
    fn as_binary(&self, value: Value, op: Binary) -> Option<(Value, Value)> {
        let node = &self.graph[value];
        (node.op == Op::Binary(op)).then(|| (node.args[0], node.args[1]))
    }

    /// The same, if the right operand is a constant.
    fn as_binary_const(&self, value: Value, op: Binary) -> Option<(Value, i64)> {
        let (a, b) = self.as_binary(value, op)?;
        Some((a, self.graph.as_constant(b)?))
    }

    /// The operand of `value`, if it is the operation `op`.
    fn operand_of(&self, value: Value, op: Op) -> Option<Value> {
        (self.graph[value].op == op).then(|| self.graph[value].args[0])
    }
}
