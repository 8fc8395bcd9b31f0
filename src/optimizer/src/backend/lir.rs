//! The low-level IR: machine operations on virtual registers, still in SSA form, with blocks in allocation order.
//!
//! A test and its user are two adjacent instructions, joined by the flags. An instruction with an [`Address`] reads
//! or writes memory in place of its last operand.

use std::ops::Range;

use cortado_x64::{Alu, Cond};
use smallvec::SmallVec;

use super::registers::{Register, RegisterSet};
use crate::ir::{
    Atomic, Barrier, Binary, Fence, Id, MemType, Reason, RootCell, State, Table, Target, Type, Unary, Value, Vector,
};

crate::ir::define_id! {
    /// A virtual register.
    pub Vreg, "r"
}

crate::ir::define_id! {
    /// A block, numbered in allocation order.
    pub BlockId, "l"
}

crate::ir::define_id! {
    pub LoopId, "loop"
}

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);
}

/// The index of an instruction.
pub type Position = u32;

/// A run of items in a vector that many share.
#[derive(Clone, Copy, Default, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where a value comes from. All but `Computed` can be remade anywhere, so no instruction defines them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Origin {
    Computed,
    Constant(i64),
    Object(RootCell),
    Thread,
    /// The full address of the object that this reference names.
    AddressOf(Vreg),
}

#[derive(Clone, Debug)]
pub struct VregData {
    pub ty: Type,
    pub origin: Origin,
    /// For a reference, the register of its `AddressOf`.
    pub address: Option<Vreg>,
    /// A register that a user wants it in.
    pub preferred: Option<Register>,
    /// A value that is best kept in the same register: a block parameter, or a result computed in place.
    pub flows_into: Option<Vreg>,
}

/// Where an instruction accepts an operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Need {
    Register,
    RegisterOrMemory,
    /// The instruction moves it where it wants, so it may even be in a register that the instruction destroys.
    Anywhere,
    /// It is not read, but must still exist.
    Alive,
    /// It is encoded in the instruction.
    Constant,
}

impl Need {
    #[inline]
    pub fn prefers_register(self) -> bool {
        !matches!(self, Need::Alive | Need::Constant)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: Vreg,
    pub need: Need,
}

/// Which registers of its dying operands an instruction's result may take.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Output {
    /// Any: all operands are read before the result is written.
    Anywhere,
    OverFirst,
    /// That of the first or the second.
    OverEither,
    /// None.
    Apart,
    /// This one, which is among those that the instruction destroys.
    Fixed(Register),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Base {
    /// An operand that is a reference.
    Object,
    /// An operand that is an address.
    Register,
    Thread,
    None,
}

/// A memory operand. Its base, if that is an operand, and then its index are the operands from `first` on.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Base,
    pub first: u8,
    /// The logarithm of the scale, if there is an index.
    pub shift: Option<u8>,
    pub offset: i32,
    /// What a fault of the access counts as, if the instruction has a state.
    pub on_fault: Option<Reason>,
}

/// What to read from the flags. A comparison of floats sets the parity flag for NaN.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Test {
    Is(Cond),
    OrderedAndEqual,
    UnorderedOrUnequal,
}

impl Test {
    pub fn negated(self) -> Test {
        match self {
            Test::Is(cond) => Test::Is(cond.negated()),
            Test::OrderedAndEqual => Test::UnorderedOrUnequal,
            Test::UnorderedOrUnequal => Test::OrderedAndEqual,
        }
    }
}

/// An operation. Those that the IR has too take the same operands, and their types come from the operands and result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// What the caller has left in the result's register.
    Argument,
    /// What the method finds at this offset from the frame pointer: an argument, or at an OSR entry a local.
    FromFrame(i32),
    Unary(Unary),
    Binary(Binary),
    Fma,
    /// The value of its address.
    Lea,
    Vector(Vector),

    /// Sets the flags. A constant first operand is the right-hand side of a comparison with memory.
    Compare,
    /// `constant`: sets the flags for a byte in memory against it.
    CompareByte,
    /// Sets the flags from the bits that two operands have in common.
    TestBits,
    /// Sets the overflow flag from a sum, difference or product, made in a temporary.
    TryArithmetic(Binary),
    /// `class, super`: sets `Equal` if the first is assignable to the second.
    TestSubclass,
    /// 1 or 0.
    SetIf(Test),
    /// `if_false, if_true`
    Select(Test),

    Load(MemType, Barrier),
    Store(MemType, Barrier),
    /// `operand`: updates memory in place.
    Update(Alu, MemType),
    Atomic(Atomic, MemType),
    Fence(Fence),
    KeepAlive,

    New,
    NewArray,
    MonitorEnter,
    MonitorExit,
    /// Deoptimizes unless the test holds.
    Guard(Test, Reason),
    Poll,
    Call(Target),
    /// Calls a C function that reaches no safepoint.
    LeafCall(usize),
    CaughtException,

    Jump,
    Branch(Test),
    Switch(u32),
    Catch,
    Return,
    Throw,
    Deopt(Reason),
    Unreachable,
}

impl Kind {
    #[inline]
    pub fn is_terminator(self) -> bool {
        use Kind::*;
        matches!(self, Jump | Branch(_) | Switch(_) | Catch | Return | Throw | Deopt(_) | Unreachable)
    }

    #[inline]
    pub fn is_safepoint(self) -> bool {
        matches!(self, Kind::New | Kind::NewArray | Kind::MonitorEnter | Kind::Poll | Kind::Call(_))
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub operands: Span,
    pub address: Option<Address>,
    pub result: Option<Vreg>,
    pub output: Output,
    /// How many general registers it needs for itself.
    pub temps: u8,
    pub clobbers: RegisterSet,
    /// With an address, the state is where a fault of the access leads.
    pub state: Option<State>,
}

#[derive(Clone, Debug)]
pub struct BlockData {
    pub params: SmallVec<[Vreg; 4]>,
    pub insts: Span,
    pub predecessors: SmallVec<[BlockId; 4]>,
    pub successors: SmallVec<[BlockId; 4]>,
    /// Never zero.
    pub frequency: f32,
    pub innermost_loop: Option<LoopId>,
}

/// A loop is a run of blocks, from its header to `last`.
#[derive(Clone, Debug)]
pub struct LoopData {
    pub header: BlockId,
    pub last: BlockId,
    pub insts: Span,
    pub parent: Option<LoopId>,
}

impl LoopData {
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> {
        (self.header.index()..=self.last.index()).map(BlockId::new)
    }
}

#[derive(Default)]
pub struct Function {
    pub blocks: Table<BlockId, BlockData>,
    pub loops: Table<LoopId, LoopData>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub vregs: Table<Vreg, VregData>,
    pub vreg_of: Table<Value, Option<Vreg>>,
    /// For each state in use, the computed values that it and its callers name, once each.
    pub state_spans: Table<State, Option<Span>>,
    pub state_vregs: Vec<Vreg>,
}

impl Function {
    #[inline]
    pub fn operands_of(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands.range()]
    }

    #[inline]
    pub fn state_uses(&self, inst: &Inst) -> &[Vreg] {
        inst.state.and_then(|state| self.state_spans[state]).map_or(&[], |span| &self.state_vregs[span.range()])
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> &Inst {
        &self.insts[self.blocks[block].insts.end as usize - 1]
    }

    pub fn is_loop_header(&self, block: BlockId) -> bool {
        self.blocks[block].innermost_loop.is_some_and(|id| self.loops[id].header == block)
    }
}
