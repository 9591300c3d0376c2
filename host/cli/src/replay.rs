//! `stile replay`: recorded requests, judged by another configuration.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use stile_analysis::replay::{self, Options};

use crate::flags::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: SourceArgs,

    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// The time at which Exemptions are judged, such as 2030-01-31T12:00:00Z [default: each record's own]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,

    /// Decision records, among any other lines; - is standard input
    #[arg(required = true, value_name = "FILE|-")]
    records: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// The changes, and what was not replayed
    Json,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let output = match args.output {
        Format::Text => replay::Format::Text,
        Format::Json => replay::Format::Json,
    };
    let options = Options { sources: args.sources.options(), output, now: args.now, records: args.records };
    replay::run(options).await
}
