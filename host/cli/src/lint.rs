//! `stile lint`: what `kubectl apply` would refuse of Stile's resources, or warn of.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use stile_loader::lint::lint;
use stile_loader::{Loader, Resources, Sources};
use stile_report::print;

use crate::flags::{FailOn, RegistryArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The same as a bare PATH
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    config: Vec<PathBuf>,

    /// A file or folder of CRDs, whose schemas the rules on custom kinds are checked against
    #[arg(long, value_name = "PATH")]
    context: Vec<PathBuf>,

    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// What makes the exit code 1
    #[arg(long, value_enum, default_value = "deny")]
    fail_on: FailOn,

    /// The time at which Exemptions are judged, such as 2030-01-31T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,

    #[command(flatten)]
    registry: RegistryArgs,

    /// A file or folder of Stile resources; - is standard input
    #[arg(value_name = "PATH", required_unless_present = "config")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let manifests = Resources::manifests_in(&[&args.config[..], &args.paths].concat())?;
    let context = Sources { context: args.context.clone(), ..Sources::default() }.read_context("default")?;
    let report = lint(
        manifests,
        &context,
        &Loader::for_command(&args.registry.options())?,
        args.now.unwrap_or_else(Timestamp::now),
    )?;
    print(io::stdout(), |_| match args.output {
        Format::Text => report.text(),
        Format::Json => report.json(),
    })?;
    Ok(u8::from(report.refusals() > 0 || (args.fail_on == FailOn::Warn && report.warnings() > 0)).into())
}
