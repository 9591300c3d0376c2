//! `stile scan`: the pipeline, run on the objects of a live cluster.

pub mod live;
pub mod progress;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use stile_api::ResourceKind;
use stile_controller::{Scan, Scanned};
use stile_manifest::Manifest;
use stile_pipeline::Phase;
use stile_report::{ObjectReport, Report};

use self::live::{Live, UNVERIFIED};
use self::progress::Progress;
use crate::flags::{LiveArgs, ReportArgs, RequesterArgs};
use crate::suggest::Suggestions;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    live: LiveArgs,

    /// A namespace to scan; may be repeated [default: the whole cluster]
    #[arg(short, long = "namespace", value_name = "NAMESPACE", value_parser = NonEmptyStringValueParser::new())]
    namespaces: Vec<String>,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    requester: RequesterArgs,
}

pub async fn run(mut args: Args) -> Result<ExitCode> {
    let report_options = args.report.options();
    let Live { context, pipeline, stored, problems, .. } = args.live.options().connect(report_options.now).await?;
    ensure!(!pipeline.policies().is_empty() || !problems.is_empty(), "the cluster has no policy; give some with -c");
    args.namespaces.sort();
    args.namespaces.dedup();
    for name in &args.namespaces {
        // The list of a misspelt namespace is empty, and would pass for a clean one.
        ensure!(!context.lacks_namespace(name).await, "there is no namespace {name:?}");
    }

    let requester = args.requester.requester();
    let mut scan = Scan::new(&context, &pipeline, &args.namespaces, &requester);
    let (mut report, mut progress) = (Report::new(&report_options, pipeline.policies()).terse(), Progress::start());
    report.problems = problems;
    let mut suggestions = Suggestions::if_asked(&report_options, &pipeline, Phase::Stored);
    if let Some(suggestions) = &mut suggestions {
        // One that is invalid is in no pipeline, and still has its name.
        let exemptions = stored.iter().filter(|stored| stored.kind == ResourceKind::Exemption);
        exemptions.for_each(|stored| suggestions.avoid_name(stored.name()));
    }
    let mut is_unverified = false;
    while let Some(scanned) = scan.next().await {
        match scanned {
            Scanned::Object { path, request } => {
                let manifest = Manifest::unfiled(path, request.subject().to_doc());
                progress.show(report.objects(), &request.head.kind)?;
                let verdict = ObjectReport::reach(&pipeline, &manifest, request, Phase::Stored).await;
                if let Some(suggestions) = &mut suggestions {
                    suggestions.add(&verdict).await;
                }
                is_unverified |= verdict.decision.waivers().any(|waiver| waiver.is_unverified);
                report.add(&verdict)?;
            }
            Scanned::Missed(what, error) => report.problems.push(format!("cannot read {what}: {error}")),
        }
    }
    progress.clear()?;
    report.notes.extend(is_unverified.then(|| UNVERIFIED.into()));
    match suggestions {
        Some(suggestions) => suggestions.finish(report),
        None => report.finish(),
    }
}
