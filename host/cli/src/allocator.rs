//! The process's allocator.
//!
//! An object is made on one thread and freed on another. That is glibc's slow path, and each of its threads then keeps
//! what it once held.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default freed memory stays for seconds, in which a burst of updates can double the peak.
const MILLISECONDS_UNTIL_PURGE: std::ffi::c_long = 10;

pub fn give_back_promptly() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS_UNTIL_PURGE);
}
