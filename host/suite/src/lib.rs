//! Running policies' test suites: Stile's own, gator's and Kyverno's.

mod checks;
mod coverage;
mod deployed;
mod exemptions;
mod gator;
mod judge;
mod kyverno;
mod policy_files;
mod report;
mod request;
mod rules;
mod run;
mod suite;
mod tested;
mod update;
mod writes;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stile_batch::{Progress, in_order};
use stile_loader::{Loader, RegistryOptions, Sources, Stamp};
use stile_pipeline::FileContext;

pub use report::Report;

/// What gator and Kyverno's command line call their suites.
const FOREIGN_SUITES: [&str; 2] = ["suite", "kyverno-test"];

pub struct Options {
    /// Suites, and folders to search for them.
    pub paths: Vec<PathBuf>,
    /// Files and folders of cluster objects.
    pub context: Vec<PathBuf>,
    pub registry: RegistryOptions,
    /// Whether to judge objects without the API server's decoding and defaults.
    pub as_written: bool,
}

/// Adds to `used` each file that a suite names.
pub fn run_all(options: &Options, used: &mut Vec<PathBuf>) -> Report {
    let mut report = Report::default();
    if let Err(error) = add_all(options, used, &mut report) {
        report.problems.push(format!("{error:#}"));
    }
    report
}

/// Runs the suites, rewrites the expected objects that are out of date, and runs them again.
pub fn update_all(options: &Options) -> Report {
    let mut used = Vec::new();
    let mut report = run_all(options, &mut used);
    let results = update::apply(&report.expectations, &used);
    if results.iter().any(Result::is_ok) {
        report = run_all(options, &mut Vec::new());
    }
    for result in results {
        match result {
            Ok(file) => report.updated.push(file),
            Err(problem) => report.problems.push(problem),
        }
    }
    report
}

fn add_all(options: &Options, used: &mut Vec<PathBuf>, report: &mut Report) -> anyhow::Result<()> {
    let sources =
        Sources { context: options.context.clone(), registry: options.registry.clone(), ..Sources::default() };
    let context = sources.read_context("default")?;
    let loader = Arc::new(Loader::for_command(&options.registry)?);
    let mut files = Vec::new();
    for path in &options.paths {
        match suites(path) {
            Ok(found) if found.is_empty() => files.push(Err(format!("{}: no *.test.yaml found", path.display()))),
            Ok(found) => files.extend(found.into_iter().map(Ok)),
            Err(error) => files.push(Err(format!("{error:#}"))),
        }
    }
    let runner = Runner { loader, sources, context, as_written: options.as_written };
    let (mut progress, mut done, count) = (Progress::start(), 0, files.len());
    in_order(
        files.into_iter(),
        async |file| {
            let mut named = Vec::new();
            let outcomes = match file {
                Ok(file) => runner.run(&file, &mut named).await,
                Err(problem) => Err(problem),
            };
            (outcomes, named)
        },
        async |(outcomes, named)| {
            used.extend(named);
            match outcomes {
                Ok(of_suite) => report.merge(of_suite),
                Err(problem) => report.problems.push(problem),
            }
            done += 1;
            progress.show(|| format!("ran {done} of {count} suites"));
            Ok(())
        },
    )
}

/// What all suites share.
struct Runner {
    loader: Arc<Loader>,
    sources: Sources,
    context: FileContext,
    as_written: bool,
}

impl Runner {
    async fn run(&self, file: &Path, used: &mut Vec<PathBuf>) -> Result<Report, String> {
        let (Self { loader, sources, context, as_written }, suite) = (self, suite::read_one(file)?);
        let outcomes = match suite.doc.root() {
            root if gator::is_gators(root) => gator::run(&suite, loader, context, used).await.map(Report::of),
            root if checks::is_for_checks(root) => {
                checks::run(&suite, loader, sources, context, used).await.map(Report::of)
            }
            root if kyverno::is_suite(root) => kyverno::run(&suite, loader, context, used).await.map(Report::of),
            _ => run::run(&suite, loader, context, *as_written, used).await,
        };
        outcomes.map_err(|invalid| format!("{}:{}: {invalid}", suite.source, suite.line_of(&invalid.path)))
    }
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
pub fn stamps(options: &Options, used: &[PathBuf]) -> Vec<Stamp> {
    let suites = options.paths.iter().flat_map(|path| suites(path).unwrap_or_default());
    let files = suites.chain(used.iter().cloned()).map(|path| Stamp::of(&path));
    files.chain(Stamp::of_manifests(&options.context)).collect()
}
