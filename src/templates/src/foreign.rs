//! The stubs of the foreign function API. The class library has already classified each argument for the System V
//! convention, so a stub only moves words and changes the thread's state.
//!
//! A down-call stub is entered like a method, from `MethodHandle.linkToNative`. Its frame is the exit frame, so stack
//! walks never see it. An up-call stub saves C's argument registers and leaves the rest to Rust.

use std::mem::offset_of;

use cortado_classfile::BasicType;
use cortado_runtime::Thread;
use cortado_runtime::code::BlobKind;
use cortado_runtime::frames::{Anchor, layout};
use cortado_runtime::threads::State;
use cortado_x64::Size::*;
use cortado_x64::*;

use crate::masm::*;

const WORD: i32 = layout::SLOT_SIZE;
/// Holds the function's address. C passes nothing in it.
const TARGET: Reg = R11;
const SCRATCH: Reg = R10;
/// C preserves these two for us, and Java code expects nothing to be preserved.
const RESULT_BUFFER: Reg = RBX;
const ERRNO_BUFFER: Reg = R12;

/// The registers that C takes integers in, then `rax`, which tells a variadic function how many vectors it gets.
const INTEGER_ARGUMENTS: [Reg; 7] = [RDI, RSI, RDX, RCX, R8, R9, RAX];
const INTEGER_RESULTS: [Reg; 2] = [RAX, RDX];

/// Where C expects a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Place {
    /// By the processor's number for the register.
    Integer(u8),
    Vector(u8),
    /// By the offset from the first argument on the stack.
    Stack(u32),
    /// The function to call.
    Target,
    /// The address at which a result of several registers is stored.
    ResultBuffer,
    /// The address at which `errno` is stored.
    ErrnoBuffer,
}

impl Place {
    /// The room that a register takes in a result buffer.
    pub fn size_in_buffer(self) -> usize {
        if matches!(self, Place::Vector(_)) { size_of::<VectorWords>() } else { size_of::<u64>() }
    }
}

/// The shape of a call to C.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Downcall {
    /// A reference stands for an address: an array or null, then a `long` offset that is not listed.
    pub arguments: Vec<(BasicType, Place)>,
    pub results: Vec<Place>,
    /// False for a critical function, during which the thread cannot be stopped and so no object moves.
    pub leaves_java: bool,
}

impl Downcall {
    /// The address of a new stub. `None` if the code cache is full.
    pub fn generate(&self) -> Option<u32> {
        let m = &mut Masm::default();
        m.enter_frame();
        self.move_arguments(m);
        if self.leaves_java {
            m.store(S64, Mem::base(THREAD, Anchor::OFFSET), RBP);
            m.store_imm(S32, thread(Thread::STATE_OFFSET), State::Native as i32);
        }
        m.call_indirect(TARGET);
        self.move_results(m);
        if self.arguments.iter().any(|&(_, place)| place == Place::ErrnoBuffer) {
            m.mov(S64, RDI, ERRNO_BUFFER);
            call_keeping_result(m, store_errno as *const ());
        }
        if self.leaves_java {
            come_back(m);
        }
        m.leave();
        m.ret();
        m.install(BlobKind::Stub("down-call")).map(|blob| blob.start)
    }

    /// Java's argument registers go to the frame first, so that no move overwrites another's source.
    fn move_arguments(&self, m: &mut Masm) {
        const ADDRESS_SLOTS: usize = 3;
        let slots_of = |kind: BasicType| if kind.is_reference() { ADDRESS_SLOTS } else { kind.slots() };
        let stack_ends = self.arguments.iter().map(|(_, place)| match place {
            Place::Stack(offset) => *offset as i32 + WORD,
            _ => 0,
        });
        let slots: usize = self.arguments.iter().map(|&(kind, _)| slots_of(kind)).sum();
        ARGUMENTS.iter().take(slots).for_each(|&reg| m.push(reg));
        m.alu_imm(Alu::Sub, S64, RSP, stack_ends.max().unwrap_or(0));
        m.align_stack();

        let mut slot = 0;
        for &(kind, place) in &self.arguments {
            let reg = match place {
                Place::Integer(number) => Reg::new(number),
                Place::Vector(_) | Place::Stack(_) => SCRATCH,
                Place::Target => TARGET,
                Place::ResultBuffer => RESULT_BUFFER,
                Place::ErrnoBuffer => ERRNO_BUFFER,
            };
            m.mov(size_of_value(kind), reg, pushed_argument(slot));
            if kind.is_reference() {
                m.test(S32, reg, reg);
                m.unless(Cond::Equal, |m| m.lea(S64, reg, field(reg, 0)));
                m.alu(Alu::Add, S64, reg, pushed_argument(slot + 1));
            }
            match place {
                Place::Vector(number) => m.mov_to_xmm(S64, Xmm::new(number), reg),
                Place::Stack(offset) => m.store(S64, Mem::base(RSP, offset as i32), reg),
                _ => {}
            }
            slot += slots_of(kind);
        }
    }

    fn move_results(&self, m: &mut Masm) {
        if let [Place::Vector(number)] = self.results[..] {
            m.mov_from_xmm(S64, RAX, Xmm::new(number));
        } else if self.results.len() > 1 {
            let mut offset = 0;
            for &place in &self.results {
                match place {
                    Place::Integer(number) => m.store(S64, member(RESULT_BUFFER, offset), Reg::new(number)),
                    Place::Vector(number) => {
                        m.sse_store(VecOp::Movups, member(RESULT_BUFFER, offset), Xmm::new(number))
                    }
                    _ => panic!("results come in registers"),
                }
                offset += place.size_in_buffer();
            }
        }
    }
}

