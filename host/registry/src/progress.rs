//! One line on a terminal that follows a transfer.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

const REDRAW_EVERY: Duration = Duration::from_millis(100);

/// Reports on what is read through it, and clears its line when dropped.
pub(crate) struct Progress<R> {
    inner: R,
    /// None to draw nothing.
    label: Option<String>,
    done: u64,
    total: u64,
    drawn: Option<Instant>,
}

impl<R> Progress<R> {
    pub fn new(inner: R, label: Option<String>, total: u64) -> Self {
        Self { inner, label, done: 0, total, drawn: None }
    }
}

impl<R: Read> Read for Progress<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.done += count as u64;
        if let Some(label) = self.label.as_ref().filter(|_| self.drawn.is_none_or(|time| time.elapsed() > REDRAW_EVERY))
        {
            let percent = self.done * 100 / self.total.max(1);
            let _ = write!(io::stderr(), "\r\x1b[K{label}: {percent}% of {} KiB", self.total.div_ceil(1024));
            self.drawn = Some(Instant::now());
        }
        Ok(count)
    }
}

impl<R> Drop for Progress<R> {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
