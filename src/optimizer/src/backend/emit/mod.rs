//! Machine code for allocated LIR. Rare paths follow all blocks, and constants and jump tables follow those.

mod calls;
mod control;
mod float;
mod integer;
mod memory;
mod moves;
mod objects;
mod operands;
mod sites;
mod vector;

use cortado_runtime::code::tiering;
use cortado_runtime::frames::layout::{self, SLOT_SIZE, STACK_ALIGNMENT, UNCHECKED_FRAME_SIZE};
use cortado_runtime::optimized::ORIGINAL_PC;
use cortado_templates::masm::{self, METHOD, Masm};
use cortado_x64::Size::{S32, S64};
use cortado_x64::*;
use rustc_hash::FxHashMap;

use self::moves::Storage;
use self::sites::Sites;
use super::convention::{Passed, argument_places};
use super::layout::Layout;
use super::lir::{BlockId, Function, Inst, Kind};
use super::regalloc::{Allocation, Edit};
use super::{Compiled, Options, TooLarge};
use crate::ir::{Entry, Graph, Table, Type};
use crate::vm::method_of_id;

/// An OSR entry does not check the stack, so a frame must fit well within the zone beyond the limit.
const LARGEST_FRAME: u32 = 16 << 10;
const LOOP_ALIGNMENT: u32 = 32;

/// Code that is emitted after all blocks, with the instruction that asked for it current again.
type ColdPath<'a> = (Label, usize, Box<dyn FnOnce(&mut Emitter<'a>) + 'a>);

struct Emitter<'a> {
    graph: &'a Graph,
    function: &'a Function,
    allocation: &'a Allocation,
    layout: &'a Layout,
    options: Options,
    m: Masm,
    start: Label,
    /// For each block, the label that a branch to it goes to.
    labels: Table<BlockId, Label>,
    /// The label of the block that follows the present one.
    next: Option<Label>,
    block: BlockId,
    at: usize,
    inst: &'a Inst,
    /// How many slots lie between the frame pointer and the first spill slot.
    reserved_slots: u32,
    frame_size: u32,
    sites: Sites,
    cold_paths: Vec<ColdPath<'a>>,
    /// Sixteen bytes each, with the value in both halves.
    constants: FxHashMap<u64, Label>,
    jump_tables: FxHashMap<u32, (Label, Vec<Label>)>,
}

fn size_of_type(ty: Type) -> Size {
    if matches!(ty, Type::I64 | Type::F64) { S64 } else { S32 }
}

pub fn emit(
    graph: &Graph,
    function: &Function,
    allocation: &Allocation,
    options: Options,
) -> Result<Compiled, TooLarge> {
    let reserved_bytes = match graph.entry {
        Entry::Osr { .. } => method_of_id(graph.method).bytecode().map_or(0, layout::baseline_size),
        Entry::Call if function.insts.iter().any(|inst| inst.kind.is_safepoint()) => ORIGINAL_PC.unsigned_abs(),
        Entry::Call => 0,
    };
    let slots = allocation.homes.slot_count + outgoing_slots(function);
    let frame_size = (reserved_bytes + slots * SLOT_SIZE as u32).next_multiple_of(STACK_ALIGNMENT);
    if frame_size > LARGEST_FRAME {
        return Err(TooLarge);
    }
    let layout = Layout::compute(function, |block| moves::only_jumps(function, allocation, block));
    let mut m = Masm::with_capacity(8 * function.insts.len() + 256);
    m.list_wide_fields();
    let mut labels = Table::with_capacity(function.blocks.len());
    function.blocks.keys().for_each(|_| _ = labels.push(m.label()));
    for block in function.blocks.keys() {
        labels[block] = labels[layout.target[block]];
    }
    let mut emitter = Emitter {
        graph,
        function,
        allocation,
        layout: &layout,
        options,
        start: m.here(),
        m,
        labels,
        next: None,
        block: BlockId::ENTRY,
        at: 0,
        inst: &function.insts[0],
        reserved_slots: reserved_bytes / SLOT_SIZE as u32,
        frame_size,
        sites: Sites::new(graph, function),
        cold_paths: Vec::new(),
        constants: FxHashMap::default(),
        jump_tables: FxHashMap::default(),
    };
    emitter.prologue();
    for (position, &block) in layout.order.iter().enumerate() {
        emitter.next = layout.order.get(position + 1).map(|&next| emitter.labels[next]);
        if layout.aligned[block] {
            emitter.m.align(LOOP_ALIGNMENT);
        }
        emitter.m.bind(emitter.labels[block]);
        emitter.emit_block(block);
    }
    Ok(emitter.finish())
}

fn outgoing_slots(function: &Function) -> u32 {
    let calls = function.insts.iter().filter(|inst| matches!(inst.kind, Kind::Call(_) | Kind::LeafCall(_)));
    let places = calls.flat_map(|inst| {
        argument_places(inst.kind, function.operands_of(inst).iter().map(|operand| function.vregs[operand.vreg].ty))
    });
    // The last argument may be a `long`, whose second slot the callee may read.
    places.map(|place| if let Passed::OnStack(slot) = place { slot as u32 + 2 } else { 0 }).max().unwrap_or(0)
}