/// [`Thread::leave_native`], with its common case in line.
fn come_back(m: &mut Masm) {
    m.store_imm(S32, thread(Thread::STATE_OFFSET), State::Java as i32);
    m.cmp_imm(S32, thread(Thread::POLL_OFFSET), 0);
    m.detour(Cond::NotEqual, |m| {
        m.mov(S64, RDI, THREAD);
        call_keeping_result(m, serve_requests as *const ());
    });
}

fn call_keeping_result(m: &mut Masm, function: *const ()) {
    m.mov(S64, RBX, RAX);
    m.call_function(function);
    m.mov(S64, RAX, RBX);
}

extern "C" fn store_errno(buffer: &mut [u8; 4]) {
    *buffer = std::io::Error::last_os_error().raw_os_error().unwrap_or(0).to_ne_bytes();
}

extern "C" fn serve_requests(t: &mut Thread) {
    t.safepoint();
}

/// An `xmm` register.
type VectorWords = [u64; 2];

/// The registers of one call. This is also the layout of the buffers of JDK 17's incubating API.
#[repr(C, align(16))]
pub struct Registers {
    target: usize,
    stack_size: usize,
    /// The first argument on the stack.
    stack: *const u8,
    integers: [u64; INTEGER_ARGUMENTS.len()],
    vectors: [VectorWords; 8],
    integer_results: [u64; INTEGER_RESULTS.len()],
    vector_results: [VectorWords; 2],
}

impl Registers {
    /// The word that a caller has put in `place`.
    ///
    /// # Safety
    /// The caller has passed such an argument.
    #[inline]
    pub unsafe fn argument(&self, place: Place) -> u64 {
        match place {
            Place::Integer(number) => self.integers[position(&INTEGER_ARGUMENTS, number)],
            Place::Vector(number) => self.vectors[usize::from(number)][0],
            // SAFETY: the caller's promise.
            Place::Stack(offset) => unsafe { self.stack.add(offset as usize).cast::<u64>().read() },
            _ => panic!("C passes nothing there"),
        }
    }

    #[inline]
    pub fn set_result(&mut self, place: Place, word: u64) {
        match place {
            Place::Integer(number) => self.integer_results[position(&INTEGER_RESULTS, number)] = word,
            Place::Vector(number) => self.vector_results[usize::from(number)][0] = word,
            _ => panic!("results go in registers"),
        }
    }
}

#[inline]
fn position(registers: &[Reg], number: u8) -> usize {
    registers.iter().position(|reg| reg.number() == number).expect("the convention uses this register")
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Load,
    Store,
}

/// Moves the argument registers from or to the [`Registers`] at `base`.
fn transfer_arguments(m: &mut Masm, direction: Direction, base: Reg) {
    transfer(m, direction, member(base, offset_of!(Registers, integers)), &INTEGER_ARGUMENTS, 8);
}

fn transfer_results(m: &mut Masm, direction: Direction, base: Reg) {
    transfer(m, direction, member(base, offset_of!(Registers, integer_results)), &INTEGER_RESULTS, 2);
}

/// The vectors follow the integers.
fn transfer(m: &mut Masm, direction: Direction, mut at: Mem, integers: &[Reg], vectors: u8) {
    for &reg in integers {
        if direction == Direction::Load {
            m.mov(S64, reg, at)
        } else {
            m.store(S64, at, reg)
        }
        at = at.offset(WORD);
    }
    for xmm in (0..vectors).map(Xmm::new) {
        if direction == Direction::Load {
            m.sse(VecOp::Movups, xmm, at)
        } else {
            m.sse_store(VecOp::Movups, at, xmm)
        }
        at = at.offset(size_of::<VectorWords>() as i32);
    }
}

/// A C function that calls `handler` with its own registers and `context`. `None` if the code cache is full.
pub fn upcall_stub<T>(handler: extern "C" fn(&mut Registers, &'static T), context: &'static T) -> Option<u32> {
    let m = &mut Masm::default();
    m.enter_frame();
    m.alu_imm(Alu::Sub, S64, RSP, size_of::<Registers>() as i32);
    transfer_arguments(m, Direction::Store, RSP);
    m.lea(S64, RAX, frame(layout::STACK_ARGUMENTS));
    m.store(S64, member(RSP, offset_of!(Registers, stack)), RAX);
    m.mov(S64, RDI, RSP);
    m.mov_imm(RSI, std::ptr::from_ref(context) as i64);
    m.call_function(handler as *const ());
    transfer_results(m, Direction::Load, RSP);
    m.leave();
    m.ret();
    m.install(BlobKind::Stub("up-call")).map(|blob| blob.start)
}

/// A C function that takes a pointer to [`Registers`], makes the call that they describe, and stores its results
/// there. `None` if the code cache is full.
pub fn buffered_downcall_stub() -> Option<u32> {
    let m = &mut Masm::default();
    m.enter_frame();
    m.push(RBX);
    m.mov(S64, RBX, RDI);
    m.mov(S64, RCX, member(RBX, offset_of!(Registers, stack_size)));
    m.alu(Alu::Sub, S64, RSP, RCX);
    m.align_stack();
    m.mov(S64, RSI, member(RBX, offset_of!(Registers, stack)));
    m.mov(S64, RDI, RSP);
    m.rep_movs(S8);
    transfer_arguments(m, Direction::Load, RBX);
    m.call_indirect(member(RBX, offset_of!(Registers, target)));
    transfer_results(m, Direction::Store, RBX);
    m.mov(S64, RBX, frame(-WORD));
    m.leave();
    m.ret();
    m.install(BlobKind::Stub("buffered down-call")).map(|blob| blob.start)
}
