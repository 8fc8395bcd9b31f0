//! Checks the rules of the IR, so that a faulty pass is caught before the next one hides its fault.

use super::{Atomic, Binary, Block, Graph, Node, Op, State, Table, Type, Value};
use crate::analysis::Dominators;

type Checked = Result<(), String>;

fn require(holds: bool, rule: &str) -> Checked {
    if holds { Ok(()) } else { Err(rule.into()) }
}

struct Verifier<'g> {
    graph: &'g Graph,
    dominators: Dominators,
    /// Where each placed value is defined. Parameters are at position 0.
    places: Table<Value, Option<(Block, usize)>>,
}

/// The first broken rule of `graph`, if any.
pub fn verify(graph: &Graph) -> Result<(), String> {
    let order = graph.reverse_postorder();
    let mut places = Table::filled(graph.nodes.len(), None);
    for &block in &order {
        let params = graph[block].params.iter().map(|&param| (0, param));
        for (position, value) in params.chain((1..).zip(graph[block].insts.iter().copied())) {
            if places[value].replace((block, position)).is_some() || graph[value].block != block {
                return Err(format!("`{}` is placed twice or names another block", graph[value].op));
            }
        }
    }
    let verifier = Verifier { graph, dominators: Dominators::compute(graph, &order), places };
    for (number, &block) in order.iter().enumerate() {
        verifier.edges(block).map_err(|rule| format!("b{number}: {rule}"))?;
        for (index, &inst) in graph[block].insts.iter().enumerate() {
            let context = |rule| format!("b{number}, instruction {index} (`{}`): {rule}", graph[inst].op);
            verifier.instruction(block, index, &graph[inst]).map_err(context)?;
        }
    }
    Ok(())
}

