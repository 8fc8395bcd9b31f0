//! What each local variable holds before each instruction, for debuggers.
//!
//! The class file's table of variables is not verified, so it says only which slots are worth showing. Whether a slot
//! holds a value, and of which type, follows from the stores that reach it.

use super::slots::{RowTable, RowTableBuilder, assign, empty_set};
use crate::{BasicType, Bci, Blocks, Code, Instruction, MethodDescriptor, MethodInfo, Opcode, OpcodeFlags};

/// By slot, as on the operand stack. `None` where paths disagree, and in the second slot of a `long` or `double`.
type Types = Vec<Option<BasicType>>;

/// The effects of subroutines are left out.
pub struct LocalTypes<'a> {
    method: MethodInfo<'a>,
    pub(super) code: Code<'a>,
    pub(super) blocks: Blocks,
    /// At the start of each block that can be reached.
    entries: Vec<Option<Types>>,
}

impl<'a> LocalTypes<'a> {
    /// `None` for a method without code.
    pub fn of(method: MethodInfo<'a>) -> Option<Self> {
        let code = method.code()?;
        let blocks = Blocks::of(code);
        let mut all = LocalTypes { method, code, entries: vec![None; blocks.starts().len()], blocks };
        let receiver = (!method.flags().is_static()).then_some(BasicType::Reference);
        let parameters = MethodDescriptor(method.descriptor()).parameters().map(|it| it.basic().on_stack());
        let slots = |held: BasicType| [Some(held), None].into_iter().take(held.slots());
        let mut first: Types = receiver.into_iter().chain(parameters).flat_map(slots).collect();
        first.resize(code.max_locals().into(), None);
        let mut arrivals = vec![(Bci(0), first)];
        while let Some((start, types)) = arrivals.pop() {
            if let Some(types) = all.merge(start, types) {
                all.pass_through(start, types, &mut arrivals);
            }
        }
        Some(all)
    }

    /// Returns the types at the start of the block, if they have changed.
    fn merge(&mut self, start: Bci, mut types: Types) -> Option<Types> {
        let entry = &mut self.entries[self.blocks.containing(start)];
        if let Some(known) = entry {
            types.iter_mut().zip(&*known).filter(|(new, old)| **new != **old).for_each(|(new, _)| *new = None);
        }
        (entry.as_ref() != Some(&types)).then(|| entry.insert(types).clone())
    }

    fn pass_through(&self, start: Bci, mut types: Types, arrivals: &mut Vec<(Bci, Types)>) {
        let handlers: Vec<_> = self.code.handlers().filter(|it| it.covers(start)).map(|it| it.target).collect();
        let mut has_changed = true;
        for instruction in self.blocks.instructions(self.code, start) {
            if has_changed {
                arrivals.extend(handlers.iter().map(|&target| (target, types.clone())));
            }
            has_changed = apply(&mut types, &instruction);
            instruction.for_each_target(|target| arrivals.push((target, types.clone())));
            let (opcode, next) = (instruction.opcode, instruction.next());
            let goes_on = opcode == Opcode::Jsr || !opcode.is(OpcodeFlags::ENDS);
            if goes_on && next.index() < self.code.bytes().len() && self.blocks.is_start(next) {
                arrivals.push((next, types.clone()));
            }
        }
    }

    /// Visits each instruction of one block, with the types before it.
    fn replay(&self, block: usize, mut visit: impl FnMut(Bci, &Types)) {
        let Some(mut types) = self.entries[block].clone() else { return };
        for instruction in self.blocks.instructions(self.code, self.blocks.starts()[block]) {
            visit(instruction.bci, &types);
            apply(&mut types, &instruction);
        }
    }

    /// The type in `slot` before the instruction at `bci`.
    pub fn at(&self, bci: Bci, slot: usize) -> Option<BasicType> {
        let mut found = None;
        self.replay(self.blocks.containing(bci), |at, types| {
            found = found.or(types.get(slot).copied().flatten().filter(|_| at == bci));
        });
        found
    }

    /// For each instruction, the slots that hold a parameter or a named variable.
    pub(super) fn shown(&self) -> RowTable {
        let empty = empty_set(self.code.max_locals().into());
        let mut table = RowTableBuilder::new(self.code.bytes().len(), empty.len());
        let variables: Vec<_> = self.code.local_variables().collect();
        for block in 0..self.entries.len() {
            self.replay(block, |bci, types| {
                let named = variables.iter().filter(|it| (it.start..it.end).contains(&bci)).map(|it| it.slot.into());
                let mut row = empty.clone();
                for slot in named.chain(0..self.method.argument_slots()) {
                    let width = types.get(slot).copied().flatten().map_or(0, BasicType::slots);
                    (slot..slot + width).for_each(|half| assign(&mut row, half, true));
                }
                table.set(bci, &row);
            });
        }
        table.finish()
    }
}

/// Returns whether the instruction is a store.
fn apply(types: &mut Types, instruction: &Instruction<'_>) -> bool {
    let stored = instruction.opcode.pops().first().filter(|_| instruction.opcode.is(OpcodeFlags::STORES));
    let Some(&held) = stored else { return false };
    let slot = usize::from(instruction.local());
    if let Some(previous) = slot.checked_sub(1) {
        types[previous].take_if(|wide| wide.slots() == 2);
    }
    types[slot..slot + held.slots()].fill(None);
    types[slot] = Some(held);
    true
}
