//! The interpreter: every template, generated once.
//!
//! | | |
//! | --- | --- |
//! | `r12` | the `MethodData`, which the sites follow |
//! | `r13` | the current instruction in the stream |
//! | `rsp` | the top operand that is in the frame |
//! | `rax` | the top operand, if it is not |
//!
//! Each instruction ends with its own indirect jump, through the table for what it has left in `rax`. In a VM that can
//! be debugged, the tables lead to a [`checkpoint`] first.

mod checkpoint;
mod control;
mod entry;
mod operands;

use std::io;

use cortado_classfile::{BasicType, Opcode};
use cortado_platform::{Bytes, Owner, Reservation};
use cortado_runtime::code::{BlobKind, Dispatch, Fusion, MethodData, Quick, has_site, untyped};
use cortado_runtime::debugging::is_debuggable;
use cortado_runtime::frames::layout;
use cortado_x64::Size::*;
use cortado_x64::*;

use crate::bytecodes;
use crate::masm::{Masm, frame};
use crate::stubs::Service;
use crate::tier::Tier;
use entry::Entries;

const DATA: Reg = R12;
const STREAM: Reg = R13;
const OPCODES: usize = 1 << u8::BITS;

/// How many slots of the operand stack are in `rax`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Cached {
    Nothing,
    Word,
    /// A `long` or `double`.
    Pair,
}

impl Cached {
    const ALL: [Cached; 3] = [Cached::Nothing, Cached::Word, Cached::Pair];

    fn of(held: BasicType) -> Cached {
        Cached::ALL[held.slots()]
    }
}

/// The address of each opcode's template, for each [`Cached`].
#[derive(Clone, Copy)]
pub struct DispatchTable(u32);

impl DispatchTable {
    const LENGTH: usize = Cached::ALL.len() * OPCODES;

    pub fn new() -> io::Result<DispatchTable> {
        let size = Bytes::of::<[[u64; Self::LENGTH]; 2]>().align_up(Bytes::PAGE);
        let memory = Box::leak(Box::new(Reservation::low(Owner("dispatch tables"), size)?));
        memory.commit(memory.base(), size)?;
        Ok(DispatchTable(memory.base().get() as u32))
    }

    /// The tables that lead straight to the templates.
    fn direct(self) -> DispatchTable {
        DispatchTable(self.0 + if is_debuggable() { size_of::<[u64; Self::LENGTH]>() as u32 } else { 0 })
    }

    fn entry(self, cached: Cached, opcode: Reg) -> Mem {
        Mem::scaled(opcode, 8, (self.0 as usize + cached as usize * OPCODES * size_of::<u64>()) as i32)
    }

    fn fill(self, address: impl Fn(usize) -> u32) {
        // SAFETY: `new` committed this much for good, and no code that reads it has run yet.
        let entries = unsafe { &mut *(self.0 as usize as *mut [u64; Self::LENGTH]) };
        entries.iter_mut().enumerate().for_each(|(index, entry)| *entry = address(index).into());
    }
}

pub struct Interpreter {
    entries: Entries<u32>,
    pub resume: u32,
    pub run_instruction: u32,
    pub after_call: [u32; 3],
}

/// Where the instruction being generated finds its operands in the stream.
#[derive(Clone, Copy)]
struct Encoding {
    length: i32,
    /// The local of `iload_1` and its kin.
    implicit_local: Option<u16>,
    /// The first operand, if there is one.
    operand_at: i32,
    operand_size: Size,
}

struct Generator {
    masm: Masm,
    table: DispatchTable,
    templates: [[Option<Label>; OPCODES]; 3],
    /// Saves the frame's state and throws.
    null_pointer: Label,
    /// Counts a turn of the loop at the current instruction, and dispatches.
    loop_turn: Label,

    opcode: u8,
    encoding: Encoding,
    /// Absent until the template has shown how it wants to be entered.
    cached: Option<Cached>,
    /// The registers that the template has been given, as bits.
    taken: u16,
    floats_taken: u8,
    has_site_number: bool,
}

