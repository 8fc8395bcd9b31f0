//! Listings of machine code, for `-XX:+PrintAssembly`.

use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::amd64::InstDecoder;

/// One line for each instruction of `code`, which stands at `address`.
pub fn list(mut code: &[u8], mut address: u32) -> String {
    let mut listing = String::new();
    while let Ok(instruction) = InstDecoder::default().decode_slice(code) {
        let length = instruction.len().to_const() as usize;
        listing += &format!("  {address:x}  {instruction}\n");
        (code, address) = (&code[length..], address + length as u32);
    }
    listing
}
