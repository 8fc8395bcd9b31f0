//! The baseline compiler: one pass that runs the template of each instruction of a method.
//!
//! Within a block, operands stay where they are: in registers, as constants, or in the locals that they were loaded
//! from. Locals are always in the frame, and between blocks so are the operands, which makes the frame the
//! interpreter's. An instruction that is not linked yet checks the stream, and reads its site as the interpreter does.

mod checkpoint;
mod control;
mod leaves;
mod linked;
mod operands;

use std::cell::LazyCell;

use cortado_classfile::{BasicType, Bci, Blocks, Code, FrameMaps, Instruction, Opcode, OpcodeFlags};
use cortado_runtime::code::{BaselineCode, Blob, BlobKind, Link, MethodData, Profile, Stop, has_site, tiering};
use cortado_runtime::frames::layout;
use cortado_runtime::{Class, options};
use cortado_x64::Size::*;
use cortado_x64::*;

use crate::bytecodes;
use crate::masm::{ARGUMENTS, Masm, argument, frame};
use crate::stubs::{Service, Stub};
use crate::tier::Tier;
pub use leaves::getter_access;
use operands::Operands;

/// From this version on, dead code is verified too, and there are no subroutines.
const FULLY_VERIFIED_VERSION: u16 = 51;

/// A [`Stop`] whose code may not have been emitted yet.
struct PendingStop {
    label: Label,
    /// Bytes past the label.
    skew: u32,
    bci: Bci,
    depth: usize,
}

/// The start of a block that is jumped to.
#[derive(Clone, Copy)]
struct Target {
    label: Label,
    /// The depth of the operand stack, once a jump to here has been compiled.
    depth: Option<u16>,
}

struct Compiler {
    masm: Masm,
    data: &'static MethodData,
    code: Code<'static>,
    blocks: Blocks,
    /// By block.
    targets: Vec<Target>,
    profile: &'static Profile,
    /// Whether to count, which is in vain without an optimizer.
    counts: bool,
    traps_on_null: bool,
    /// Whether local 0 always holds the receiver.
    keeps_this: bool,
    stops: Vec<PendingStop>,
    operands: Operands,

    instruction: Instruction<'static>,
    /// Absent if the instruction has no site, or is not linked yet.
    link: Option<Link>,
    /// The bytes to pop after the call in progress.
    pushed_arguments: i32,
}

