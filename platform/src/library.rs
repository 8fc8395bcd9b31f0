//! Shared libraries.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{Addr, elf};

/// A loaded library. It stays loaded until [`Library::close`], since addresses in it outlive any Rust scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Library(Addr);

impl Library {
    /// Loads a library and runs its initializers. A bare name is searched for as the dynamic linker does.
    /// The error's text is the linker's, with the likely cause where the file's header shows one.
    pub fn open(path: &Path) -> io::Result<Library> {
        // `$ORIGIN` in a library's search path is the folder that it was opened from, so links are resolved first.
        let has_folder = path.parent().is_some_and(|folder| !folder.as_os_str().is_empty());
        let real = has_folder.then(|| path.canonicalize().ok()).flatten();
        let name = CString::new(real.as_deref().unwrap_or(path).as_os_str().as_bytes())?;
        // SAFETY: the name is a C string. What the library's initializers do is its own affair.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
        if !handle.is_null() {
            return Ok(Library(Addr::of(handle)));
        }
        // SAFETY: after a failure, `dlerror` returns this thread's message as a C string.
        let message = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
        Err(io::Error::other(match real.as_deref().and_then(elf::mismatch) {
            Some(cause) => format!("{message} (Possible cause: {cause})"),
            None => message.into_owned(),
        }))
    }

    /// The program itself, with all libraries that were loaded globally.
    pub fn process() -> Library {
        // SAFETY: a null name asks for the program, and cannot fail.
        Library(Addr::of(unsafe { libc::dlopen(std::ptr::null(), libc::RTLD_LAZY) }))
    }

    /// Wraps a handle that came from C.
    ///
    /// # Safety
    /// It must be an open handle from `dlopen`, or one of the linker's pseudo-handles.
    pub unsafe fn from_handle(handle: *mut c_void) -> Library {
        Library(Addr::of(handle))
    }

    /// The handle that `dlopen` gave.
    pub fn handle(self) -> *mut c_void {
        self.0.as_ptr()
    }

    /// The address of a symbol in this library or in those it depends on.
    pub fn symbol(self, name: &CStr) -> Option<Addr> {
        // SAFETY: the handle is open, and the name is a C string.
        Some(Addr::of(unsafe { libc::dlsym(self.handle(), name.as_ptr()) })).filter(|address| !address.is_null())
    }

    /// Undoes one [`Library::open`].
    ///
    /// # Safety
    /// If that was the last, nothing may use the library's addresses or a copy of this handle again.
    pub unsafe fn close(self) {
        // SAFETY: the caller's promise.
        unsafe { libc::dlclose(self.handle()) };
    }
}

/// The loaded file that holds an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file's path, as it was opened.
    pub path: PathBuf,
    /// Where the file's first byte is mapped.
    pub base: Addr,
}

/// Finds the library or program that holds `address`.
pub fn locate(address: Addr) -> Option<Location> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills `info`, whose file name is a C string.
    unsafe {
        if libc::dladdr(address.as_ptr(), info.as_mut_ptr()) == 0 {
            return None;
        }
        let info = info.assume_init();
        let path = OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into();
        Some(Location { path, base: Addr::of(info.dli_fbase) })
    }
}
