//! `stile test`: suites of cases, run through the pipeline.

mod checks;
mod exemptions;
mod gator;
mod judge;
mod kyverno;
mod report;
mod request;
mod run;
mod suite;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, io};

use stile_loader::{Loader, Sources, Stamp};
use stile_object::text::printable;
use stile_report::print;

use crate::flags::RegistryArgs;
use report::Report;

/// What gator and Kyverno's command line call their suites.
const FOREIGN_SUITES: [&str; 2] = ["suite", "kyverno-test"];

#[derive(clap::Args)]
pub struct Args {
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// A file or folder of cluster objects: Namespaces for their labels, CRDs for their schemas, and any for lookups
    #[arg(long, value_name = "PATH")]
    context: Vec<PathBuf>,

    #[command(flatten)]
    registry: RegistryArgs,

    /// Judge objects without the API server's decoding and defaults, as gator's and Kyverno's suites always are
    #[arg(long)]
    as_written: bool,

    /// Run again whenever a suite, a file that it names or its module changes
    #[arg(long)]
    watch: bool,

    /// A suite, or a folder to search for *.test.yaml, gator's suite.yaml and kyverno-test.yaml
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Junit,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut used = Vec::new();
    loop {
        // Taken first, so that a change during the run is not missed.
        let mut seen = stamps(&args, &used);
        let known = std::mem::take(&mut used);
        let report = run_all(&args, &mut used).await;
        if known != used {
            seen = stamps(&args, &used);
        }
        print(io::stdout(), |_| match args.output {
            Format::Text => report.text(),
            Format::Junit => report.junit(),
        })?;
        print(io::stderr(), |_| report.problems.iter().map(|text| format!("error: {}\n", printable(text))).collect())?;
        if !args.watch {
            let code = if report.problems.is_empty() { u8::from(report.failures() > 0) } else { crate::BAD_INPUT };
            return Ok(code.into());
        }
        while seen == stamps(&args, &used) {
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }
}

async fn run_all(args: &Args, used: &mut Vec<PathBuf>) -> Report {
    let mut report = Report::default();
    if let Err(error) = add_all(args, used, &mut report).await {
        report.problems.push(format!("{error:#}"));
    }
    report
}

async fn add_all(args: &Args, used: &mut Vec<PathBuf>, report: &mut Report) -> anyhow::Result<()> {
    let sources = Sources { context: args.context.clone(), registry: args.registry.options(), ..Sources::default() };
    let context = sources.read_context("default")?;
    let loader = Loader::for_command(&args.registry.options())?;
    for path in &args.paths {
        let files = suites(path)?;
        if files.is_empty() {
            report.problems.push(format!("{}: no *.test.yaml found", path.display()));
        }
        for file in files {
            let result = match suite::read_one(&file) {
                Ok(suite) => {
                    let outcomes = match suite.doc.root() {
                        root if gator::is_gators(root) => gator::run(&suite, &loader, &context, used).await,
                        root if checks::is_for_checks(root) => {
                            checks::run(&suite, &loader, &sources, &context, used).await
                        }
                        root if kyverno::is_suite(root) => kyverno::run(&suite, &loader, &context, used).await,
                        _ => run::run(&suite, &loader, &context, args.as_written, used).await,
                    };
                    outcomes.map_err(|invalid| format!("{}:{}: {invalid}", suite.source, suite.line_of(&invalid.path)))
                }
                Err(problem) => Err(problem),
            };
            match result {
                Ok(outcomes) => report.outcomes.extend(outcomes),
                Err(problem) => report.problems.push(problem),
            }
        }
    }
    Ok(())
}

fn suites(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if (name.starts_with('.') && name != kyverno::HIDDEN_FOLDER) || name == "target" || name == "node_modules" {
            continue;
        }
        if entry.file_type()?.is_dir() || is_suite(&name) {
            found.extend(suites(&entry.path())?);
        }
    }
    found.sort();
    Ok(found)
}

fn is_suite(name: &str) -> bool {
    let stem = name.strip_suffix(".yaml").or_else(|| name.strip_suffix(".yml"));
    stem.is_some_and(|stem| stem.ends_with(".test") || FOREIGN_SUITES.contains(&stem))
}

/// Of every file that a run depends on.
fn stamps(args: &Args, used: &[PathBuf]) -> Vec<Stamp> {
    let suites = args.paths.iter().flat_map(|path| suites(path).unwrap_or_default());
    let files = suites.chain(used.iter().cloned()).map(|path| Stamp::of(&path));
    files.chain(Stamp::of_manifests(&args.context)).collect()
}
