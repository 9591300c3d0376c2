//! `stile check`: the pipeline, run on files.

pub mod inputs;
mod mismatches;
mod mistakes;
pub mod report;
pub mod reserved;
pub mod verdict;
pub mod workloads;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use stile_loader::Resources;
use stile_object::Requester;
use stile_object::text::{inert, inert_with_colour};
use stile_pipeline::{Phase, Pipeline};

use crate::flags::SourceArgs;
use crate::suggest::Suggestions;
use inputs::{Inputs, Submitter};
use mistakes::Mistakes;
use report::{Format, Report};
use verdict::Verdict;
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

#[derive(clap::Args)]
pub struct RequesterArgs {
    /// The user who applies the objects
    #[arg(long = "as", value_name = "USER", default_value = "stile-check", value_parser = NonEmptyStringValueParser::new())]
    user: String,

    /// A group of that user; may be repeated
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,
}

impl RequesterArgs {
    pub fn requester(&self) -> Requester {
        inputs::impersonate(&self.user, &self.groups)
    }
}

#[derive(clap::Args)]
pub struct ReportArgs {
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// What makes the exit code 1
    #[arg(long, value_enum, default_value = "deny")]
    fail_on: FailOn,

    /// The time at which Exemptions and Kueue Workloads are judged, such as 2030-01-31T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,

    /// Print, in place of the report, the narrowest Exemptions that would let the objects through
    #[arg(long, conflicts_with = "output")]
    suggest_exemptions: bool,
}

impl ReportArgs {
    pub fn suggestions(&self, pipeline: &Pipeline, phase: Phase) -> Option<Suggestions> {
        self.suggest_exemptions.then(|| Suggestions::new(pipeline, phase, self.fail_on))
    }

    pub fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    /// A denial
    Deny,
    /// A denial or a warning
    Warn,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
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
    let (resources, now) = (Resources::read_or_default(&sources.config)?, args.report.now());
    let mut gates = Gates::load(&resources, &sources.registry, Arc::clone(&context), now)?;
    let declared = resources.policies.clone();
    let pipeline = sources.pipeline_of(resources, Arc::clone(&context), now).await?;
    let pipeline = if args.as_written { pipeline.as_written() } else { pipeline };

    let requester = args.requester.requester();
    let submitter = Submitter::new(&context, pipeline.workloads(), &args.namespace, requester, &old.manifests);
    let has_lookups =
        !gates.is_empty() || pipeline.policies().iter().any(|loaded| !loaded.spec.capabilities.lookup.is_empty());
    let mut report = Report::new(&args.report, pipeline.policies());
    (report.problems, report.notes) = (problems, notes);
    mismatches::warnings(&declared, &pipeline).into_iter().for_each(|warning| report.warn(warning));
    let mut suggestions = args.report.suggestions(&pipeline, Phase::Both);
    for manifest in &manifests {
        match submitter.request(manifest) {
            Ok(request) => {
                let mistakes =
                    if args.as_written { Mistakes::default() } else { Mistakes::find(manifest, &request, &pipeline) };
                if !mistakes.problems.is_empty() {
                    report.problems.extend(mistakes.problems);
                    continue;
                }
                let mut verdict = Verdict::reach(&pipeline, manifest, request, Phase::Both).await;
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

/// Every command prints through this, so no text of an object can act on a terminal or a CI runner.
///
/// A reader that has seen enough, such as `head`, changes neither the verdict nor the exit code.
pub fn print(mut stream: impl Write + IsTerminal, render: impl FnOnce(bool) -> String) -> io::Result<()> {
    let colour = has_colour(&stream);
    let text = render(colour);
    let text = if colour { inert_with_colour(&text) } else { inert(&text) };
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    let is_set = |name: &str, test: fn(&str) -> bool| std::env::var(name).is_ok_and(|value| test(&value));
    stream.is_terminal() && !is_set("NO_COLOR", |value| !value.is_empty()) && !is_set("TERM", |term| term == "dumb")
}
