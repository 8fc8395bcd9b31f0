//! Compressed class files, read by the JDK's own libraries: jars by libzip, compressed images by libjimage.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use crate::{fatal, jdk};

/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn function<F>(library: &str, name: &CStr) -> F {
    // SAFETY: the caller's promise.
    unsafe { jdk::function(library, name) }.unwrap_or_else(|error| fatal(format_args!("{error}")))
}

/// An open jar or image, which is never closed. The libraries do their own locking.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Open(NonNull<c_void>);

// SAFETY: see above.
unsafe impl Send for Open {}
// SAFETY: see above.
unsafe impl Sync for Open {}

pub(super) struct Jar {
    file: Open,
    find: unsafe extern "C" fn(Open, *const c_char, *mut i32, *mut i32) -> *mut c_void,
    read: unsafe extern "C" fn(Open, *mut c_void, *mut u8, *mut u8) -> bool,
}

impl Jar {
    pub fn open(path: &Path) -> Option<Jar> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: these are the signatures of libzip's `zip_util.h`.
        unsafe {
            let open: unsafe extern "C" fn(*const c_char, *mut *mut c_char) -> *mut c_void =
                function("libzip.so", c"ZIP_Open");
            let file = Open(NonNull::new(open(path.as_ptr(), &mut ptr::null_mut()))?);
            Some(Jar {
                file,
                find: function("libzip.so", c"ZIP_FindEntry"),
                read: function("libzip.so", c"ZIP_ReadEntry"),
            })
        }
    }

    pub fn read(&self, name: &[u8]) -> Option<Vec<u8>> {
        let (name, mut size, mut name_length) = (CString::new(name).ok()?, 0, 0);
        // SAFETY: the buffers have the sizes that `find` reports. `read` frees the entry.
        unsafe {
            let entry = NonNull::new((self.find)(self.file, name.as_ptr(), &mut size, &mut name_length))?;
            let mut bytes = vec![0; usize::try_from(size).ok()?];
            let mut name = vec![0; name_length as usize + 1];
            (self.read)(self.file, entry.as_ptr(), bytes.as_mut_ptr(), name.as_mut_ptr()).then_some(bytes)
        }
    }
}

/// Has libjimage open the one runtime image.
pub(super) fn open_image(path: &Path) -> Option<Open> {
    type OpenImage = unsafe extern "C" fn(*const c_char, *mut i32) -> *mut c_void;
    static IMAGE: OnceLock<Option<Open>> = OnceLock::new();
    *IMAGE.get_or_init(|| {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: this is the signature of libjimage's `jimage.hpp`.
        NonNull::new(unsafe { function::<OpenImage>("libjimage.so", c"JIMAGE_Open")(path.as_ptr(), &mut 0) }).map(Open)
    })
}

/// A resource of the runtime image, which `jlink --compress` has made.
pub(super) fn decompress_resource(image: &Path, module: &str, name: &[u8]) -> Option<Vec<u8>> {
    type Find = unsafe extern "C" fn(Open, *const c_char, *const c_char, *const c_char, *mut i64) -> i64;
    type Read = unsafe extern "C" fn(Open, i64, *mut u8, i64) -> i64;
    static FUNCTIONS: OnceLock<(Find, Read)> = OnceLock::new();

    let (image, module, name, mut size) = (open_image(image)?, CString::new(module).ok()?, CString::new(name).ok()?, 0);
    // SAFETY: these are the signatures of libjimage's `jimage.hpp`, and the buffer has the size that `find` reports.
    unsafe {
        let (find, read) = *FUNCTIONS.get_or_init(|| {
            (function("libjimage.so", c"JIMAGE_FindResource"), function("libjimage.so", c"JIMAGE_GetResource"))
        });
        let location = find(image, module.as_ptr(), c"9.0".as_ptr(), name.as_ptr(), &mut size);
        let mut bytes = vec![0; usize::try_from(size).ok().filter(|_| location != 0)?];
        (read(image, location, bytes.as_mut_ptr(), size) == size).then_some(bytes)
    }
}
