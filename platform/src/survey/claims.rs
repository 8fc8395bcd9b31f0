//! Whom each range of a process's addresses serves.

use std::borrow::Cow;
use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;

use rangemap::RangeMap;

use crate::memory::ledger;
use crate::stack::StackBounds;
use crate::thread::OsThreadId;
use crate::{Addr, Bytes, Owner};

const STACKS: &str = "thread stacks";

/// An owner as a survey lists it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    /// What it is one of, such as `libraries`.
    pub kind: Cow<'static, str>,
    /// Which one it is, such as `libc.so.6`. The only one of its kind has the kind's name.
    pub name: Cow<'static, str>,
}

impl From<Owner> for Holder {
    fn from(owner: Owner) -> Holder {
        Holder { kind: owner.0.into(), name: owner.0.into() }
    }
}

impl Holder {
    pub(super) fn new(kind: &'static str, name: impl Into<Cow<'static, str>>) -> Holder {
        Holder { kind: kind.into(), name: name.into() }
    }

    pub(super) fn library(name: impl Into<Cow<'static, str>>) -> Holder {
        Holder::new("libraries", name)
    }
}

/// The stack of a running thread.
#[derive(Clone, Debug)]
pub struct ThreadStack {
    /// The thread.
    pub thread: OsThreadId,
    /// Its name.
    pub name: String,
    /// The stack.
    pub bounds: StackBounds,
}

/// Address ranges with their holders. A later claim replaces what it overlaps of earlier ones.
///
/// Stacks all have one holder until a survey names them, so that neighbours merge. Otherwise the claims of thousands
/// of threads would add noticeably to the memory that they describe.
#[derive(Debug, Default)]
pub struct Claims {
    pub(super) ranges: RangeMap<Addr, Holder>,
    stacks: Vec<ThreadStack>,
}

impl Claims {
    /// The mappings in this process's ledger, and its loaded libraries with their zero-filled data.
    pub fn known() -> Claims {
        let mut claims = Claims::default();
        // SAFETY: the callback gets the claims back, during this call only.
        unsafe { libc::dl_iterate_phdr(Some(claim_library), (&raw mut claims).cast()) };
        ledger().into_iter().for_each(|it| claims.add(it.base..it.base + it.reserved, it.owner));
        claims
    }

    /// Claims a range. A page goes to whoever has its last byte.
    pub fn add(&mut self, range: Range<Addr>, holder: impl Into<Holder>) {
        let pages = range.start.align_down(Bytes::PAGE)..range.end.align_down(Bytes::PAGE);
        if !pages.is_empty() {
            self.ranges.insert(pages, holder.into());
        }
    }

    /// Claims a stack and its guard.
    pub fn add_stack(&mut self, stack: ThreadStack) {
        self.add(stack.bounds.low - stack.bounds.guard..stack.bounds.high, Owner(STACKS));
        self.stacks.push(stack);
    }

    /// The claims, by address.
    pub fn ranges(&self) -> impl Iterator<Item = (&Range<Addr>, &Holder)> {
        self.ranges.iter()
    }

    /// The stacks among them, in the order of their claims.
    pub fn stacks(&self) -> &[ThreadStack] {
        &self.stacks
    }

    /// Claims a stack and its guard as two holders.
    pub(super) fn name_stack(&mut self, stack: &StackBounds, whose: &str) {
        self.add(stack.low..stack.high, Holder::new(STACKS, format!("stack of {whose}")));
        self.add(stack.low - stack.guard..stack.low, Holder::new("guards", format!("guard of {whose}")));
    }

    pub(super) fn with_named_stacks(&self) -> Claims {
        let mut named = Claims { ranges: self.ranges.clone(), stacks: Vec::new() };
        self.stacks.iter().for_each(|it| named.name_stack(&it.bounds, &format!("{} ({})", it.name, it.thread.0)));
        named
    }
}

unsafe extern "C" fn claim_library(library: *mut libc::dl_phdr_info, _: usize, claims: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker describes a loaded library, and `Claims::known` has passed the claims.
    let (library, claims, path, segments) = unsafe {
        let library = &*library;
        let segments = std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
        (library, &mut *claims.cast::<Claims>(), CStr::from_ptr(library.dlpi_name), segments)
    };
    // The program itself has no name in this list.
    let path = match path.to_string_lossy() {
        path if path.is_empty() => std::env::current_exe().unwrap_or_default(),
        path => path.into_owned().into(),
    };
    let loaded = || segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
    let address = |offset: u64| Addr::new(library.dlpi_addr.wrapping_add(offset) as usize);
    let start = loaded().map(|segment| address(segment.p_vaddr)).min();
    let end = loaded().map(|segment| address(segment.p_vaddr + segment.p_memsz).align_up(Bytes::PAGE)).max();
    if let Some((start, end)) = start.zip(end) {
        claims.add(start..end, Holder::library(path.file_name().unwrap_or_default().to_string_lossy().into_owned()));
    }
    0
}