impl Interpreter {
    pub fn generate(table: DispatchTable) -> Interpreter {
        let mut masm = Masm::with_capacity(24 << 10);
        let (null_pointer, loop_turn) = (masm.label(), masm.label());
        let mut g = Generator {
            masm,
            table,
            templates: [[None; OPCODES]; 3],
            null_pointer,
            loop_turn,
            opcode: 0,
            encoding: Encoding::of(Opcode::Nop),
            cached: None,
            taken: 0,
            floats_taken: 0,
            has_site_number: false,
        };
        let entries = g.entries();
        for (number, &quick) in Quick::ALL.iter().enumerate() {
            g.quick((Opcode::COUNT + number) as u8, quick);
        }
        Opcode::all().for_each(|opcode| g.standard(opcode));
        Fusion::ALL.iter().for_each(|&fusion| g.fused(fusion));
        g.shared_paths();
        let resume = g.continuation(0, Cached::Nothing);
        let after_call = Cached::ALL.map(|result| g.continuation(Opcode::Invokestatic.length() as i32, result));
        let run_instruction = g.run_instruction();
        let checkpoints = is_debuggable().then(|| g.checkpoints());
        let impossible = g.masm.here();
        g.masm.ud2();

        let start = g.masm.install_essential(BlobKind::Interpreter);
        let address = |label| start + g.masm.offset_of(label).expect("a bound label");
        table.direct().fill(|index| address(g.templates.as_flattened()[index].unwrap_or(impossible)));
        checkpoints.inspect(|checkpoints| table.fill(|index| address(checkpoints.as_flattened()[index])));
        Interpreter {
            entries: entries.map(address),
            resume: address(resume),
            run_instruction: address(run_instruction),
            after_call: after_call.map(address),
        }
    }

    pub fn entry(&self, data: &MethodData) -> u32 {
        self.entries.of(data)
    }
}

impl Encoding {
    fn of(opcode: Opcode) -> Encoding {
        let operand_size = if opcode.length() == 2 || opcode == Opcode::Iinc { S8 } else { S16 };
        let implicit_local = opcode.implicit_local().map(|(_, local)| local);
        Encoding { length: opcode.length() as i32, implicit_local, operand_at: 1, operand_size }
    }
}

impl Generator {
    fn start(&mut self, opcode: u8, encoding: Encoding) {
        (self.opcode, self.encoding, self.cached) = (opcode, encoding, None);
        (self.taken, self.floats_taken, self.has_site_number) = (0, 0, false);
    }

    /// Makes `opcode` run the template of `original`.
    fn alias(&mut self, opcode: Opcode, original: Opcode) {
        self.templates.iter_mut().for_each(|table| table[opcode as usize] = table[original as usize]);
    }

    fn standard(&mut self, opcode: Opcode) {
        if let Some(original) = twin(opcode) {
            self.alias(opcode, original);
        } else if untyped(opcode) == opcode {
            self.start(opcode as u8, Encoding::of(opcode));
            self.instruction(opcode);
        }
    }

    fn fused(&mut self, Fusion { stands_in, first, second }: Fusion) {
        // A debugger may want to stop between the two.
        if is_debuggable() {
            return self.alias(stands_in, first);
        }
        self.start(stands_in as u8, Encoding::of(first));
        bytecodes::emit(self, general(first));
        self.masm.alu_imm(Alu::Add, S32, STREAM, self.encoding.length);
        let cached = self.cached.expect("the template has begun");
        self.start_shared(cached);
        self.encoding = Encoding::of(second);
        let likely = match second {
            Opcode::Getfield => Quick::GetField(BasicType::Int),
            Opcode::Invokevirtual => Quick::Invoke(Dispatch::Virtual, 1),
            Opcode::Invokespecial => Quick::Invoke(Dispatch::Direct, 0),
            _ => return self.instruction(second),
        };
        let otherwise = self.masm.label();
        self.masm.cmp_imm(S8, Mem::base(STREAM, 0), (likely.byte() as i8).into());
        self.masm.jcc(Cond::NotEqual, otherwise);
        bytecodes::emit_linked(self, likely);
        self.advance();
        self.masm.bind(otherwise);
        self.start_shared(cached);
        self.dispatch();
    }

    /// Runs a standard instruction, and goes on.
    fn instruction(&mut self, opcode: Opcode) {
        use Opcode::*;
        match opcode {
            Ldc => self.link_and_run(),
            Checkcast => self.link_test(Quick::CheckCast),
            Instanceof => self.link_test(Quick::InstanceOf),
            Goto | GotoW | Jsr | JsrW | Ret => self.jump(opcode),
            Tableswitch => self.table_switch(),
            Lookupswitch => self.lookup_switch(),
            Wide => self.wide(),
            Ireturn | Lreturn | Return => {
                bytecodes::return_value(self, opcode.pops().first().copied().unwrap_or(BasicType::Void));
            }
            _ => {
                match opcode {
                    Newarray => bytecodes::new_array_of(self, Self::primitive_array_class),
                    Multianewarray => self.new_multi_array(),
                    _ => bytecodes::emit(self, general(opcode)),
                }
                self.advance();
            }
        }
    }

