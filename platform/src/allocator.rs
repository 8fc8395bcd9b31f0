//! What happens when `malloc` fails.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::process;

/// The system's allocator. Where Rust would abort for lack of memory, it ends the process with this message and status 1.
pub struct ExitWhenExhausted(pub &'static str);

impl ExitWhenExhausted {
    #[inline]
    fn checked(&self, memory: *mut u8) -> *mut u8 {
        if memory.is_null() {
            process::write_error(self.0.as_bytes());
            process::exit_immediately(1);
        }
        memory
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for ExitWhenExhausted {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.checked(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.checked(unsafe { System.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
