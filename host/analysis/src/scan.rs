//! `stile scan`: the pipeline, run on the objects of a live cluster.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use stile_api::ResourceKind;
use stile_controller::{Scan, Scanned};
use stile_manifest::Manifest;
use stile_object::Requester;
use stile_pipeline::Phase;
use stile_report::{ObjectReport, Report, ReportOptions};

use crate::live::{Live, LiveSources, UNVERIFIED};
use crate::progress::Progress;
use crate::suggest::Suggestions;

pub struct Options {
    pub sources: LiveSources,
    /// Empty for the whole cluster.
    pub namespaces: Vec<String>,
    pub report: ReportOptions,
    pub requester: Requester,
}

pub async fn run(mut options: Options) -> Result<ExitCode> {
    let Live { context, pipeline, stored, problems, .. } = options.sources.connect(options.report.now).await?;
    ensure!(!pipeline.policies().is_empty() || !problems.is_empty(), "the cluster has no policy; give some with -c");
    options.namespaces.sort();
    options.namespaces.dedup();
    for name in &options.namespaces {
        // The list of a misspelt namespace is empty, and would pass for a clean one.
        ensure!(!context.lacks_namespace(name).await, "there is no namespace {name:?}");
    }

    let mut scan = Scan::new(&context, &pipeline, &options.namespaces, &options.requester);
    let (mut report, mut progress) = (Report::new(&options.report, pipeline.policies()).terse(), Progress::start());
    report.problems = problems;
    let mut suggestions = Suggestions::if_asked(&options.report, &pipeline, Phase::Stored);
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
