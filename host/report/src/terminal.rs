//! Standard output and standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use stile_object::text::{inert, inert_with_colour, one_line};

const CLEAR_LINE: &str = "\r\x1b[K";
/// A line that wraps cannot be rewritten.
const MAX_STATUS_BYTES: usize = 79;

static HAS_STATUS: AtomicBool = AtomicBool::new(false);

/// Every command prints through this, so no text of an object can act on a terminal or a CI runner.
///
/// A reader that has seen enough, such as `head`, changes neither the verdict nor the exit code.
pub fn print(mut stream: impl Write + IsTerminal, render: impl FnOnce(bool) -> String) -> io::Result<()> {
    let colour = has_colour(&stream);
    let text = render(colour);
    if text.is_empty() {
        return Ok(());
    }
    if HAS_STATUS.load(Ordering::Relaxed) && stream.is_terminal() {
        clear_status();
    }
    let text = if colour { inert_with_colour(&text) } else { inert(&text) };
    send(&mut stream, &text)
}

/// Commands that are meant for a CI runner. The caller has escaped all that they quote.
pub(crate) fn print_commands(commands: &str) -> io::Result<()> {
    clear_status();
    send(&mut io::stdout(), commands)
}

fn send(stream: &mut impl Write, text: &str) -> io::Result<()> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    obeys_escapes(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn obeys_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn can_show_status() -> bool {
    obeys_escapes(&io::stderr())
}

/// Puts `text` on the terminal's last line until something else is printed. The cursor stays at its start, so that
/// the output of a pipe's reader, such as `tee`, goes over it.
pub fn show_status(text: &str) {
    HAS_STATUS.store(true, Ordering::Relaxed);
    _ = io::stderr().write_all(format!("{CLEAR_LINE}{}\r", one_line(text.into(), MAX_STATUS_BYTES)).as_bytes());
}

pub fn clear_status() {
    if HAS_STATUS.swap(false, Ordering::Relaxed) {
        _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
    }
}
