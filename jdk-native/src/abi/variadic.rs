//! C's variable arguments, which stable Rust can neither define nor read.
//!
//! A variadic entry point is a naked function that saves the argument registers, describes them in a System V
//! `va_list`, and calls the sibling that takes such a list as its last argument.

const INTEGER_AREA: u32 = 6 * 8;
const REGISTER_AREA: u32 = INTEGER_AREA + 8 * 16;

/// What a `va_list` parameter points to.
///
/// Invariant: C code or [`forward_variadic`] made it, and the call that owns the arguments has not returned.
#[derive(Clone)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    vector_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

impl VaList {
    /// The next integer or pointer. Bits above its width are undefined.
    ///
    /// # Safety
    /// The caller passed such an argument.
    #[inline]
    pub unsafe fn next_integer(&mut self) -> u64 {
        // SAFETY: passed on to the caller.
        unsafe { Self::next(self.registers, &mut self.integer_offset, 8, INTEGER_AREA, &mut self.stack) }
    }

    /// The next `double`, which is also how C passes a `float`.
    ///
    /// # Safety
    /// The caller passed such an argument.
    #[inline]
    pub unsafe fn next_double(&mut self) -> f64 {
        // SAFETY: passed on to the caller.
        f64::from_bits(unsafe {
            Self::next(self.registers, &mut self.vector_offset, 16, REGISTER_AREA, &mut self.stack)
        })
    }

    /// Where the variadic function returns to.
    ///
    /// # Safety
    /// [`forward_variadic`] made the list, and nothing has been taken from it.
    #[inline]
    pub unsafe fn return_address(&self) -> usize {
        // SAFETY: it lies just below the arguments on the stack.
        unsafe { *self.stack.sub(1) as usize }
    }

    #[inline]
    unsafe fn next(registers: *const u8, offset: &mut u32, step: u32, end: u32, stack: &mut *const u64) -> u64 {
        let place = if *offset < end {
            *offset += step;
            registers.wrapping_add((*offset - step) as usize).cast()
        } else {
            std::mem::replace(stack, stack.wrapping_add(1))
        };
        // SAFETY: the argument exists, so it is in the next saved register or, once those are used up, on the stack.
        unsafe { *place }
    }
}

/// The body of a naked function with `$fixed` integer parameters and then `...`. It puts the address of a [`VaList`]
/// in `$list`, which is the register after those parameters, and runs the instructions `$call`.
///
/// ```text
/// rsp + 0     va_list (24 bytes, padded to 32)
/// rsp + 32    rdi rsi rdx rcx r8 r9
/// rsp + 80    xmm0 to xmm7, 16 bytes each
/// rbp + 16    the arguments on the stack
/// ```
macro_rules! forward_variadic {
    ($fixed:literal, $list:literal, [$($call:literal),+], $($operands:tt)*) => {
        ::core::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "sub rsp, 208",
            "mov [rsp + 48], rdx",
            "mov [rsp + 56], rcx",
            "mov [rsp + 64], r8",
            "mov [rsp + 72], r9",
            // The caller gives the number of vector registers that it used.
            "test al, al",
            "jz 2f",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "movaps [rsp + 80 + 16 * \\n], xmm\\n",
            ".endr",
            "2:",
            concat!("mov dword ptr [rsp], 8 * ", $fixed),
            "mov dword ptr [rsp + 4], 48",
            "lea rax, [rbp + 16]",
            "mov [rsp + 8], rax",
            "lea rax, [rsp + 32]",
            "mov [rsp + 16], rax",
            concat!("mov ", $list, ", rsp"),
            $($call,)+
            "add rsp, 208",
            "pop rbp",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            $($operands)*
        )
    };
}
pub(crate) use forward_variadic;

#[cfg(test)]
mod tests {
    use super::*;

    extern "C" fn weigh(pairs: u32, _unused: u64, list: &mut VaList) -> f64 {
        // SAFETY: the test passes that many pairs.
        (0..pairs).map(|_| unsafe { list.next_integer() as f64 * list.next_double() }).sum()
    }

    #[unsafe(naked)]
    extern "C" fn weigh_variadic() {
        forward_variadic!(2, "rdx", ["call {target}"], target = sym weigh)
    }

    #[test]
    fn arguments_come_from_registers_then_from_the_stack() {
        type Variadic = unsafe extern "C" fn(u32, u64, ...) -> f64;
        // SAFETY: that is the thunk's true signature, and ten pairs follow.
        let sum = unsafe {
            std::mem::transmute::<extern "C" fn(), Variadic>(weigh_variadic)(
                10, 0, 1u64, 1.0, 2u64, 2.0, 3u64, 3.0, 4u64, 4.0, 5u64, 5.0, 6u64, 6.0, 7u64, 7.0, 8u64, 8.0, 9u64,
                9.0, 10u64, 10.0,
            )
        };
        assert_eq!(sum, 385.0);
    }
}
