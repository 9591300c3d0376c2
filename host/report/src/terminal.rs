//! Standard output and standard error.

use std::io::{self, IsTerminal, Write};

use stile_object::text::{inert, inert_with_colour};

/// Every command prints through this, so no text of an object can act on a terminal or a CI runner.
///
/// A reader that has seen enough, such as `head`, changes neither the verdict nor the exit code.
pub fn print(mut stream: impl Write + IsTerminal, render: impl FnOnce(bool) -> String) -> io::Result<()> {
    let colour = has_colour(&stream);
    let text = render(colour);
    let text = if colour { inert_with_colour(&text) } else { inert(&text) };
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    let is_set = |name: &str, test: fn(&str) -> bool| std::env::var(name).is_ok_and(|value| test(&value));
    stream.is_terminal() && !is_set("NO_COLOR", |value| !value.is_empty()) && !is_set("TERM", |term| term == "dumb")
}
