//! What goes to stderr.

mod queue;
mod repeats;

use std::io::{self, IsTerminal, Write};

use stile_object::text::{inert, inert_with_colour, printable};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::prelude::*;

use self::queue::Lossy;
use self::repeats::RateLimit;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object on each line
    Json,
}

/// `of_server` is none for a command that is soon over. `STILE_LOG` takes a level, or a filter such as `info,stile_sandbox=debug`.
pub fn start(of_server: Option<LogFormat>) {
    // Stile says what a failed call to the cluster was for; kube would repeat it at each try.
    let default = match of_server {
        Some(_) => "info,kube_client=off",
        None => "warn,stile_sandbox=info,stile_controller=off,stile_kube=off,kube_client=off",
    };
    let filter = EnvFilter::try_from_env("STILE_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(colour)
        .log_internal_errors(false)
        .with_target(false);
    let queued = move || OneLine { out: Lossy, colour };
    match of_server {
        Some(LogFormat::Text) => logger.with_writer(queued).finish().with(RateLimit::start()).init(),
        Some(LogFormat::Json) => {
            logger.with_writer(queued).json().flatten_event(true).finish().with(RateLimit::start()).init();
        }
        None => logger.with_writer(move || OneLine { out: stile_batch::Log, colour }).without_time().init(),
    }
}

/// Each write is one event. Whatever it quotes, it comes out as one line on which no terminal or CI runner acts.
struct OneLine<W> {
    out: W,
    colour: bool,
}

impl<W: Write> Write for OneLine<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(event).trim_end_matches('\n').replace('\n', "\\n") + "\n";
        let line = if self.colour { inert_with_colour(&line) } else { inert(&line) };
        self.out.write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Waits for the lines that are still queued.
pub fn finish() {
    repeats::end_period();
    _ = Lossy.flush();
}

/// Prints the error that ends the program. It may quote a file or a module.
pub fn report(error: &anyhow::Error) {
    let text: Vec<String> = format!("{error:#}").lines().map(printable).collect();
    // With stderr closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{}", inert(&format!("error: {}", text.join("\n"))));
}
