//! Loading native libraries.

use std::ffi::{CStr, OsStr, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cortado_jni_lint::Library as ElfFile;
use cortado_platform::{Addr, Library};
use cortado_runtime::jdk::{self, errors};
use cortado_runtime::{Thread, Throws, loading, log};

use crate::abi::{apply, export_leaf, export_without_env};
use crate::check;

/// Opens a library with the dependencies that it would get on the stock JDK. A launcher from conda looks for those in
/// its environment first, by a path relative to itself, and so its copy in a linked folder looks elsewhere.
fn open(path: &Path) -> io::Result<Library> {
    let inherited = || {
        let stock = stock_libraries().filter(|&folder| !path.starts_with(folder))?.parent()?;
        let launcher = Some(stock).filter(|&stock| stock != jdk::home())?.join("bin/java");
        let found = ElfFile::read(path).ok()?.found_through(&ElfFile::read(&launcher).ok()?);
        Some(found.into_iter().filter(move |file| file.canonicalize().is_ok_and(|real| !real.starts_with(stock))))
    };
    // The loader takes a library that is already open for any dependency of that name.
    inherited().into_iter().flatten().for_each(|dependency| _ = Library::open(&dependency));
    Library::open(path)
}

/// The folder in which the JDK's own libraries really are.
pub fn stock_libraries() -> Option<&'static Path> {
    static LIBJAVA: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| jdk::home().join("lib/libjava.so").canonicalize().ok());
    LIBJAVA.as_deref()?.parent()
}

#[apply(export_without_env)]
fn JVM_LoadLibrary(t: &mut Thread, name: &CStr, must_load: bool) -> Throws<Option<*mut c_void>> {
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    // Opening runs the library's code, and may wait for the dynamic loader's lock.
    match t.in_native(|| open(path)) {
        Ok(library) => {
            log!(Info, "library", "Loaded library {}", path.display());
            check::library_loaded(path);
            if path.ends_with("libjimage.so") {
                t.in_native(loading::share_image);
            }
            Ok(Some(library.handle()))
        }
        Err(cause) if must_load => Err(t.throw(
            &errors::UnsatisfiedLinkError,
            format_args!("{}: {cause}{}", path.display(), check::explain_failed_load(path)),
        )),
        Err(_) => Ok(None),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(handle: *mut c_void) {
    // SAFETY: the class library passes a handle that it has opened, once its loader or its arena is gone.
    unsafe { Library::from_handle(handle).close() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(handle: *mut c_void, name: *const std::ffi::c_char) -> Addr {
    // SAFETY: the class library passes an open handle and a C string.
    unsafe { Library::from_handle(handle).symbol(CStr::from_ptr(name)) }.unwrap_or(Addr::NULL)
}

/// For libjimage, which inflates compressed images with it.
#[apply(export_leaf)]
fn JVM_LoadZipLibrary() -> *mut c_void {
    jdk::open_library("libzip.so").map_or(std::ptr::null_mut(), Library::handle)
}

#[apply(export_leaf)]
fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    crate::jni::is_supported(version)
}

#[apply(export_leaf)]
fn JVM_IsStaticallyLinked() -> bool {
    false
}
