//! Publishes machine code without ever making it writable and executable at once, names it for `gdb`, and calls it.
//!
//! `cargo run -p cortado-platform --example generated_code`

use std::io;

use cortado_platform::debugger::NamedCode;
use cortado_platform::{Addr, Bytes, CodeMapping, Owner};

/// `push rbp; mov rbp, rsp; lea rax, [rdi + rsi]; pop rbp; ret`
const ADD: [u8; 10] = [0x55, 0x48, 0x89, 0xe5, 0x48, 0x8d, 0x04, 0x37, 0x5d, 0xc3];

fn main() -> io::Result<()> {
    let code = CodeMapping::new(Owner("code"), Bytes::PAGE)?;
    // SAFETY: nothing runs there yet, and the bytes are a function of this type.
    let add = unsafe {
        code.write(code.base(), &ADD);
        std::mem::transmute::<Addr, extern "C" fn(u64, u64) -> u64>(code.base())
    };
    let _named = NamedCode::new("generated_add", code.base()..code.base() + Bytes::new(ADD.len()));
    println!("the code at {} says that 40 + 2 = {}", code.base(), add(40, 2));
    Ok(())
}
