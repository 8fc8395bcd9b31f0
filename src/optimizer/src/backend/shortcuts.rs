//! Lets a jump that passes a constant skip the test of that constant, as after an inlined method that returns a
//! `boolean`.
//!
//! After register allocation this needs no repair of SSA form: a block that only tests moves nothing, so its
//! successors expect values where it does.

use cortado_x64::Cond;

use super::lir::{BlockId, Function, Kind, Operand, Origin, Test, Vreg};
use super::regalloc::Allocation;

/// A block that does nothing but compare one of its parameters with a constant.
struct Decision {
    position: usize,
    constant: i64,
    /// Where it goes if they differ, and if they are equal.
    targets: [BlockId; 2],
}

pub fn take_shortcuts(function: &mut Function, allocation: &mut Allocation) {
    for block in function.blocks.keys() {
        let Some(Decision { position, constant, targets }) = decision(function, allocation, block) else { continue };
        let param = function.blocks[block].params[position];
        for pred in std::mem::take(&mut function.blocks[block].predecessors) {
            let Some(passed) = constant_of(function, function.operands_of(function.terminator(pred))[position].vreg)
            else {
                function.blocks[block].predecessors.push(pred);
                continue;
            };
            let target = targets[usize::from(passed == constant)];
            function.blocks[pred].successors[0] = target;
            function.blocks[target].predecessors.push(pred);
            let (taken, frequency) = (function.blocks[pred].frequency, &mut function.blocks[block].frequency);
            *frequency = (*frequency - taken).max(*frequency / 100.0);
            // The test may have been the parameter's only use.
            if allocation.entries[block].find(param).is_some() && allocation.entries[target].find(param).is_none() {
                let moves = &mut allocation.edge_moves[allocation.edges[pred].moves.range()];
                moves.iter_mut().filter(|step| step.vreg == param).for_each(|step| step.from = step.to);
            }
        }
    }
}

fn constant_of(function: &Function, vreg: Vreg) -> Option<i64> {
    if let Origin::Constant(bits) = function.vregs[vreg].origin { Some(bits) } else { None }
}

fn decision(function: &Function, allocation: &Allocation, block: BlockId) -> Option<Decision> {
    let data = &function.blocks[block];
    let [compare, branch] = &function.insts[data.insts.range()] else { return None };
    let (Kind::Compare, None, &[Operand { vreg: tested, .. }, against]) =
        (compare.kind, compare.address, function.operands_of(compare))
    else {
        return None;
    };
    let targets = match (branch.kind, &data.successors[..]) {
        (Kind::Branch(Test::Is(Cond::Equal)), &[equal, unequal])
        | (Kind::Branch(Test::Is(Cond::NotEqual)), &[unequal, equal]) => [unequal, equal],
        _ => return None,
    };
    let mut edits = data.insts.range().flat_map(|at| allocation.edits(allocation.assignments[at].edits));
    let moves_nothing = edits.next().is_none() && allocation.stored_params(function, block).next().is_none();
    let position = data.params.iter().position(|&param| param == tested)?;
    (moves_nothing && !function.is_loop_header(block)).then_some(Decision {
        position,
        constant: constant_of(function, against.vreg)?,
        targets,
    })
}
