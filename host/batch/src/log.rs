//! A command's log, in the order of its jobs.

use std::cell::RefCell;
use std::io::{self, Write};

use stile_report::clear_status;

thread_local! {
    /// What this thread's job has logged, if it is in one.
    static HELD: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

/// Standard error, except that a job's lines wait until its result is taken.
pub struct Log;

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if HELD.with_borrow_mut(|held| held.as_mut().map(|held| held.extend_from_slice(bytes))).is_none() {
            clear_status();
            io::stderr().write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// With what `job` logged.
pub(crate) fn held<R>(job: impl FnOnce() -> R) -> (R, Vec<u8>) {
    HELD.set(Some(Vec::new()));
    let result = job();
    (result, HELD.take().unwrap_or_default())
}
