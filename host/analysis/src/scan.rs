//! `stile scan`: the pipeline, run on the objects of a live cluster.

use std::borrow::Cow;
use std::process::ExitCode;
use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::{Result, ensure};
use stile_api::ResourceKind;
use stile_batch::{Progress, in_order};
use stile_controller::{Scan, Scanned};
use stile_manifest::Manifest;
use stile_object::{Request, Requester};
use stile_pipeline::Phase;
use stile_report::{ObjectReport, Report, ReportOptions};
use tokio::runtime::Handle;

use crate::live::{Live, LiveSources, UNVERIFIED};
use crate::suggest::Suggestions;

/// About a page, so that the API server works on the next while this one is judged.
const READ_AHEAD: usize = 250;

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
    let mut report = Report::new(&options.report, pipeline.policies()).terse();
    report.problems = problems;
    let mut suggestions = Suggestions::if_asked(&options.report, &pipeline, Phase::Stored);
    if let Some(suggestions) = &mut suggestions {
        // One that is invalid is in no pipeline, and still has its name.
        let exemptions = stored.iter().filter(|stored| stored.kind == ResourceKind::Exemption);
        exemptions.for_each(|stored| suggestions.avoid_name(stored.name()));
    }
    let (mut is_unverified, mut progress) = (false, Progress::start().or_logged());
    let (runtime, (found, objects)) = (Handle::current(), sync_channel(READ_AHEAD));
    thread::scope(|scope| {
        scope
            .spawn(move || std::iter::from_fn(|| runtime.block_on(scan.next())).try_for_each(|it| found.send(it).ok()));
        in_order(
            objects.into_iter(),
            async |scanned| match scanned {
                Scanned::Object { path, request } => {
                    let manifest = Cow::Owned(Manifest::unfiled(path, request.subject().to_doc()));
                    Ok(ObjectReport::reach(&pipeline, manifest, request, Phase::Stored).await)
                }
                Scanned::Missed(what, error) => Err(format!("cannot read {what}: {error}")),
            },
            async |judged| {
                match judged {
                    Ok(verdict) => {
                        if let Some(suggestions) = &mut suggestions {
                            suggestions.add(&verdict).await;
                        }
                        is_unverified |= verdict.decision.waivers().any(|waiver| waiver.is_unverified);
                        report.add(&verdict)?;
                        progress.show(|| scanned_so_far(report.objects(), &verdict.request));
                    }
                    Err(problem) => report.problems.push(problem),
                }
                Ok(())
            },
        )
    })?;
    drop(progress);
    report.notes.extend(is_unverified.then(|| UNVERIFIED.into()));
    match suggestions {
        Some(suggestions) => suggestions.finish(report),
        None => report.finish(),
    }
}

pub(crate) fn scanned_so_far(count: usize, last: &Request) -> String {
    format!("scanned {count} objects, now at kind {}", last.head.kind)
}
