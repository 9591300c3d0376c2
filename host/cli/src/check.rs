//! `stile check`: the pipeline, run on files.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use stile_analysis::check::{self, Options};

use crate::flags::{ReportArgs, RequesterArgs, SourceArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: SourceArgs,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    requester: RequesterArgs,

    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default", value_parser = NonEmptyStringValueParser::new())]
    namespace: String,

    /// A file or folder of the objects as they are now, which makes their check an UPDATE; may be repeated
    #[arg(long, value_name = "PATH")]
    old: Vec<PathBuf>,

    /// Judge objects without the API server's decoding and defaults
    #[arg(long)]
    as_written: bool,

    /// Exit with 0, not 2, when the inputs hold no object
    #[arg(long)]
    allow_empty: bool,

    /// Manifests, AdmissionReviews or AdmissionRequests; - is standard input
    #[arg(required = true, value_name = "FILE|DIR|-")]
    inputs: Vec<PathBuf>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let options = Options {
        inputs: args.inputs,
        old: args.old,
        sources: args.sources.options(),
        report: args.report.options(),
        requester: args.requester.requester(),
        namespace: args.namespace,
        as_written: args.as_written,
        allow_empty: args.allow_empty,
    };
    check::run(options).await
}
