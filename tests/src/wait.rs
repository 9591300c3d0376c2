//! Waits for what another process does.

use std::time::{Duration, Instant};

/// Long enough for a control plane on a busy machine. Only a failing test waits it out.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Polls until `attempt` gives a value. If it never does, panics with `what` and its last excuse.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(excuse) => assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}\n{excuse}"),
        }
        // In step with the time spent, so that a short wait is measured well and a long one is cheap.
        std::thread::sleep((start.elapsed() / 20).clamp(Duration::from_millis(2), LONGEST_PAUSE));
    }
}

/// Polls until `condition` holds. If it never does, panics with `what`.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()).ok_or_else(String::new));
}