impl<'a> Emitter<'a> {
    fn prologue(&mut self) {
        if matches!(self.graph.entry, Entry::Osr { .. }) {
            return self.m.lea(S64, RSP, masm::frame(-(self.frame_size as i32)));
        }
        let needed = self.frame_size.max(self.deoptimized_size());
        let is_large = needed > UNCHECKED_FRAME_SIZE;
        if is_large || self.function.insts.iter().any(|inst| matches!(inst.kind, Kind::Call(_))) {
            // The interpreter knows how to poll and how to overflow, and nothing has changed yet.
            let method = method_of_id(self.graph.method);
            let unoptimized = self.m.cold(move |m| {
                m.mov_imm(METHOD, method.address().into());
                m.jmp_absolute(tiering::lasting_entry(method));
            });
            if is_large {
                self.m.lea(S64, R11, Mem::base(RSP, -(needed as i32)));
            }
            self.m.compare_stack_limit(if is_large { R11 } else { RSP });
            self.m.jcc(Cond::Below, unoptimized);
        }
        self.m.enter_frame();
        if self.frame_size != 0 {
            self.m.alu_imm(Alu::Sub, S64, RSP, self.frame_size as i32);
        }
    }

    fn epilogue(&mut self) {
        // Unlike `leave`, this keeps the stack pointer independent of a load.
        if self.frame_size != 0 {
            self.m.alu_imm(Alu::Add, S64, RSP, self.frame_size as i32);
        }
        self.m.pop(RBP);
    }

    /// A block may be emitted more than once: nothing in it depends on where it stands.
    fn emit_block(&mut self, block: BlockId) {
        let (function, allocation) = (self.function, self.allocation);
        self.block = block;
        allocation.stored_params(function, block).for_each(|edit| self.edit(edit));
        for at in function.blocks[block].insts.range() {
            (self.at, self.inst) = (at, &function.insts[at]);
            let assignment = allocation.assignments[at];
            allocation.edits(assignment.edits).for_each(|edit| self.edit(edit));
            self.emit_inst();
            if let (Some(vreg), Some(from)) = (self.inst.result, assignment.result)
                && allocation.homes.is_stored_early(vreg)
            {
                self.edit(Edit::Spill { vreg, from });
            }
        }
    }

    fn emit_inst(&mut self) {
        let reads_float = || !self.is_in_memory(0) && self.operand_type(0).is_float();
        match self.inst.kind {
            Kind::Argument => self.normalize_result(),
            Kind::CaughtException | Kind::KeepAlive => {}
            Kind::FromFrame(offset) => {
                self.copy(self.result_type(), Storage::Register(self.result()), Storage::Memory(masm::frame(offset)))
            }
            Kind::Unary(op) if self.result_type().is_float() || reads_float() => self.float_unary(op),
            Kind::Unary(op) => self.integer_unary(op),
            Kind::Binary(op) if reads_float() => self.float_binary(op),
            Kind::Binary(op) => self.integer_binary(op),
            Kind::Fma => self.fma(),
            Kind::Lea => self.lea(),
            Kind::Vector(op) => self.vector(op),
            Kind::Compare if reads_float() => self.float_compare(),
            Kind::Compare => self.integer_compare(),
            Kind::CompareByte => self.compare_byte(),
            Kind::TestBits => self.test_bits(),
            Kind::TryArithmetic(op) => self.try_arithmetic(op),
            Kind::TestSubclass => self.test_subclass(),
            Kind::SetIf(test) => self.set_if(test),
            Kind::Select(test) => self.select(test),
            Kind::Load(ty, barrier) => self.load(ty, barrier),
            Kind::Store(ty, barrier) => self.store(ty, barrier),
            Kind::Update(op, ty) => self.update(op, ty),
            Kind::Atomic(op, ty) => self.atomic(op, ty),
            Kind::Fence(fence) => self.fence(fence),
            Kind::New | Kind::NewArray => self.allocate(),
            Kind::MonitorEnter | Kind::MonitorExit => self.monitor(),
            Kind::Guard(test, reason) => self.guard(test, reason),
            Kind::Poll => self.poll(),
            Kind::Call(target) => self.call(target),
            Kind::LeafCall(function) => self.leaf_call(function),
            Kind::Jump => self.follow_edge(),
            Kind::Branch(test) => self.branch(test),
            Kind::Switch(table) => self.switch(table),
            Kind::Catch => self.go_to(0),
            Kind::Return => self.leave_with_result(),
            Kind::Throw => self.throw(),
            Kind::Deopt(reason) => self.deoptimize(reason),
            Kind::Unreachable => self.m.ud2(),
        }
    }

    fn finish(mut self) -> Compiled {
        for (label, at, emit) in std::mem::take(&mut self.cold_paths) {
            (self.at, self.inst) = (at, &self.function.insts[at]);
            self.m.bind(label);
            emit(&mut self);
        }
        self.m.emit_cold_paths();
        let instruction_bytes = self.m.offset();
        if !self.constants.is_empty() || !self.jump_tables.is_empty() {
            self.m.align(16);
        }
        for (&bits, &label) in &self.constants {
            self.m.bind(label);
            (0..2).for_each(|_| self.m.data_quad(bits));
        }
        for (label, targets) in self.jump_tables.values() {
            self.m.bind(*label);
            targets.iter().for_each(|&target| self.m.data_address(target));
        }
        let metadata = self.describe_sites();
        Compiled {
            method: method_of_id(self.graph.method),
            masm: self.m,
            instruction_bytes,
            frame_size: self.frame_size,
            metadata,
        }
    }

    /// The start of a rare path of the present instruction.
    fn cold(&mut self, emit: impl FnOnce(&mut Emitter<'a>) + 'a) -> Label {
        let label = self.m.label();
        self.cold_paths.push((label, self.at, Box::new(emit)));
        label
    }

    /// Sixteen aligned bytes that hold `bits` twice.
    fn constant(&mut self, bits: u64) -> Mem {
        Mem::label(*self.constants.entry(bits).or_insert_with(|| self.m.label()))
    }
}
