//! Saying how far a command has come.

use std::io::stderr;
use std::time::{Duration, Instant};

use stile_report::{can_show_status, clear_status, print, show_status};

const ON_TERMINAL_EVERY: Duration = Duration::from_millis(100);
const STEPS_PER_LOGGED_LINE: usize = 1000;

/// A line on standard error that is rewritten in place, if that is a terminal. Dropping it takes the line away.
pub struct Progress {
    is_on_terminal: bool,
    is_logged: bool,
    shown: Instant,
    steps: usize,
}

impl Progress {
    pub fn start() -> Self {
        Self { is_on_terminal: can_show_status(), is_logged: false, shown: Instant::now(), steps: 0 }
    }

    /// Without a terminal, it adds a line for every thousand steps.
    #[must_use]
    pub fn or_logged(mut self) -> Self {
        self.is_logged = true;
        self
    }

    /// Call it after each step.
    pub fn show(&mut self, text: impl FnOnce() -> String) {
        self.steps += 1;
        if self.is_on_terminal && self.shown.elapsed() > ON_TERMINAL_EVERY {
            show_status(&text());
        } else if self.is_logged && !self.is_on_terminal && self.steps.is_multiple_of(STEPS_PER_LOGGED_LINE) {
            _ = print(stderr(), |_| text() + "\n");
        } else {
            return;
        }
        self.shown = Instant::now();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        clear_status();
    }
}
