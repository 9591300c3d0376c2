//! `stile exemptions`: each Exemption, and what depends on it.

mod entry;
mod render;
mod survey;

use std::io::{stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use stile_controller::{Scan, Scanned};
use stile_object::Requester;
use stile_object::text::printable;
use stile_pipeline::FileContext;
use stile_report::print;

use self::entry::Entry;
use self::survey::Survey;
use crate::check::inputs::{self, Inputs, Submitter};
use crate::flags::LiveArgs;
use crate::scan::live::{Live, LiveSources, UNVERIFIED};
use crate::scan::progress::Progress;

const DEFAULT_NAMESPACE: &str = "default";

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

/// The entries, and what could not be read.
type Listing = (Vec<Entry>, Vec<String>);

pub async fn run(args: Args) -> Result<ExitCode> {
    let (now, nobody) = (args.now.unwrap_or_else(Timestamp::now), Requester::impersonated("stile-check", &[]));
    let (entries, problems) = match &args.inputs[..] {
        [] => of_cluster(&args.live.options(), now, nobody).await?,
        paths => of_files(&args.live.options(), paths, now, nobody).await?,
    };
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

async fn of_cluster(sources: &LiveSources, now: Timestamp, requester: Requester) -> Result<Listing> {
    let Live { context, pipeline, stored, mut problems, .. } = sources.connect(now).await?;
    let mut survey = Survey::new(&pipeline, &stored);
    let (mut scan, mut progress, mut seen) = (Scan::new(&context, &pipeline, &[], &requester), Progress::start(), 0);
    while let Some(scanned) = scan.next().await {
        match scanned {
            Scanned::Object { request, .. } => {
                progress.show(seen, &request.head.kind)?;
                survey.add(&request).await;
                seen += 1;
            }
            Scanned::Missed(what, error) => problems.push(format!("cannot read {what}: {error}")),
        }
    }
    progress.clear()?;
    Ok((survey.finish(), problems))
}

async fn of_files(sources: &LiveSources, paths: &[PathBuf], now: Timestamp, requester: Requester) -> Result<Listing> {
    let Inputs { manifests, mut problems, .. } = Inputs::read(paths);
    let mut context = FileContext::default();
    context.add_existing(manifests.iter().map(|manifest| manifest.doc.root()), DEFAULT_NAMESPACE);
    let context = Arc::new(context);
    let pipeline = sources.without_cluster(Arc::clone(&context), now).await?;
    let submitter = Submitter::new(&context, pipeline.workloads(), DEFAULT_NAMESPACE, requester, &[]);
    let mut survey = Survey::new(&pipeline, &[]);
    for manifest in &manifests {
        match submitter.request(manifest) {
            Ok(request) => survey.add(&request).await,
            Err(error) => problems.push(format!("{}: {error}", inputs::place(manifest))),
        }
    }
    Ok((survey.finish(), problems))
}
