//! Makes the process's memory follow its budgets.

use std::time::Duration;

const TRIM_EVERY: Duration = Duration::from_secs(30);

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

/// By itself, glibc shortens a heap only from its end, so what a reload or a burst frees below a live block would stay
/// resident for good. This never ends.
pub(crate) async fn keep_returning_free_pages() {
    loop {
        tokio::time::sleep(TRIM_EVERY).await;
        _ = tokio::task::spawn_blocking(return_free_pages).await;
    }
}

#[allow(unsafe_code, reason = "calls the C library")]
fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}