    fn quick(&mut self, opcode: u8, quick: Quick) {
        self.start(
            opcode,
            Encoding::of(if matches!(quick, Quick::NearConstant(_)) { Opcode::Ldc } else { Opcode::LdcW }),
        );
        match quick {
            Quick::NarrowReturn(result) => bytecodes::return_value(self, result),
            Quick::UnlockAndReturn => self.unlock_and_return(),
            Quick::RegisterAndReturn => {
                bytecodes::register_receiver(self);
                bytecodes::return_value(self, BasicType::Void);
            }
            _ => {
                bytecodes::emit_linked(self, quick);
                self.advance();
            }
        }
    }

    /// Goes on with the next instruction.
    fn advance(&mut self) {
        let length = self.encoding.length;
        self.masm().movzx(S8, RBX, Mem::base(STREAM, length));
        self.masm.alu_imm(Alu::Add, S32, STREAM, length);
        self.dispatch_opcode();
    }

    /// Goes on with the current instruction.
    fn dispatch(&mut self) {
        self.masm().movzx(S8, RBX, Mem::base(STREAM, 0));
        self.dispatch_opcode();
    }

    fn dispatch_opcode(&mut self) {
        let cached = self.cached.expect("the template has begun");
        self.masm.jmp_indirect(self.table.entry(cached, RBX));
    }

    /// Goes on with the same instruction, as the opcode in `ebx`.
    fn dispatch_again(&mut self) {
        let cached = self.cached.expect("the template has begun");
        self.masm.jmp_indirect(self.table.direct().entry(cached, RBX));
    }

    /// The start of code that no opcode leads to.
    fn start_shared(&mut self, cached: Cached) {
        self.start(0, Encoding::of(Opcode::Nop));
        self.cached = Some(cached);
    }

    fn shared_paths(&mut self) {
        self.start_shared(Cached::Nothing);
        self.masm.bind(self.null_pointer);
        self.call(Service::ThrowNull.address());
        self.turn_loop();
    }

    /// Takes a frame up again from its header, `skip` bytes further on.
    fn continuation(&mut self, skip: i32, result: Cached) -> Label {
        let start = self.masm.here();
        self.start_shared(Cached::Nothing);
        self.come_back(result);
        self.encoding.length = skip;
        self.advance();
        start
    }

    /// Restores the interpreter's registers from the frame, and keeps the result in `rax`.
    fn come_back(&mut self, result: Cached) {
        reload(&mut self.masm);
        self.masm.movsx(S64, S32, R11, frame(layout::OPERAND_TOP));
        self.masm.lea(S64, RSP, Mem::indexed(RBP, R11, 1, 0));
        if result == Cached::Word {
            self.masm.mov(S32, RAX, RAX);
        }
        self.cached = Some(result);
    }
}

/// Completes the frame's header, for a top operand at `top`. Changes `temp`.
fn save(m: &mut Masm, top: Reg, temp: Reg) {
    m.store(S32, frame(layout::STREAM), STREAM);
    m.load(S32, temp, top);
    m.alu(Alu::Sub, S32, temp, RBP);
    m.store(S32, frame(layout::OPERAND_TOP), temp);
}

/// Makes room for the most operands that the method has, as its baseline frame does. Changes `r11`.
fn claim_whole_frame(m: &mut Masm) {
    m.mov(S32, R11, Mem::base(DATA, MethodData::FRAME_SIZE_OFFSET));
    m.mov(S64, RSP, RBP);
    m.alu(Alu::Sub, S64, RSP, R11);
}

fn reload(m: &mut Masm) {
    m.mov(S32, STREAM, frame(layout::STREAM));
    m.mov(S32, DATA, frame(layout::METHOD_DATA));
}

/// `iload` for `iload_1`, and so on.
fn general(opcode: Opcode) -> Opcode {
    opcode.implicit_local().map_or(opcode, |(general, _)| general)
}

/// An earlier opcode that does the same.
fn twin(opcode: Opcode) -> Option<Opcode> {
    use Opcode::*;
    match opcode {
        Faload | Aaload => Some(Iaload),
        Daload => Some(Laload),
        Fastore => Some(Iastore),
        Dastore => Some(Lastore),
        Sastore => Some(Castore),
        Freturn | Areturn => Some(Ireturn),
        Dreturn => Some(Lreturn),
        Ldc | Checkcast | Instanceof => None,
        _ => has_site(opcode).then_some(Ldc),
    }
}
