//! The `stile` command.

mod build;
mod check;
mod load;
mod logging;
mod new;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Bad input, configuration or usage. Clap uses the same code.
const BAD_INPUT: u8 = 2;

#[derive(Parser)]
#[command(name = "stile", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Judge manifests as the cluster would
    Check(check::Args),
    /// Run the admission webhook
    Serve(serve::Args),
    /// Start a policy in Rust, Python or JavaScript
    New(new::Args),
    /// Compile a policy to policy.wasm
    Build(build::Args),
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    logging::start(matches!(command, Command::Serve(_)));
    run(command).unwrap_or_else(|error| {
        logging::report(&error);
        ExitCode::from(BAD_INPUT)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        match command {
            Command::Check(args) => check::run(args).await,
            Command::New(args) => new::run(&args),
            Command::Build(args) => build::run(&args),
            Command::Serve(args) => serve::run(args).await,
        }
    });
    // A module may still be compiling, and nothing waits for it.
    runtime.shutdown_background();
    result
}
