//! The process's allocator.
//!
//! Objects are allocated on one thread and freed on another. That is the slow path of glibc's allocator, whose
//! per-thread arenas also keep their peak size. So the binary uses mimalloc.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default freed memory stays for seconds, in which a burst of updates can double the peak.
const MILLISECONDS_UNTIL_PURGE: std::ffi::c_long = 10;

pub fn purge_freed_memory_promptly() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS_UNTIL_PURGE);
}