pub fn compile(data: &'static MethodData) -> Option<&'static Blob> {
    let code = data.code();
    let mut masm = Masm::with_capacity(code.bytes().len() * 12 + 128);
    let blocks = Blocks::of(code);
    let overwrites_this = |it: Instruction<'_>| it.opcode.is(OpcodeFlags::STORES) && it.local() == 0;
    let mut compiler = Compiler {
        targets: blocks.starts().iter().map(|_| Target { label: masm.label(), depth: None }).collect(),
        masm,
        data,
        code,
        blocks,
        profile: Profile::of(data),
        counts: tiering::has_optimizer(),
        traps_on_null: options::get().implicit_null_checks,
        keeps_this: !data.method().flags.is_static() && !code.instructions().any(overwrites_this),
        stops: Vec::new(),
        operands: Operands::new(code.max_locals().into()),
        instruction: code.instruction_at(Bci(0)),
        link: None,
        pushed_arguments: 0,
    };
    match leaves::Leaf::of(data).filter(|_| !data.method().is_root_constructor()) {
        Some(leaf) => leaf.emit_method(&mut compiler.masm),
        None => {
            compiler.prologue();
            compiler.body();
        }
    }
    compiler.finish()
}

impl Compiler {
    fn prologue(&mut self) {
        let (method, size) = (self.data.method(), self.data.frame_size());
        let slots = usize::from(method.argument_slots);
        let is_large = size > layout::UNCHECKED_FRAME_SIZE;
        let m = &mut self.masm;
        m.enter_frame();
        m.alu_imm(Alu::Sub, S64, RSP, if is_large { layout::size_with(slots) } else { size } as i32);
        for number in 0..slots {
            let reg = m.in_register(S64, argument(number).into(), RAX);
            m.store(S64, frame(layout::slot(number)), reg);
        }
        if method.flags.is_synchronized() {
            if method.flags.is_static() {
                m.mov(S32, RDI, Mem::absolute(method.holder().mirror_cell().address()));
            }
            m.store(S32, frame(layout::LOCK), RDI);
        }

        let (back, bottom) = (m.label(), frame(-(size as i32)));
        let slow = self.cold_call(Stub::EnterMethod.address(), Some(back));
        let m = &mut self.masm;
        if is_large {
            m.lea(S64, RAX, bottom);
        }
        m.compare_stack_limit(if is_large { RAX } else { RSP });
        m.jcc(Cond::Below, slow);
        if self.counts {
            m.unary(Unary::Dec, S32, Mem::absolute(self.data.address()).offset(MethodData::CALLS_OFFSET));
            m.jcc(Cond::Sign, slow);
        }
        m.bind(back);
        if is_large {
            m.lea(S64, RSP, bottom);
        }
        self.call_with_lock(Stub::Lock);
    }

    /// Does nothing unless the method is synchronized.
    fn call_with_lock(&mut self, stub: Stub) {
        if self.data.method().flags.is_synchronized() {
            self.flush();
            self.masm.mov(S32, RSI, frame(layout::LOCK));
            self.call(stub.address());
        }
    }

    fn body(&mut self) {
        let method = self.data.method();
        // Passing forward finds the depth of nearly every block. The maps know the rest, and which code is dead.
        let maps = LazyCell::new(|| FrameMaps::of(method.info()));
        let trusts_dead_code = method.pool().file.major_version() >= FULLY_VERIFIED_VERSION;
        for handler in self.code.handlers().filter(|_| trusts_dead_code) {
            self.targets[self.blocks.containing(handler.target)].depth = Some(1);
        }

        let (mut next, mut falls_through, mut has_paused) = (Bci(0), true, true);
        while next.index() < self.code.bytes().len() {
            self.instruction = self.code.instruction_at(next);
            if self.blocks.is_target(next) {
                falls_through = self.start_block(falls_through, |bci| maps.stack_depth(bci));
            }
            if falls_through {
                if has_paused || self.blocks.is_target(next) {
                    self.checkpoint();
                }
                self.emit_instruction();
                has_paused = self.may_have_paused();
                self.operands.end_instruction();
                falls_through = !self.instruction.opcode.is(OpcodeFlags::ENDS);
            }
            next = self.instruction.next();
        }
    }

    /// Returns whether the block can be reached.
    fn start_block(&mut self, falls_through: bool, look_up_depth: impl FnOnce(Bci) -> Option<u16>) -> bool {
        let bci = self.instruction.bci;
        let target = self.targets[self.blocks.containing(bci)];
        if falls_through {
            self.flush();
        }
        self.masm.bind(target.label);
        if !falls_through {
            let Some(depth) = target.depth.or_else(|| look_up_depth(bci)) else { return false };
            self.operands.reset(depth.into());
        }
        if self.blocks.is_loop_header(bci) {
            let back = self.masm.label();
            let slow = self.cold_call(Stub::TurnLoop.address(), Some(back));
            self.masm.unary(Unary::Dec, S32, Mem::absolute(self.data.address()).offset(MethodData::LOOP_TURNS_OFFSET));
            self.masm.jcc(Cond::Sign, slow);
            self.masm.bind(back);
        }
        true
    }

    fn emit_instruction(&mut self) {
        use Opcode::*;
        let instruction = self.instruction;
        match instruction.opcode {
            opcode if has_site(opcode) => self.emit_with_site(),
            Goto | Jsr => self.jump(),
            Ret => self.return_from_subroutine(),
            Tableswitch | Lookupswitch => self.switch(),
            Ireturn | Lreturn | Freturn | Dreturn | Areturn | Return => {
                self.call_with_lock(Stub::Unlock);
                if self.data.method().is_root_constructor() {
                    self.flush();
                    bytecodes::register_receiver(self);
                }
                bytecodes::return_value(self, self.data.method().result_type);
            }
            Newarray => {
                let class = Class::primitive_array(instruction.element_type().expect("a verified newarray"));
                bytecodes::new_array_of(self, |_| class.address().into());
            }
            Multianewarray => {
                self.call(Service::NewMultiArray.address());
                self.shuffle(instruction.dimensions().into(), &[]);
                self.push(BasicType::Reference, RAX);
            }
            opcode => bytecodes::emit(self, opcode),
        }
    }

    /// Records that the frame holds `depth` operands when execution is `skew` bytes past `label`.
    fn stop(&mut self, label: Label, skew: u32, depth: usize) {
        self.stops.push(PendingStop { label, skew, bci: self.instruction.bci, depth });
    }

    /// Cold code that calls `address` with the operands, which are flushed, and goes on at `back`.
    fn cold_call(&mut self, address: u32, back: Option<Label>) -> Label {
        let returned = self.masm.label();
        self.stop(returned, 0, self.operands.depth());
        self.masm.cold(move |m| {
            m.call_absolute(address);
            m.bind(returned);
            back.into_iter().for_each(|back| m.jmp(back));
        })
    }

    fn finish(mut self) -> Option<&'static Blob> {
        self.masm.emit_cold_paths();
        // The return address of a last call must lie within the blob, and differ from that of any trap.
        self.masm.int3();
        let offset = |label| self.masm.offset_of(label);
        let stop = |it: &PendingStop| Stop {
            offset: offset(it.label).expect("a stop is emitted") + it.skew,
            bci: it.bci.0 as u16,
            depth: it.depth as u16,
        };
        let mut stops: Box<[Stop]> = self.stops.iter().map(stop).collect();
        stops.sort_by_key(|stop| stop.offset);

        let loops = self.blocks.starts().iter().copied().filter(|&bci| self.blocks.is_loop_header(bci));
        let entry = |bci: Bci| {
            let offset = offset(self.targets[self.blocks.containing(bci)].label)?;
            Some(Stop { offset, bci: bci.0 as u16, depth: 0 })
        };
        let mut entries: Vec<_> =
            loops.chain(self.code.handlers().map(|handler| handler.target)).filter_map(entry).collect();
        entries.sort_by_key(|entry| entry.bci);
        entries.dedup_by_key(|entry| entry.bci);
        self.masm.install(BlobKind::Baseline(BaselineCode::new(self.data, stops, entries.into())))
    }
}
