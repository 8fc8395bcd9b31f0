//! Basic blocks.

use crate::{Bci, Code, Instruction, Opcode, OpcodeFlags};

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    struct Marks: u8 {
        const START = 1;
        const TARGET = 2;
        const LOOP_HEADER = 4;
    }
}

/// A block also starts and ends where a handler's range does, so the same handlers cover all its instructions.
pub struct Blocks {
    marks: Box<[Marks]>,
    starts: Vec<Bci>,
    returns: Vec<Bci>,
}

impl Blocks {
    pub fn of(code: Code<'_>) -> Self {
        let length = code.bytes().len();
        let mut marks: Box<[Marks]> = vec![Marks::empty(); length + 1].into();
        let mut returns = Vec::new();
        marks[0] = Marks::START;
        for instruction in code.instructions() {
            if !instruction.opcode.is(OpcodeFlags::BRANCHES | OpcodeFlags::ENDS) {
                continue;
            }
            marks[instruction.next().index()] |= Marks::START;
            instruction.for_each_target(|target| {
                let backward = if target <= instruction.bci { Marks::LOOP_HEADER } else { Marks::empty() };
                marks[target.index()] |= Marks::START | Marks::TARGET | backward;
            });
            if instruction.opcode == Opcode::Jsr {
                marks[instruction.next().index()] |= Marks::TARGET;
                returns.push(instruction.next());
            }
        }
        for handler in code.handlers() {
            marks[handler.start.index()] |= Marks::START;
            marks[handler.end.index()] |= Marks::START;
            marks[handler.target.index()] |= Marks::START | Marks::TARGET;
        }
        let starts = (0..length).filter(|&at| marks[at].contains(Marks::START)).map(|at| Bci(at as u32)).collect();
        Self { marks, starts, returns }
    }

    /// In ascending order. A block's number is its position here.
    pub fn starts(&self) -> &[Bci] {
        &self.starts
    }

    /// The number of the block that holds `bci`.
    pub fn containing(&self, bci: Bci) -> usize {
        self.starts.partition_point(|&start| start <= bci) - 1
    }

    #[inline]
    pub fn is_start(&self, bci: Bci) -> bool {
        self.marks[bci.index()].contains(Marks::START)
    }

    /// Whether control can arrive other than by falling through: by a branch, a switch, `ret` or an exception.
    #[inline]
    pub fn is_target(&self, bci: Bci) -> bool {
        self.marks[bci.index()].contains(Marks::TARGET)
    }

    /// Whether a backward branch leads here.
    #[inline]
    pub fn is_loop_header(&self, bci: Bci) -> bool {
        self.marks[bci.index()].contains(Marks::LOOP_HEADER)
    }

    /// The positions after each `jsr`; empty in all but old class files.
    pub fn return_addresses(&self) -> &[Bci] {
        &self.returns
    }

    /// The instructions of the block that starts at `start`.
    pub fn instructions<'a>(&self, code: Code<'a>, start: Bci) -> impl Iterator<Item = Instruction<'a>> {
        code.instructions_from(start).take_while(move |next| next.bci == start || !self.is_start(next.bci))
    }
}
