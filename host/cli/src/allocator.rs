//! The process's policy for giving memory back.

/// Left alone, glibc raises these thresholds to match the largest buffer that it has seen. Each
/// thread's arena then keeps that much for good, and a host that reloads often grows for minutes.
pub fn give_back_promptly() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for threshold in [libc::M_TRIM_THRESHOLD, libc::M_MMAP_THRESHOLD] {
        #[expect(unsafe_code, reason = "there is no safe wrapper")]
        // SAFETY: it takes no pointer, and no other thread has started.
        unsafe {
            libc::mallopt(threshold, 1 << 20);
        }
    }
}
