//! `stile check`: the pipeline, run on files.

pub mod inputs;
mod mismatches;
mod mistakes;
pub mod reserved;
pub mod workloads;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser;
use stile_loader::Resources;
use stile_pipeline::Phase;
use stile_report::{ObjectReport, Report};

use crate::flags::{ReportArgs, RequesterArgs, SourceArgs};
use crate::suggest::Suggestions;
use inputs::{Inputs, Submitter};
use mistakes::Mistakes;
use workloads::Gates;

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

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report_options = args.report.options();
    let sources = args.sources.options();
    let paths = args.inputs.iter().chain(&args.old).chain(&sources.config).chain(&sources.context);
    ensure!(paths.filter(|path| *path == Path::new("-")).count() <= 1, "standard input (-) can be read only once");

    let Inputs { manifests, problems, mut notes } = Inputs::read(&args.inputs);
    let old = Inputs::read(&args.old);
    // Without its old version, an UPDATE would get the verdict of a CREATE.
    ensure!(old.problems.is_empty(), "--old: {}", old.problems.join("; "));
    notes.extend(old.notes);

    let mut context = sources.read_context(&args.namespace)?;
    context.add_existing(old.manifests.iter().map(|manifest| manifest.doc.root()), &args.namespace);
    manifests.iter().for_each(|manifest| context.add(manifest.doc.root()));
    if !args.as_written {
        context.decode_objects();
    }
    let context = Arc::new(context);
    let (resources, now) = (Resources::read_or_default(&sources.config)?, report_options.now);
    let mut gates = Gates::load(&resources, &sources.registry, Arc::clone(&context), now)?;
    let declared = resources.policies.clone();
    let pipeline = sources.pipeline_of(resources, Arc::clone(&context), now).await?;
    let pipeline = if args.as_written { pipeline.as_written() } else { pipeline };

    let requester = args.requester.requester();
    let submitter = Submitter::new(&context, pipeline.workloads(), &args.namespace, requester, &old.manifests);
    let has_lookups =
        !gates.is_empty() || pipeline.policies().iter().any(|loaded| !loaded.spec.capabilities.lookup.is_empty());
    let mut report = Report::new(&report_options, pipeline.policies());
    (report.problems, report.notes) = (problems, notes);
    mismatches::warnings(&declared, &pipeline).into_iter().for_each(|warning| report.warn(warning));
    let mut suggestions = Suggestions::if_asked(&report_options, &pipeline, Phase::Both);
    for manifest in &manifests {
        match submitter.request(manifest) {
            Ok(request) => {
                let mistakes =
                    if args.as_written { Mistakes::default() } else { Mistakes::find(manifest, &request, &pipeline) };
                if !mistakes.problems.is_empty() {
                    report.problems.extend(mistakes.problems);
                    continue;
                }
                let mut verdict = ObjectReport::reach(&pipeline, manifest, request, Phase::Both).await;
                if let Err(problem) = gates.decide(&pipeline, &mut verdict).await {
                    report.problems.push(format!("{}: {problem}", inputs::place(manifest)));
                    continue;
                }
                if let Some(suggestions) = &mut suggestions {
                    suggestions.add(&verdict).await;
                }
                let gets_in = verdict.decision.allowed() || suggestions.is_some();
                // As under `kubectl apply`, the objects that follow find this one in the cluster.
                let is_stored = has_lookups && gets_in && verdict.request.head.subresource.is_empty();
                if let Some(object) =
                    verdict.decision.object.as_ref().filter(|_| is_stored && verdict.checks.is_empty())
                {
                    context.store(object.root(), &verdict.request.head.namespace);
                }
                mistakes.add_to(&mut verdict.decision);
                report.add(&verdict)?;
            }
            Err(error) => report.problems.push(format!("{}: {error}", inputs::place(manifest))),
        }
    }
    if report.objects() == 0 && report.problems.is_empty() && !args.allow_empty {
        report.problems.push("no object found in the input; pass --allow-empty if that is expected".into());
    }
    match suggestions {
        Some(suggestions) => suggestions.finish(report),
        None => report.finish(),
    }
}
