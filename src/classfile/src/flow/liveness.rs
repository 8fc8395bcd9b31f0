//! Which local variables may still be read.

use super::slots::{RowTable, RowTableBuilder, SlotSet, Words, assign, combine, empty_set};
use crate::{BasicType, Bci, Blocks, Code, Instruction, LocalTypes, Opcode, OpcodeFlags};

/// Both slots of a long or double count. What a handler reads is live wherever the handler applies.
pub struct Liveness(RowTable);

impl Liveness {
    pub fn of(code: Code<'_>) -> Self {
        Self::with_blocks(code, &Blocks::of(code))
    }

    pub fn with_blocks(code: Code<'_>, blocks: &Blocks) -> Self {
        Self::solve(code, blocks, None)
    }

    /// Also counts as read what a debugger may show: the parameters, and each named variable while it is in scope.
    pub fn for_debugger(types: &LocalTypes<'_>) -> Self {
        Self::solve(types.code, &types.blocks, Some(&types.shown()))
    }

    fn solve(code: Code<'_>, blocks: &Blocks, shown: Option<&RowTable>) -> Self {
        let empty = empty_set(code.max_locals().into());
        let mut summaries: Vec<_> =
            blocks.starts().iter().map(|&start| Summary::of(code, blocks, start, shown)).collect();
        let union = |summaries: &[Summary], numbers: &[usize]| {
            let mut all = empty.clone();
            numbers.iter().for_each(|&number| _ = combine(&mut all, &summaries[number].live, |a, b| a | b));
            all
        };

        let mut pending: Vec<usize> = (0..summaries.len()).collect();
        let mut predecessors = vec![Numbers::new(); summaries.len()];
        for (number, summary) in summaries.iter().enumerate() {
            summary.successors.iter().chain(&summary.handlers).for_each(|&next| predecessors[next].push(number));
        }
        let mut is_pending = vec![true; summaries.len()];
        while let Some(number) = pending.pop() {
            is_pending[number] = false;
            let mut live = union(&summaries, &summaries[number].successors);
            combine(&mut live, &summaries[number].written, |live, written| live & !written);
            combine(&mut live, &union(&summaries, &summaries[number].handlers), |a, b| a | b);
            if combine(&mut summaries[number].live, &live, |a, b| a | b) {
                let idle = |&&previous: &&usize| !std::mem::replace(&mut is_pending[previous], true);
                pending.extend(predecessors[number].iter().filter(idle));
            }
        }

        let mut table = RowTableBuilder::new(code.bytes().len(), empty.len());
        let mut instructions = Vec::new();
        for (summary, &start) in summaries.iter().zip(blocks.starts()) {
            let (mut live, caught) = (union(&summaries, &summary.successors), union(&summaries, &summary.handlers));
            instructions.extend(blocks.instructions(code, start));
            for instruction in instructions.drain(..).rev() {
                let reads = instruction.opcode.is(OpcodeFlags::LOADS);
                accessed_slots(&instruction).for_each(|slot| assign(&mut live, slot, reads));
                combine(&mut live, &caught, |a, b| a | b);
                if let Some(shown) = shown.and_then(|shown| shown.get(instruction.bci)) {
                    combine(&mut live, shown, |a, b| a | b);
                }
                table.set(instruction.bci, &live);
            }
        }
        Self(table.finish())
    }

    /// The locals that are live before the instruction at `bci`.
    #[inline]
    pub fn at(&self, bci: Bci) -> SlotSet<'_> {
        SlotSet(self.0.get(bci).expect("the start of an instruction"))
    }
}

type Numbers = smallvec::SmallVec<[usize; 2]>;

struct Summary {
    /// At the start of the block. It begins as the locals read before being written, and only grows.
    live: Words,
    written: Words,
    successors: Numbers,
    handlers: Numbers,
}

impl Summary {
    fn of(code: Code<'_>, blocks: &Blocks, start: Bci, shown: Option<&RowTable>) -> Self {
        let mut live = empty_set(code.max_locals().into());
        let mut written = live.clone();
        let mut last = code.instruction_at(start);
        for instruction in blocks.instructions(code, start) {
            if let Some(shown) = shown.and_then(|shown| shown.get(instruction.bci)) {
                let from_before = SlotSet(shown).iter().filter(|&slot| !SlotSet(&written).contains(slot));
                from_before.for_each(|slot| assign(&mut live, slot, true));
            }
            for slot in accessed_slots(&instruction) {
                if !instruction.opcode.is(OpcodeFlags::LOADS) {
                    assign(&mut written, slot, true);
                } else if !SlotSet(&written).contains(slot) {
                    assign(&mut live, slot, true);
                }
            }
            last = instruction;
        }
        let mut successors = Numbers::new();
        last.for_each_target(|target| successors.push(blocks.containing(target)));
        if last.opcode == Opcode::Ret {
            successors.extend(blocks.return_addresses().iter().map(|&address| blocks.containing(address)));
        } else if !last.opcode.is(OpcodeFlags::ENDS) {
            successors.push(blocks.containing(last.next()));
        }
        let covering = code.handlers().filter(|handler| handler.covers(start));
        Self { live, written, successors, handlers: covering.map(|found| blocks.containing(found.target)).collect() }
    }
}

fn accessed_slots(instruction: &Instruction<'_>) -> std::ops::Range<usize> {
    let opcode = instruction.opcode;
    if !opcode.is(OpcodeFlags::LOADS | OpcodeFlags::STORES) {
        return 0..0;
    }
    let width = opcode.pushes().or(opcode.pops().first().copied()).map_or(1, BasicType::slots);
    usize::from(instruction.local())..usize::from(instruction.local()) + width
}
