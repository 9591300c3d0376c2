//! `stile completions`.

use std::process::ExitCode;

use clap_complete::Shell;
use stile_report::print;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read the script
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> anyhow::Result<ExitCode> {
    // Into memory, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "stile", &mut script);
    let script = String::from_utf8(script)?;
    print(std::io::stdout(), |_| script)?;
    Ok(ExitCode::SUCCESS)
}
