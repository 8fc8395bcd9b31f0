//! Places in native code, and the libraries that they belong to.

use std::path::{Path, PathBuf};

use cortado_platform::source::{self, SourceFrame};
use cortado_platform::{Addr, library};

use crate::jni::row::Row;
use crate::jvm::libraries::stock_libraries;

pub const ACTION_SHIFT: u32 = 48;
const MAX_FRAMES: usize = 40;

/// What native code did, and where: an action above a return address. An action is a row's index, or an [`Edge`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
#[repr(transparent)]
pub struct Site(pub u64);

/// An action that is no function of the table.
#[derive(Clone, Copy)]
pub enum Edge {
    Entry = 0xfffd,
    Return,
    Attach,
}

impl Site {
    pub const NONE: Site = Site(0);

    pub fn new(action: usize, return_address: Addr) -> Site {
        Site((action as u64) << ACTION_SHIFT | return_address.get() as u64)
    }

    /// An edge of the function that starts at `code`.
    pub fn of_function(edge: Edge, code: Addr) -> Site {
        Site::new(edge as usize, code.offset(1))
    }

    pub fn action(self) -> usize {
        (self.0 >> ACTION_SHIFT) as usize
    }

    pub fn return_address(self) -> Addr {
        Addr::new((self.0 & ((1 << ACTION_SHIFT) - 1)) as usize)
    }

    pub fn row(self) -> Option<&'static Row> {
        super::rows().get(self.action())
    }

    pub fn function(self) -> &'static str {
        match self.row() {
            Some(row) => row.name,
            None if self.action() == Edge::Entry as usize => "the call of a native method",
            None if self.action() == Edge::Return as usize => "the return from a native method",
            None => "AttachCurrentThread",
        }
    }

    pub fn frames(self) -> Vec<SourceFrame> {
        frames_of_call(self.return_address())
    }

    pub fn library(self) -> Option<PathBuf> {
        library::locate(self.return_address()).map(|location| location.path)
    }
}

fn frames_of_call(return_address: Addr) -> Vec<SourceFrame> {
    source::frames_at(return_address.offset(-1))
}

/// Whether `library` is one of the JDK's, whose habits the user can do nothing about.
pub fn is_in_jdk(library: &Path) -> bool {
    library.canonicalize().is_ok_and(|real| real.parent() == stock_libraries())
}

/// Whether `address` is in this library's own code.
#[inline]
pub fn is_in_vm(address: Addr) -> bool {
    unsafe extern "C" {
        /// The linker defines these in each library.
        static __ehdr_start: u8;
        static _etext: u8;
    }
    (Addr::of(&raw const __ehdr_start)..Addr::of(&raw const _etext)).contains(&address)
}

/// The return addresses of the native code that has called the VM, newest first.
pub fn native_callers() -> Vec<Addr> {
    let is_foreign = |&address: &Addr| !is_in_vm(address) && library::locate(address).is_some();
    let addresses = source::return_addresses(MAX_FRAMES).into_iter();
    // A sanitizer's own `backtrace` comes before the VM's frames.
    let callers = addresses.skip_while(|&address| !is_in_vm(address)).skip_while(|&address| is_in_vm(address));
    callers.take_while(is_foreign).collect()
}

/// The native frames of the call in progress at `site`. A tail call leaves none, and then only its site is known.
pub fn current_frames(site: Site) -> Vec<SourceFrame> {
    let callers = native_callers();
    match callers.first() == Some(&site.return_address()) {
        true => callers.into_iter().flat_map(frames_of_call).collect(),
        false => site.frames(),
    }
}
