//! Which slots of an interpreted or baseline frame hold references, before each instruction.
//!
//! Slots are numbered through the locals and on through the operand stack. A slot holds a reference if it does on
//! every path. A local that will not be read again still counts, because programs have come to rely on a local
//! keeping its object alive in code that runs once.
//!
//! Inside a `jsr` subroutine the answer depends on the caller. There, states with different return addresses are kept
//! apart as *variants*, and a query picks the variants whose addresses the frame holds. Those agree on every
//! return that can still happen, hence on every slot that can still be read, so their intersection is right.

use super::slots::{RowTable, RowTableBuilder, SlotSet, Words, assign, combine, empty_set};
use crate::{
    BasicType, Bci, Blocks, Code, Instruction, Liveness, MethodDescriptor, MethodInfo, Opcode, OpcodeFlags, StackEffect,
};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Nested subroutines can multiply the variants. Past this many words of state the method is refused.
const VARIANT_BUDGET: usize = 1 << 22;

pub struct FrameMaps {
    /// Each row is the stack depth, then the set of references.
    rows: RowTable,
    /// Sorted by position; empty without subroutines.
    variants: Box<[(Bci, State)]>,
}

/// The frame before one instruction. The arguments of a call are still on the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameMap<'a> {
    /// Slots on the operand stack.
    pub depth: u16,
    references: std::borrow::Cow<'a, [u32]>,
}

impl FrameMap<'_> {
    #[inline]
    pub fn is_reference(&self, slot: usize) -> bool {
        SlotSet(&self.references).contains(slot)
    }

    /// In ascending order.
    #[inline]
    pub fn references(&self) -> impl Iterator<Item = usize> {
        SlotSet(&self.references).iter()
    }
}

impl FrameMaps {
    /// The maps of a verified method that has code.
    pub fn of(method: MethodInfo<'_>) -> Self {
        Self::try_of(method).expect("verification refuses subroutines that are too tangled")
    }

    /// `None` if the method's subroutines are too tangled to analyse.
    pub fn try_of(method: MethodInfo<'_>) -> Option<Self> {
        let code = method.code().expect("a method with code");
        let blocks = Blocks::of(code);
        let liveness = (!blocks.return_addresses().is_empty()).then(|| Liveness::with_blocks(code, &blocks));
        let mut flow = Flow {
            code,
            blocks: &blocks,
            liveness,
            entries: Vec::with_capacity(blocks.starts().len()),
            entry_numbers: FxHashMap::default(),
            pending: BinaryHeap::new(),
        };
        flow.merge(Bci(0), &State::on_entry(method, code));
        flow.solve()?;
        Some(flow.record())
    }

    /// Slots on the operand stack before the instruction at `bci`; `None` if no path leads there.
    #[inline]
    pub fn stack_depth(&self, bci: Bci) -> Option<u16> {
        self.rows.get(bci).map(|row| row[0] as u16)
    }

    /// The map of a frame that is about to run, or is running, the instruction at `bci`.
    ///
    /// `read_slot` gives the low half of a slot. It is used only inside subroutines, to read return addresses, which
    /// `jsr` must push as the position of the following instruction.
    #[inline]
    pub fn at(&self, bci: Bci, read_slot: impl Fn(usize) -> u32) -> FrameMap<'_> {
        let row = self.rows.get(bci).expect("a reachable instruction");
        let mut map = FrameMap { depth: row[0] as u16, references: row[1..].into() };
        let here = self.variants[self.variants.partition_point(|&(at, _)| at < bci)..].iter();
        let mut held = here
            .take_while(|&&(at, _)| at == bci)
            .map(|(_, state)| state)
            .filter(|state| state.returns.iter().all(|&(slot, address)| read_slot(slot) == address.0));
        if let Some(first) = held.next() {
            let mut references = first.references.to_vec();
            held.for_each(|other| _ = combine(&mut references, &other.references, |a, b| a & b));
            map.references = references.into();
        }
        map
    }
}

/// The slots that hold return addresses, in ascending order.
type Returns = Vec<(usize, Bci)>;

#[derive(Clone)]
struct State {
    /// The first free slot of the stack. No slot from here on is in `references` or `returns`.
    top: usize,
    references: Words,
    returns: Returns,
}

/// What a slot holds.
#[derive(Clone, Copy)]
enum Content {
    Value,
    Reference,
    Return(Bci),
}

impl State {
    fn on_entry(method: MethodInfo<'_>, code: Code<'_>) -> Self {
        let locals = usize::from(code.max_locals());
        // One spare slot: a handler that is never reached needs no room for its exception.
        let references = empty_set(locals + usize::from(code.max_stack()) + 1);
        let mut state = Self { top: 0, references, returns: Returns::new() };
        if !method.flags().is_static() {
            state.push(BasicType::Reference);
        }
        MethodDescriptor(method.descriptor()).parameters().for_each(|parameter| state.push(parameter.basic()));
        state.top = locals;
        state
    }

    fn get(&self, slot: usize) -> Content {
        match self.returns.iter().find(|&&(holder, _)| holder == slot) {
            Some(&(_, address)) => Content::Return(address),
            None if SlotSet(&self.references).contains(slot) => Content::Reference,
            None => Content::Value,
        }
    }

