//! An x86-64 instruction encoder, shared by all tiers. It knows nothing of Java.
//!
//! Operands are in Intel order, destination first. A method whose name ends in `_imm` takes an immediate, and one
//! that ends in `_to` has the memory operand as its destination. The shortest encoding is always chosen.
//!
//! ```
//! use cortado_x64::{Alu, Assembler, Cond, Mem, RAX, RDI, RSI, Size::*};
//!
//! let mut asm = Assembler::new();
//! let again = asm.here();
//! asm.alu(Alu::Add, S32, RAX, Mem::indexed(RDI, RSI, 4, 16));
//! asm.alu_imm(Alu::Sub, S32, RSI, 1);
//! asm.jcc(Cond::NotSign, again);
//! asm.ret();
//! assert_eq!(asm.place(0x1000).len(), 10);
//! ```

#![forbid(unsafe_code)]

mod assembler;
mod control;
mod encode;
mod features;
mod integer;
mod operand;
mod vector;

pub use assembler::{Assembler, Label, Relocation, RelocationKind, WideField};
pub use features::Features;
pub use integer::{Alu, BitCount, BitTest, Bmi, Shift, Unary};
pub use operand::*;
pub use vector::{VecOp, Width};
