//! What goes to stderr.

mod queue;

use std::io::{IsTerminal, Write};

use stile_object::text::printable;
use tracing_subscriber::EnvFilter;

use self::queue::Lossy;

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
        None => "warn,stile_sandbox=info,stile_cluster=off,kube_client=off",
    };
    let filter = EnvFilter::try_from_env("STILE_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
        .log_internal_errors(false)
        .with_target(false);
    match of_server {
        Some(LogFormat::Text) => logger.with_writer(|| Lossy).init(),
        Some(LogFormat::Json) => logger.with_writer(|| Lossy).json().flatten_event(true).init(),
        None => logger.without_time().init(),
    }
}

/// Gives the lines that are still queued a moment to get out.
pub fn finish() {
    _ = Lossy.flush();
}

/// Prints the error that ends the program. It may quote a file or a module.
pub fn report(error: &anyhow::Error) {
    let text: Vec<String> = format!("{error:#}").lines().map(printable).collect();
    // With stderr closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "error: {}", text.join("\n"));
}
