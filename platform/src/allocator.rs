//! The C heap, and what happens when `malloc` fails.
//!
//! Rust cannot go on from a failed allocation, so a few blocks are set aside and never touched. A failure frees them
//! until it is made good, and leaves word of the shortage, which the VM can then report at a place where that is safe.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::process;

const BLOCK: Layout = Layout::new::<[u8; 2 << 20]>();
static RESERVE: [AtomicPtr<u8>; 3] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
static IS_SHORT: AtomicBool = AtomicBool::new(false);

/// Sets the blocks aside that are missing, and says whether the system had them.
pub fn fill_reserve() -> bool {
    RESERVE.iter().filter(|place| place.load(Relaxed).is_null()).all(|place| {
        // SAFETY: the layout is not empty.
        let block = unsafe { System.alloc(BLOCK) };
        release(place.swap(block, AcqRel));
        !block.is_null()
    })
}

/// Whether an allocation has drawn on the reserve since the last call, and memory is still short.
#[inline]
pub fn take_shortage() -> bool {
    IS_SHORT.load(Relaxed) && IS_SHORT.swap(false, Relaxed) && !fill_reserve()
}

/// A block for C code, which will give it back by its address alone. Null if there is no memory.
#[inline]
pub fn malloc(size: usize) -> *mut u8 {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(size) }.cast()
}

/// Gives such a block back.
///
/// # Safety
/// `block` is null or from [`malloc`], and is not used again.
#[inline]
pub unsafe fn free(block: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { libc::free(block.cast()) }
}

/// Gives the free pages of `malloc` back to the system.
pub fn trim() {
    // SAFETY: it has no preconditions.
    unsafe { libc::malloc_trim(0) };
}

/// Frees a block that has been taken out of the reserve, if there was one.
fn release(block: *mut u8) -> bool {
    if !block.is_null() {
        // SAFETY: it came from `fill_reserve`, and the swap gave it to this thread alone.
        unsafe { System.dealloc(block, BLOCK) };
    }
    !block.is_null()
}

/// The system's allocator. When the reserve too is used up, it ends the process with this message and status 1.
pub struct WithReserve(pub &'static str);

impl WithReserve {
    #[inline]
    fn insist(&self, allocate: impl Fn() -> *mut u8) -> *mut u8 {
        loop {
            let memory = allocate();
            if !memory.is_null() {
                return memory;
            }
            self.draw_on_reserve();
        }
    }

    #[cold]
    fn draw_on_reserve(&self) {
        IS_SHORT.store(true, Relaxed);
        if !RESERVE.iter().any(|place| release(place.swap(ptr::null_mut(), AcqRel))) {
            process::write_error(self.0.as_bytes());
            process::exit_immediately(1);
        }
    }
}

// SAFETY: every call goes to `System` unchanged, and a failed one changes nothing.
unsafe impl GlobalAlloc for WithReserve {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.insist(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.insist(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.insist(|| unsafe { System.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