    #[inline]
    fn set(&mut self, slot: usize, content: Content) {
        assign(&mut self.references, slot, matches!(content, Content::Reference));
        if !self.returns.is_empty() {
            self.returns.retain(|&(holder, _)| holder != slot);
        }
        if let Content::Return(address) = content {
            self.returns.insert(self.returns.partition_point(|&(holder, _)| holder < slot), (slot, address));
        }
    }

    #[inline]
    fn push(&mut self, pushed: BasicType) {
        if pushed.is_reference() {
            assign(&mut self.references, self.top, true);
        }
        self.top += pushed.slots();
    }

    fn push_content(&mut self, content: Content) {
        self.set(self.top, content);
        self.top += 1;
    }

    #[inline]
    fn pop(&mut self, slots: usize) {
        for _ in 0..slots {
            self.top -= 1;
            self.set(self.top, Content::Value);
        }
    }

    fn apply(&mut self, code: Code<'_>, instruction: &Instruction<'_>) {
        let opcode = instruction.opcode;
        if let Some((count, order)) = opcode.shuffle() {
            let taken: smallvec::SmallVec<[_; 4]> = (self.top - count..self.top).map(|at| self.get(at)).collect();
            self.pop(count);
            order.iter().for_each(|&position| self.push_content(taken[position]));
        } else if opcode == Opcode::Jsr {
            self.push_content(Content::Return(instruction.next()));
        } else {
            let StackEffect { popped, pushed } = StackEffect::of(code, instruction);
            if opcode.is(OpcodeFlags::STORES) {
                for half in 0..popped {
                    self.set(usize::from(instruction.local()) + half, self.get(self.top - popped + half));
                }
            }
            self.pop(popped);
            self.push(pushed);
        }
    }
}

/// The state at the start of a block, for one variant.
struct Entry {
    start: Bci,
    state: State,
    is_pending: bool,
}

struct Flow<'a> {
    code: Code<'a>,
    blocks: &'a Blocks,
    /// Present if there are subroutines: forgetting dead return addresses keeps the variants few.
    liveness: Option<Liveness>,
    entries: Vec<Entry>,
    entry_numbers: FxHashMap<(Bci, Returns), usize>,
    /// Lowest position first, which settles code without loops in one pass.
    pending: BinaryHeap<Reverse<(Bci, usize)>>,
}

impl Flow<'_> {
    fn locals(&self) -> usize {
        self.code.max_locals().into()
    }

    fn merge(&mut self, start: Bci, state: &State) {
        let mut returns = state.returns.clone();
        if let Some(liveness) = &self.liveness {
            returns.retain(|&(slot, _)| slot >= self.locals() || liveness.at(start).contains(slot));
        }
        let fresh = self.entries.len();
        let number = *self.entry_numbers.entry((start, returns.clone())).or_insert(fresh);
        if number == fresh {
            let state = State { top: state.top, references: state.references.clone(), returns };
            self.entries.push(Entry { start, state, is_pending: false });
        }
        let entry = &mut self.entries[number];
        let changed = number == fresh || combine(&mut entry.state.references, &state.references, |a, b| a & b);
        if changed && !std::mem::replace(&mut entry.is_pending, true) {
            self.pending.push(Reverse((start, number)));
        }
    }

    fn solve(&mut self) -> Option<()> {
        let mut spent = 0;
        let mut handlers = Vec::new();
        while let Some(Reverse((start, number))) = self.pending.pop() {
            self.entries[number].is_pending = false;
            let mut state = self.entries[number].state.clone();
            handlers.clear();
            handlers.extend(self.code.handlers().filter(|handler| handler.covers(start)).map(|found| found.target));
            let mut locals_changed = true;
            let mut last = None;
            for instruction in self.blocks.instructions(self.code, start) {
                if locals_changed && !handlers.is_empty() {
                    let mut caught = state.clone();
                    caught.pop(caught.top - self.locals());
                    caught.push(BasicType::Reference);
                    handlers.iter().for_each(|&target| self.merge(target, &caught));
                }
                state.apply(self.code, &instruction);
                locals_changed = instruction.opcode.is(OpcodeFlags::STORES);
                spent += state.returns.len() * state.references.len();
                last = Some(instruction);
            }
            if spent > VARIANT_BUDGET {
                return None;
            }
            self.leave(&last?, state);
        }
        Some(())
    }

    fn leave(&mut self, last: &Instruction<'_>, mut state: State) {
        last.for_each_target(|target| self.merge(target, &state));
        if !last.opcode.is(OpcodeFlags::ENDS) {
            self.merge(last.next(), &state);
        } else if last.opcode == Opcode::Ret
            && let Content::Return(address) = state.get(last.local().into())
        {
            // No address is returned to twice.
            state.returns.retain(|&(_, held)| held != address);
            self.merge(address, &state);
        }
    }

    fn record(self) -> FrameMaps {
        let mut row = vec![0; 1 + self.entries[0].state.references.len()];
        let mut rows = RowTableBuilder::new(self.code.bytes().len(), row.len());
        let mut variants = Vec::new();
        let locals = self.locals();
        for Entry { start, mut state, .. } in self.entries {
            for instruction in self.blocks.instructions(self.code, start) {
                row[0] = (state.top - locals) as u32;
                row[1..].copy_from_slice(&state.references);
                rows.set(instruction.bci, &row);
                if self.liveness.is_some() {
                    variants.push((instruction.bci, state.clone()));
                }
                state.apply(self.code, &instruction);
            }
        }
        variants.sort_by_key(|&(bci, _)| bci);
        FrameMaps { rows: rows.finish(), variants: variants.into() }
    }
}
