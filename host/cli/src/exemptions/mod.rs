//! `stile exemptions`: each Exemption, and what depends on it.

mod render;

use std::io::{stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::Timestamp;
use stile_analysis::UNVERIFIED;
use stile_analysis::exemptions::{Entry, list};
use stile_object::text::printable;
use stile_report::print;

use crate::flags::LiveArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    live: LiveArgs,

    /// The form of the list
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// The time at which Exemptions are judged, such as 2030-01-31T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,

    /// Objects as a cluster holds them, to read in place of a cluster; - is standard input
    #[arg(value_name = "FILE|DIR|-", requires = "config")]
    inputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let now = args.now.unwrap_or_else(Timestamp::now);
    let (entries, problems) = list(&args.live.options(), &args.inputs, now).await?;
    let listing = match args.output {
        Format::Text if entries.is_empty() && !problems.is_empty() => String::new(),
        Format::Text => render::text(&entries),
        Format::Json => render::json(&entries)?,
    };
    print(stdout(), |_| listing).context("cannot write the list")?;
    if entries.iter().any(Entry::rests_on_unverified_grant) {
        print(stderr(), |_| format!("note: {UNVERIFIED}\n"))?;
    }
    for problem in &problems {
        print(stderr(), |_| format!("error: {}\n", printable(problem)))?;
    }
    Ok(if problems.is_empty() { 0 } else { crate::BAD_INPUT }.into())
}
