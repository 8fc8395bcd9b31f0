//! What baseline code records for the optimizer. Counts are kept without locks, so they are approximate.
//!
//! The interpreter records nothing but traps: it runs a method too few times for its counts to matter.

use std::mem::offset_of;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use cortado_classfile::{Bci, Instruction, Opcode, OpcodeFlags};

use super::MethodData;
use crate::metadata::{AtomicLow, Low};
use crate::{Class, ClassRef, Method};

/// The cells of one method's instructions.
pub struct Profile {
    /// The position of each instruction that has a cell, and the cell's first word. Ascending.
    index: &'static [(u32, u32)],
    words: &'static [AtomicU32],
    calls_before: u32,
    /// In earlier runs, whose counts have been added.
    earlier_calls: AtomicU32,
}

/// The cell of a conditional branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchCounts {
    pub taken: u32,
    pub not_taken: u32,
}

/// The cell of `invokevirtual`, `invokeinterface`, `checkcast` and `instanceof`, which is also their inline cache.
///
/// A call that is linked directly leaves it empty, and so does a test against a final class.
#[repr(C)]
pub struct TypeCell {
    first: TypeRow,
    /// Lies where the count of another row would, if rows overlapped: see [`TypeCell::OTHERS_ROW_OFFSET`].
    others: AtomicU32,
    /// The address of the instruction's site.
    site: AtomicU32,
    /// Only tests count nulls.
    nulls: AtomicU32,
    /// The method whose arena further rows come from. Empty while the cell is full.
    grows_in: AtomicLow<Method>,
}

/// `answer` is set first, and then `class` is published. Generated code claims the first row of a cell by the former.
#[repr(C)]
#[derive(Default)]
pub struct TypeRow {
    class: AtomicU32,
    /// The method to call, or one of [`TypeCell::IS_SUBTYPE`] and [`TypeCell::IS_NO_SUBTYPE`].
    answer: AtomicU32,
    count: AtomicU32,
    next: AtomicLow<TypeRow>,
}

