//! `stile scan`: the pipeline, run on the objects of a live cluster.

use std::io::{IsTerminal, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use stile_cluster::{Api, ClusterContext, Scan, Scanned, StoredResources};
use stile_object::manifest::Manifest;
use stile_pipeline::Pipeline;

use crate::check::report::Report;
use crate::check::verdict::Verdict;
use crate::check::{ReportArgs, RequesterArgs, print};
use crate::load::stored::Merged;
use crate::load::{self, RegistryArgs, Resources};

#[derive(clap::Args)]
pub struct Args {
    /// A file or folder of Stile resources, to try in place of the cluster's own
    #[arg(short = 'c', long = "config", value_name = "PATH")]
    config: Vec<PathBuf>,

    /// A namespace to scan; may be repeated [default: the whole cluster]
    #[arg(short, long = "namespace", value_name = "NAMESPACE", value_parser = NonEmptyStringValueParser::new())]
    namespaces: Vec<String>,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    requester: RequesterArgs,

    #[command(flatten)]
    registry: RegistryArgs,
}

pub async fn run(mut args: Args) -> Result<ExitCode> {
    let files = Resources::read(&args.config)?;
    let api = Api::connect().await?;
    let context = ClusterContext::new(api.clone());
    context.discover().await?;
    args.namespaces.sort();
    args.namespaces.dedup();
    for name in &args.namespaces {
        // The list of a misspelt namespace is empty, and would pass for a clean one.
        ensure!(!context.lacks_namespace(name).await, "there is no namespace {name:?}");
    }
    let (pipeline, problems) = load_policies(&api, &context, files, &args.registry).await?;

    let requester = args.requester.requester();
    let mut scan = Scan::new(&context, &pipeline, &args.namespaces, &requester);
    let (mut report, mut progress) = (Report::new(&args.report, pipeline.policies()), Progress::start());
    (report.is_terse, report.problems) = (true, problems);
    while let Some(scanned) = scan.next().await {
        match scanned {
            Scanned::Object { path, request } => {
                let manifest = Manifest::unfiled(path, request.subject().to_doc());
                progress.show(report.objects(), &request.head.kind)?;
                report.add(&Verdict::reach(&pipeline, &manifest, request).await)?;
            }
            Scanned::Missed(what, error) => report.problems.push(format!("cannot read {what}: {error}")),
        }
    }
    progress.clear()?;
    report.finish()
}

/// The policies in `files`, or else the cluster's, and what is wrong with those.
async fn load_policies(
    api: &Api,
    context: &Arc<ClusterContext>,
    files: Resources,
    registry: &RegistryArgs,
) -> Result<(Pipeline, Vec<String>)> {
    let is_preview = !files.policies.is_empty();
    let resources = StoredResources::watch(api);
    let stored = match resources.first_try().await {
        Ok(()) => resources.all(),
        Err(error) if is_preview && (error.is_not_found() || error.is_forbidden()) => Vec::new(),
        Err(error) if error.is_not_found() => bail!("Stile is not installed in this cluster; give policies with -c"),
        Err(error) => return Err(error).context("cannot read the cluster's policies; give policies with -c"),
    };
    let mut merged = Merged::as_served(files, stored, is_preview)?;
    ensure!(!merged.resources.policies.is_empty(), "the cluster has no policy; give some with -c");
    let (resources, context) = (std::mem::take(&mut merged.resources), Arc::clone(context));
    if is_preview {
        return Ok((load::load_all(resources, context, registry).await?, Vec::new()));
    }
    let (pipeline, errors) = load::load_each(resources, context, registry).await?;
    Ok((pipeline, merged.refusals().chain(errors).collect()))
}

/// A line on standard error: rewritten in place on a terminal of its own, and otherwise added now and then.
struct Progress {
    is_in_place: bool,
    shown: Instant,
}

impl Progress {
    fn start() -> Self {
        Self { is_in_place: stderr().is_terminal() && !stdout().is_terminal(), shown: Instant::now() }
    }

    fn show(&mut self, objects: usize, kind: &str) -> std::io::Result<()> {
        let is_due = if self.is_in_place {
            self.shown.elapsed() > Duration::from_millis(100)
        } else {
            self.shown.elapsed() > Duration::from_secs(5) || (objects > 0 && objects.is_multiple_of(1000))
        };
        if !is_due {
            return Ok(());
        }
        self.shown = Instant::now();
        let (before, after) = if self.is_in_place { ("\r\x1b[K", "") } else { ("", "\n") };
        print(stderr(), |_| format!("{before}scanned {objects} objects, now at kind {kind}{after}"))
    }

    fn clear(&self) -> std::io::Result<()> {
        print(stderr(), |_| if self.is_in_place { "\r\x1b[K" } else { "" }.into())
    }
}
