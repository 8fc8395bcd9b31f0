//! The state of a thread at a fault.

use super::Signal;
use crate::Addr;

/// The general registers, in the order of their encoding, and the instruction pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
#[allow(missing_docs, reason = "the names are the registers")]
pub enum Register {
    Rax = libc::REG_RAX,
    Rcx = libc::REG_RCX,
    Rdx = libc::REG_RDX,
    Rbx = libc::REG_RBX,
    Rsp = libc::REG_RSP,
    Rbp = libc::REG_RBP,
    Rsi = libc::REG_RSI,
    Rdi = libc::REG_RDI,
    R8 = libc::REG_R8,
    R9 = libc::REG_R9,
    R10 = libc::REG_R10,
    R11 = libc::REG_R11,
    R12 = libc::REG_R12,
    R13 = libc::REG_R13,
    R14 = libc::REG_R14,
    R15 = libc::REG_R15,
    Rip = libc::REG_RIP,
}

impl Register {
    /// Every register.
    pub const ALL: [Register; 17] = {
        use Register::*;
        [Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15, Rip]
    };
}

/// A fault, and the registers that the thread resumes with.
pub struct FaultContext<'a> {
    pub(super) info: &'a libc::siginfo_t,
    pub(super) machine: &'a mut libc::ucontext_t,
}

impl FaultContext<'_> {
    /// Which signal it is.
    pub fn signal(&self) -> Signal {
        Signal(self.info.si_signo)
    }

    /// Whether an instruction caused the signal, as opposed to a call such as `kill`.
    pub fn is_synchronous(&self) -> bool {
        self.info.si_code > 0
    }

    /// The address that could not be accessed.
    pub fn address(&self) -> Addr {
        // SAFETY: the field is plain data, whichever member of the union was written.
        Addr::of(unsafe { self.info.si_addr() })
    }

    /// The address of the faulting instruction.
    pub fn pc(&self) -> Addr {
        self.get(Register::Rip)
    }

    /// A register's value.
    pub fn get(&self, register: Register) -> Addr {
        Addr::new(self.machine.uc_mcontext.gregs[register as usize] as usize)
    }

    /// Changes a register for when the thread resumes.
    ///
    /// # Safety
    /// The code that resumes must be right with that value.
    pub unsafe fn set(&mut self, register: Register, value: Addr) {
        self.machine.uc_mcontext.gregs[register as usize] = value.get() as i64;
    }

    /// The faulting instruction and the return addresses above it, as far as there are unwind tables, up to `limit`.
    pub fn native_frames(&self, limit: usize) -> Vec<Addr> {
        /// The frames of the handler itself come first.
        const HANDLER_FRAMES: usize = 16;
        let frames = crate::source::return_addresses(limit + HANDLER_FRAMES);
        let callers = frames.into_iter().skip_while(|&pc| pc != self.pc()).skip(1);
        std::iter::once(self.pc()).chain(callers).take(limit).collect()
    }
}
