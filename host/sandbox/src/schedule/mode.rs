//! The thread on which a guest call runs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::permit::ThreadPermit;

/// How long a guest may hold a thread that serves requests. It is checked once a tick.
pub(crate) const SLICE: Duration = Duration::from_micros(500);

/// Where a call runs.
#[derive(Clone)]
pub(crate) enum ExecutionMode {
    /// On the thread that serves the request, for one slice.
    Inline,
    /// On a thread of its own, until it ends or nobody waits for it.
    Thread { abandoned: Arc<AtomicBool>, permit: Option<Arc<ThreadPermit>> },
}

impl ExecutionMode {
    /// For calls made at load or by a command, on a thread that may block.
    pub fn at_load() -> Self {
        Self::Thread { abandoned: Arc::default(), permit: None }
    }
}