impl Profile {
    /// The profile of a method, which is made when it is first compiled.
    pub fn of(data: &MethodData) -> &'static Profile {
        data.profile().unwrap_or_else(|| data.profile.set_once(Self::create(data)))
    }

    fn create(data: &MethodData) -> &'static Profile {
        let (mut index, mut size, mut type_cells) = (Vec::new(), 0, Vec::new());
        for instruction in data.code().instructions() {
            let words = cell_words(&instruction);
            if words > 0 {
                index.push((instruction.bci.0, size));
                size += words as u32;
            }
            if has_type_cell(instruction.opcode) {
                type_cells.push(instruction.bci);
            }
        }
        let arena = &data.method().holder().domain.arena;
        let words = arena.build(size as usize, |_| AtomicU32::new(0));
        let profile = arena.allocate(Profile {
            index: arena.copy(&index),
            words,
            calls_before: data.calls.count(),
            earlier_calls: 0.into(),
        });
        for bci in type_cells {
            let cell = profile.types(bci);
            cell.site.store(data.site(bci).address(), Relaxed);
            cell.grows_in.set(Some(data.method()));
        }
        profile
    }

    /// The calls that the counts cover.
    pub fn calls(&self, data: &MethodData) -> u32 {
        data.calls.count().saturating_sub(self.calls_before).saturating_add(self.earlier_calls.load(Relaxed))
    }

    pub(crate) fn add_earlier_calls(&self, calls: u32) {
        self.earlier_calls.fetch_add(calls, Relaxed);
    }

    /// The position of each instruction that has a type cell, or of each that has another.
    fn cells(&self, data: &MethodData, are_typed: bool) -> impl Iterator<Item = Bci> + use<> {
        let (code, positions) = (data.code().bytes(), self.index.iter().map(|&(bci, _)| Bci(bci)));
        positions.filter(move |bci| Opcode::from_byte(code[bci.index()]).is_some_and(has_type_cell) == are_typed)
    }

    pub(crate) fn type_cells(&self, data: &MethodData) -> impl Iterator<Item = &'static TypeCell> {
        self.cells(data, true).map(|bci| self.types(bci))
    }

    /// The counts of each branch and each switch.
    pub(crate) fn counters(&self, data: &MethodData) -> impl Iterator<Item = &'static [AtomicU32]> {
        self.cells(data, false).map(|bci| self.cell(bci))
    }

    fn cell(&self, bci: Bci) -> &'static [AtomicU32] {
        let position = self.index.binary_search_by_key(&bci.0, |&(at, _)| at).expect("an instruction with a cell");
        let end = self.index.get(position + 1).map_or(self.words.len(), |&(_, next)| next as usize);
        &self.words[self.index[position].1 as usize..end]
    }

    /// Where generated code finds the cell of the instruction at `bci`. That of a branch counts taken, then not
    /// taken; that of a switch the default, then each case.
    pub fn cell_address(&self, bci: Bci) -> u32 {
        self.cell(bci).as_ptr() as usize as u32
    }

    pub fn branch(&self, bci: Bci) -> BranchCounts {
        let cell = self.cell(bci);
        BranchCounts { taken: cell[0].load(Relaxed), not_taken: cell[1].load(Relaxed) }
    }

    /// How often a switch went to its default, and then to each case in order.
    pub fn switch(&self, bci: Bci) -> impl ExactSizeIterator<Item = u32> + use<> {
        self.cell(bci).iter().map(|count| count.load(Relaxed))
    }

    pub fn types(&self, bci: Bci) -> &'static TypeCell {
        let cell = self.cell(bci);
        assert_eq!(size_of_val(cell), size_of::<TypeCell>());
        // SAFETY: a type cell is this many atomic words.
        unsafe { &*cell.as_ptr().cast() }
    }

    /// Empties the rows of the classes that are being unloaded. The world is stopped.
    pub(super) fn forget_unloading(&self, data: &MethodData) {
        for cell in self.type_cells(data) {
            for row in cell.rows().filter(|row| row.class().is_some_and(Class::is_unloading)) {
                cell.grows_in.set(Some(data.method()));
                [&row.class, &row.answer, &row.count].iter().for_each(|word| word.store(0, Relaxed));
            }
        }
    }
}

fn has_type_cell(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Invokevirtual | Opcode::Invokeinterface | Opcode::Checkcast | Opcode::Instanceof)
}

fn cell_words(instruction: &Instruction<'_>) -> usize {
    match instruction.opcode {
        opcode if has_type_cell(opcode) => size_of::<TypeCell>() / size_of::<u32>(),
        opcode if opcode.is(OpcodeFlags::SWITCHES) => 1 + instruction.switch().cases().len(),
        opcode if opcode.is(OpcodeFlags::BRANCHES) && !opcode.is(OpcodeFlags::ENDS) => 2,
        _ => 0,
    }
}

impl TypeCell {
    pub const IS_SUBTYPE: u32 = 1;
    /// Its lowest bit is the result of `instanceof`, as is that of `IS_SUBTYPE`.
    pub const IS_NO_SUBTYPE: u32 = 2;

    /// The most classes that are counted one by one.
    pub const MOST_ROWS: usize = 8;

    pub const CLASS_OFFSET: i32 = offset_of!(TypeRow, class) as i32;
    pub const ANSWER_OFFSET: i32 = offset_of!(TypeRow, answer) as i32;
    pub const COUNT_OFFSET: i32 = offset_of!(TypeRow, count) as i32;
    pub const NEXT_OFFSET: i32 = offset_of!(TypeRow, next) as i32;
    /// Incrementing the count of a row at this offset counts a class that has no row.
    pub const OTHERS_ROW_OFFSET: i32 = offset_of!(TypeCell, others) as i32 - Self::COUNT_OFFSET;
    pub const SITE_OFFSET: i32 = offset_of!(TypeCell, site) as i32;
    pub const NULLS_OFFSET: i32 = offset_of!(TypeCell, nulls) as i32;
    /// A word that is zero if the cell is full.
    pub const ROOM_OFFSET: i32 = offset_of!(TypeCell, grows_in) as i32;