impl Verifier<'_> {
    fn edges(&self, block: Block) -> Checked {
        let (graph, data) = (self.graph, &self.graph[block]);
        require(!data.insts.is_empty(), "no terminator")?;
        require(data.frequency.is_finite() && data.frequency >= 0.0, "bad frequency")?;
        require(data.params.iter().all(|&param| graph[param].op == Op::Param), "a parameter was replaced")?;
        require(block != Block::ENTRY || data.preds.is_empty(), "the entry has a predecessor")?;
        for &pred in &data.preds {
            require(self.dominators.contains(pred), "unreachable predecessor")?;
            require(graph[pred].succs.contains(&block), "a predecessor does not lead here")?;
            require(self.dominators.dominates(self.dominators.parent(block), pred), "irreducible loop")?;
        }
        require(data.succs.iter().all(|&succ| graph[succ].preds.contains(&block)), "a successor does not know it")?;
        let exit = &graph[graph.terminator(block)];
        let succs = match exit.op {
            Op::Jump => {
                require(data.succs.len() == 1, "a jump has one successor")?;
                let params = graph[data.succs[0]].params.iter().map(|&param| graph[param].ty);
                return require(params.eq(exit.args.iter().map(|&arg| graph[arg].ty)), "arguments unlike parameters");
            }
            Op::Branch(_) | Op::Catch => 2,
            Op::Switch(table) => graph.jump_tables[table as usize].iter().max().map_or(0, |&last| last as usize + 1),
            _ => 0,
        };
        require(data.succs.len() == succs, "wrong number of successors")?;
        let is_plain = |&succ: &Block| graph[succ].preds.len() == 1 && graph[succ].params.is_empty();
        require(data.succs.iter().all(is_plain), "critical edge")
    }

    fn instruction(&self, block: Block, index: usize, node: &Node) -> Checked {
        let insts = &self.graph[block].insts;
        require(node.op.is_terminator() == (index + 1 == insts.len()), "a block ends with its only terminator")?;
        require(!node.op.floats() && !matches!(node.op, Op::Alias | Op::Param), "not an instruction")?;
        require(node.op.needs_state() == node.state.is_some(), "state missing or needless")?;
        if node.op == Op::Catch {
            let follows_call = index > 0 && matches!(self.graph[insts[index - 1]].op, Op::Call(_));
            let first = self.graph[self.graph[block].succs[1]].insts[0];
            require(follows_call && self.graph[first].op == Op::CaughtException, "malformed exception edge")?;
        }
        for &arg in &node.args {
            require(arg.is_some() && self.graph[arg].op != Op::Virtual, "an operand is dead or virtual")?;
            self.available(arg, block, index)?;
        }
        if let Some(state) = node.state {
            self.state(state, block, index)?;
        }
        require(self.is_well_typed(node), "ill-typed")
    }

    fn available(&self, value: Value, block: Block, index: usize) -> Checked {
        let available = match self.places[value] {
            None => self.graph[value].op.floats(),
            Some((home, position)) if home == block => position <= index,
            Some((home, _)) => self.dominators.dominates(home, block),
        };
        match available && self.graph[value].ty != Type::Void {
            true => Ok(()),
            false => Err(format!("uses a `{}` that does not dominate it", self.graph[value].op)),
        }
    }

    fn state(&self, state: State, block: Block, index: usize) -> Checked {
        require(self.graph.frames(state).skip(1).all(|frame| frame.objects.is_empty()), "objects in a caller")?;
        self.graph.state_uses(state).try_for_each(|value| {
            let described = || self.graph[state].objects.iter().any(|object| object.name == value);
            require(self.graph[value].op != Op::Virtual || described(), "a virtual object is not described")?;
            self.available(value, block, index)
        })
    }

    fn is_well_typed(&self, node: &Node) -> bool {
        use Type::{I32, Ref};
        let types: Vec<Type> = node.args.iter().map(|&arg| self.graph[arg].ty).collect();
        let is_address = |types: &[Type]| matches!(types, [Ref | I32 | Type::I64] | [_, I32 | Type::I64]);
        let updates = |operands: usize, ty: Type| {
            let (address, values) = types.split_at(types.len().saturating_sub(operands));
            is_address(address) && values.iter().all(|&value| value == ty)
        };
        match (node.op, &types[..]) {
            (Op::Unary(_), [_]) => true,
            (Op::Binary(op), &[a, I32]) if op.takes_count() => a == node.ty,
            (Op::Binary(Binary::CompareLess | Binary::CompareGreater), [a, b]) => a == b && node.ty == I32,
            (Op::Binary(_), &[a, b]) => a == b && a == node.ty,
            (Op::Select(_), &[a, b, x, y]) => a == b && x == y && x == node.ty,
            (Op::Guard(..) | Op::Branch(_), [a, b]) => a == b,
            (Op::Unary(_) | Op::Binary(_) | Op::Select(_) | Op::Guard(..) | Op::Branch(_), _) => false,
            (Op::ClassOf | Op::ClassOfMirror | Op::ArrayLength | Op::NullCheck | Op::Throw, args) => args == [Ref],
            (Op::MonitorEnter | Op::MonitorExit | Op::KeepAlive, args) => args == [Ref],
            (Op::New | Op::MirrorOf | Op::Switch(_), args) => args == [I32],
            (Op::NewArray | Op::IsSubclass, args) => args == [I32, I32],
            (Op::Load(access), args) => is_address(args) && node.ty == access.ty.value_type(),
            (Op::Store(access) | Op::Atomic(Atomic::Exchange | Atomic::FetchAdd, access), _) => {
                updates(1, access.ty.value_type())
            }
            (Op::Atomic(_, access), _) => updates(2, access.ty.value_type()),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::{parse, verify};

    fn error(text: &str) -> String {
        verify(&parse(text).unwrap()).unwrap_err()
    }

    #[test]
    fn a_use_outside_its_definitions_reach_is_found() {
        let text = "b0(v0:i32):\n branch.eq v0, 0 -> b1, b2\nb1():\n v1:i32 = neg v0\n return v1\nb2():\n return v1";
        assert!(error(text).contains("does not dominate"));
    }

    #[test]
    fn mixed_operand_types_are_found() {
        assert!(error("b0(v0:i32):\n v1:i32 = add v0, 1L\n return v1").contains("ill-typed"));
    }

    #[test]
    fn a_critical_edge_is_found() {
        let text = "b0(v0:i32):\n branch.eq v0, 0 -> b1, b2\nb1():\n jump -> b2\nb2():\n return";
        assert!(error(text).contains("critical edge"));
    }
}
