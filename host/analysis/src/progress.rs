//! Saying how far a scan has come.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::{Duration, Instant};

use stile_report::print;

/// A line on standard error: rewritten in place on a terminal of its own, and otherwise added now and then.
pub struct Progress {
    is_in_place: bool,
    shown: Instant,
}

impl Progress {
    pub fn start() -> Self {
        Self { is_in_place: stderr().is_terminal() && !stdout().is_terminal(), shown: Instant::now() }
    }

    pub fn show(&mut self, objects: usize, kind: &str) -> std::io::Result<()> {
        let is_due = if self.is_in_place {
            self.shown.elapsed() > Duration::from_millis(100)
        } else {
            self.shown.elapsed() > Duration::from_secs(5) || (objects > 0 && objects.is_multiple_of(1000))
        };
        if !is_due {
            return Ok(());
        }
        self.shown = Instant::now();
        self.clear()?;
        let after = if self.is_in_place { "" } else { "\n" };
        print(stderr(), |_| format!("scanned {objects} objects, now at kind {kind}{after}"))
    }

    pub fn clear(&self) -> std::io::Result<()> {
        if self.is_in_place { stderr().write_all(b"\r\x1b[K") } else { Ok(()) }
    }
}
