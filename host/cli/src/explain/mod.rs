//! `stile explain`: what the policies do to a manifest, or did to a live object.

mod attribute;
mod grants;
mod live;
mod neighbours;
mod pods;
mod recorded;
mod submitted;
mod walk;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;

use crate::flags::{RequesterArgs, SourceArgs};

#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.help(
    "A file or folder of Stile resources [default: with -f, as for check; otherwise the cluster's]"
)))]
pub struct Args {
    /// A live object, as kubectl names it: pod/web, deploy/web or `deployment web`
    #[arg(value_name = "KIND/NAME", num_args = 1..=2, required_unless_present = "files", conflicts_with_all = ["files", "old", "context"])]
    object: Vec<String>,

    /// Manifests to walk through the pipeline, in place of a live object; - is standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR|-")]
    files: Vec<PathBuf>,

    /// Decision records in which to find the live object's; - is standard input; may be repeated
    #[arg(long, value_name = "FILE|-", conflicts_with = "files")]
    records: Vec<PathBuf>,

    /// The object's namespace [default: the kubeconfig's, or with -f, default]
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,

    /// A file or folder of the objects as they are now, which makes their walk an UPDATE; may be repeated
    #[arg(long, value_name = "PATH")]
    old: Vec<PathBuf>,

    /// The time at which Exemptions are judged, such as 2030-01-31T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,

    #[command(flatten)]
    requester: RequesterArgs,

    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let sources = args.sources.clone().options();
    let paths = [&args.files, &args.records, &args.old, &sources.config, &sources.context];
    let from_stdin = paths.into_iter().flatten().filter(|path| *path == Path::new("-"));
    ensure!(from_stdin.count() <= 1, "standard input (-) can be read only once");
    let now = args.now.unwrap_or_else(Timestamp::now);
    if args.object.is_empty() { walk::run(&args, &sources, now).await } else { live::run(&args, &sources, now).await }
}
