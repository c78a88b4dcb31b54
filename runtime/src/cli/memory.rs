//! Makes running out of memory an ordinary refusal. A small file can stand for a huge report.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

use super::BAD_INPUT;

/// The system's allocator, which exits with the status for bad input where Rust would abort.
pub struct ExitWhenFull;

// SAFETY: every call is passed on to `System` as it is.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        let _ = io::stderr().write_all(b"gpu-timed: the input needs more memory than there is\n");
        // SAFETY: this ends the process, and runs no exit hook that might allocate.
        unsafe { libc::_exit(BAD_INPUT.into()) };
    }
    block
}
