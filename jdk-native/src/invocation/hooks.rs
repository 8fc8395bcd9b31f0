//! The options `vfprintf`, `exit` and `abort`, each of which carries a function of the embedder.

use std::ffi::{c_char, c_int, c_void};

use cortado_runtime::embedder::{Hooks, Stream};
use parking_lot::RwLock;

use crate::abi::variadic::VaList;

type Printer = unsafe extern "C" fn(*mut c_void, *const c_char, *mut VaList) -> c_int;

/// The `extraInfo` of an option. The option's name says which function it is; any other option leaves it undefined.
#[repr(C)]
pub(super) union Extra {
    printer: Option<Printer>,
    exit: Option<extern "C" fn(i32)>,
    abort: Option<extern "C" fn()>,
}

unsafe extern "C" {
    static stdout: *mut c_void;
    static stderr: *mut c_void;
    fn vfprintf(stream: *mut c_void, format: *const c_char, list: *mut VaList) -> c_int;
    fn jio_fprintf(stream: *mut c_void, format: *const c_char, ...) -> c_int;
}

static PRINTER: RwLock<Printer> = RwLock::new(vfprintf);

/// # Safety
/// The options are as `jni.h` describes them.
pub(super) unsafe fn install<'a>(options: impl Iterator<Item = (&'a [u8], &'a Extra)>) {
    let (mut hooks, mut printer) = (Hooks::NONE, None);
    for (name, extra) in options {
        // SAFETY: the caller's promise.
        unsafe {
            match name {
                b"vfprintf" => printer = extra.printer,
                b"exit" => hooks.exit = extra.exit,
                b"abort" => hooks.abort = extra.abort,
                _ => {}
            }
        }
    }
    *PRINTER.write() = printer.unwrap_or(vfprintf);
    Hooks { print: printer.and(Some(print)), ..hooks }.install();
}

/// The embedder's `vfprintf`, or else the C library's.
pub fn printer() -> Printer {
    *PRINTER.read()
}

/// Only a variadic call makes the list that the embedder's function takes.
fn print(stream: Stream, text: &str) {
    for part in text.as_bytes().chunks(c_int::MAX as usize) {
        // SAFETY: the arguments fit the format, and the streams are the C library's.
        unsafe {
            let stream = if stream == Stream::Output { stdout } else { stderr };
            jio_fprintf(stream, c"%.*s".as_ptr(), part.len() as c_int, part.as_ptr());
        }
    }
}
