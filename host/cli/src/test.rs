//! `stile test`: suites of cases, run through the pipeline.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use stile_object::text::printable;
use stile_report::print;
use stile_suite::{Options, run_all, stamps, update_all};

use crate::flags::RegistryArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// A file or folder of cluster objects: Namespaces for their labels, CRDs for their schemas, and any for lookups
    #[arg(long, value_name = "PATH")]
    context: Vec<PathBuf>,

    #[command(flatten)]
    registry: RegistryArgs,

    /// Judge objects without the API server's decoding and defaults, as gator's and Kyverno's suites always are
    #[arg(long)]
    as_written: bool,

    /// Run again whenever a suite, a file that it names or its module changes
    #[arg(long)]
    watch: bool,

    /// Rewrite the objects that cases expect to what the policies now give, where the verdict is the expected one
    #[arg(long, conflicts_with = "watch")]
    update: bool,

    /// A suite, or a folder to search for *.test.yaml, gator's suite.yaml and kyverno-test.yaml
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Junit,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = Options {
        paths: args.paths,
        context: args.context,
        registry: args.registry.options(),
        as_written: args.as_written,
    };
    let mut used = Vec::new();
    loop {
        // Taken first, so that a change during the run is not missed.
        let mut seen = stamps(&options, &used);
        let known = std::mem::take(&mut used);
        let report = if args.update { update_all(&options) } else { run_all(&options, &mut used) };
        if known != used {
            seen = stamps(&options, &used);
        }
        print(io::stdout(), |_| match args.output {
            Format::Text => report.text(),
            Format::Junit => report.junit(),
        })?;
        print(io::stderr(), |_| report.problems.iter().map(|text| format!("error: {}\n", printable(text))).collect())?;
        if !args.watch {
            let code = if report.problems.is_empty() { u8::from(report.failures() > 0) } else { crate::BAD_INPUT };
            return Ok(code.into());
        }
        while seen == stamps(&options, &used) {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }
}
