//! `stile check`: the pipeline, run on files.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use stile_analysis::RenderOptions;
use stile_analysis::check::{self, Options};
use stile_loader::Excluded;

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

    /// Leave out the files and folders that match, in the inputs and in a -c folder; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// A file of known violations, which do not fail the check
    #[arg(long, value_name = "FILE", conflicts_with = "suggest_exemptions")]
    baseline: Option<PathBuf>,

    /// Record the violations in this file; with --baseline, only those that are known already
    #[arg(long, value_name = "FILE", conflicts_with = "suggest_exemptions")]
    write_baseline: Option<PathBuf>,

    /// Print only what fails the check
    #[arg(short, long, conflicts_with = "suggest_exemptions")]
    quiet: bool,

    /// Judge objects without the API server's decoding and defaults
    #[arg(long)]
    as_written: bool,

    /// Exit with 0, not 2, when the inputs hold no object
    #[arg(long)]
    allow_empty: bool,

    #[command(flatten)]
    render: RenderArgs,

    /// Manifests, Helm charts, kustomizations, AdmissionReviews or AdmissionRequests; - is standard input
    #[arg(required = true, value_name = "FILE|DIR|-")]
    inputs: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct RenderArgs {
    /// A file of values for every Helm chart among the inputs; may be repeated
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,

    /// A value for every Helm chart among the inputs, as in helm --set; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// A file of values for the Helm charts in --old; may be repeated
    #[arg(long, value_name = "FILE", requires = "old")]
    old_values: Vec<PathBuf>,

    /// A flag for helm template, such as --kube-version=1.34; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    helm_flag: Vec<String>,

    /// A flag for kustomize build, such as --enable-helm; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    kustomize_flag: Vec<String>,

    /// Let Kustomize fetch the URLs that a kustomization names
    #[arg(long)]
    allow_remote: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let options = Options {
        inputs: args.inputs,
        old: args.old,
        render: RenderOptions {
            namespace: Some(args.namespace.clone()),
            values: args.render.values,
            set: args.render.set,
            helm_flags: args.render.helm_flag,
            kustomize_flags: args.render.kustomize_flag,
            allow_remote: args.render.allow_remote,
        },
        old_values: args.render.old_values,
        sources: args.sources.options(),
        report: args.report.options(),
        requester: args.requester.requester(),
        namespace: args.namespace,
        excluded: Excluded::new(&args.exclude)?,
        baseline: args.baseline,
        write_baseline: args.write_baseline,
        quiet: args.quiet,
        as_written: args.as_written,
        allow_empty: args.allow_empty,
    };
    check::run(options).await
}
