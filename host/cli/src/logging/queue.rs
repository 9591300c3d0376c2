//! A server's way to standard error, on which a reader that has stopped cannot hold up a review.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

const MAX_LINES: usize = 4096;
/// While the reader keeps up, a line is out before its writer goes on, so a crash loses none.
const PATIENCE: Duration = Duration::from_millis(20);
const KEEPS_UP_BELOW: u64 = 8;
/// At the end, a reader that takes no line for this long is not waited for.
const STUCK_AFTER: Duration = Duration::from_secs(2);

struct Queue {
    lines: VecDeque<Vec<u8>>,
    added: u64,
    written: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { lines: VecDeque::new(), added: 0, written: 0 });
static ADDED: Condvar = Condvar::new();
static WRITTEN: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each write is a whole line. Past the limit, lines are dropped.
pub struct Lossy;

impl Write for Lossy {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        static START: Once = Once::new();
        START.call_once(|| _ = std::thread::Builder::new().name("log".into()).spawn(write_out));
        let mut queue = queue();
        if queue.lines.len() < MAX_LINES {
            queue.lines.push_back(line.to_vec());
            queue.added += 1;
            ADDED.notify_one();
            let own = queue.added;
            if own - queue.written < KEEPS_UP_BELOW {
                drop(WRITTEN.wait_timeout_while(queue, PATIENCE, |queue| queue.written < own));
            }
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut queue = queue();
        let last = queue.added;
        while queue.written < last {
            let before = queue.written;
            let waited = WRITTEN.wait_timeout_while(queue, STUCK_AFTER, |queue| queue.written == before);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            if queue.written == before {
                break;
            }
        }
        Ok(())
    }
}

fn write_out() {
    loop {
        let waited = ADDED.wait_while(queue(), |queue| queue.lines.is_empty());
        let line = waited.unwrap_or_else(PoisonError::into_inner).lines.pop_front().unwrap_or_default();
        _ = io::stderr().write_all(&line);
        queue().written += 1;
        WRITTEN.notify_all();
    }
}
