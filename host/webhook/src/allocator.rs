//! Makes the process's memory follow its budgets.

/// Left alone, glibc raises both thresholds to fit the largest review that it has seen. Each thread then keeps several
/// times that size after it is freed.
#[allow(unsafe_code, reason = "calls the C library")]
pub(crate) fn return_large_buffers_when_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and changes only where later allocations come from.
    unsafe {
        const LARGE_BYTES: libc::c_int = 2 << 20;
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE_BYTES);
    }
}
