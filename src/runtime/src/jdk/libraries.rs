//! The JDK's native libraries that the VM calls itself.

use std::ffi::CStr;
use std::io;

use cortado_platform::{Addr, Library};

/// `name` is that of a file in the JDK's `lib`.
pub fn open_library(name: &str) -> io::Result<Library> {
    Library::open(&super::home().join("lib").join(name))
}

/// # Safety
/// `F` is the type of a pointer to that function.
pub(crate) unsafe fn function<F>(library: &str, name: &CStr) -> io::Result<F> {
    let address = open_library(library)?.symbol(name);
    let address = address.ok_or_else(|| io::Error::other(format!("the JDK's {library} lacks {name:?}")))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::mem::transmute_copy::<Addr, F>(&address) })
}