    fn rows(&self) -> impl Iterator<Item = &TypeRow> {
        std::iter::successors(Some(&self.first), |row| row.next.get())
    }

    /// The first classes that were seen, with their counts.
    pub fn classes(&self) -> impl Iterator<Item = (ClassRef, u32)> {
        self.rows().filter_map(|row| Some((row.class()?, row.count.load(Relaxed))))
    }

    /// Gives `class` a row after the first, if it has none and there is room. It reaches no safepoint.
    pub extern "C" fn add_row(&'static self, class: ClassRef, answer: u32) -> Option<&'static TypeRow> {
        static ADDING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _adding = ADDING.lock();
        if let Some(known) = self.rows().find(|row| row.class() == Some(class)) {
            return Some(known);
        }
        let arena = &self.grows_in.get()?.holder().domain.arena;
        let row = match self.rows().skip(1).find(|row| row.class().is_none()) {
            Some(emptied) => emptied,
            None if self.rows().count() == Self::MOST_ROWS => {
                self.grows_in.set(None);
                return None;
            }
            None => self.rows().last()?.next.set_once(arena.allocate(TypeRow::default())),
        };
        row.answer.store(answer, Relaxed);
        row.class.store(class.address(), Release);
        Some(row)
    }

    /// How often the class was none of [`TypeCell::classes`].
    pub fn others(&self) -> u32 {
        self.others.load(Relaxed)
    }

    pub fn nulls(&self) -> u32 {
        self.nulls.load(Relaxed)
    }
}

impl TypeRow {
    fn class(&self) -> Option<ClassRef> {
        // SAFETY: rows are emptied before their classes are unloaded.
        unsafe { Low::<Class>::target(self.class.load(Acquire)) }
    }
}

/// Rare events of a method, counted by position and reason: exceptions in any tier, and failed speculations.
#[derive(Default)]
pub struct TrapLog(AtomicLow<Trap>);

struct Trap {
    bci: Bci,
    reason: u8,
    count: AtomicU32,
    next: AtomicLow<Trap>,
}

impl TrapLog {
    /// An instruction, or a method that it called, threw. The optimizer numbers its reasons from 1.
    pub const THREW: u8 = 0;

    fn iter(&self) -> impl Iterator<Item = &'static Trap> {
        std::iter::successors(self.0.get(), |trap| trap.next.get())
    }

    /// Each position and reason that has been counted.
    pub(crate) fn all(&self) -> impl Iterator<Item = (Bci, u8)> {
        self.iter().map(|trap| (trap.bci, trap.reason))
    }

    pub fn count(&self, bci: Bci, reason: u8) -> u32 {
        self.iter().find(|trap| (trap.bci, trap.reason) == (bci, reason)).map_or(0, |trap| trap.count.load(Relaxed))
    }

    /// The events of this reason anywhere in the method.
    pub fn total(&self, reason: u8) -> u32 {
        let counts = self.iter().filter(|trap| trap.reason == reason).map(|trap| trap.count.load(Relaxed));
        counts.fold(0, u32::saturating_add)
    }
}

impl MethodData {
    pub fn record_trap(&self, bci: Bci, reason: u8) {
        let mut link = &self.traps.0;
        loop {
            let trap = link.get().unwrap_or_else(|| {
                let trap = Trap { bci, reason, count: AtomicU32::new(0), next: AtomicLow::empty() };
                link.set_once(self.method().holder().domain.arena.allocate(trap))
            });
            if (trap.bci, trap.reason) == (bci, reason) {
                return trap.count.store(trap.count.load(Relaxed).saturating_add(1), Relaxed);
            }
            link = &trap.next;
        }
    }
}
