//! `stile replay`: recorded requests, judged by another configuration.

mod compare;
mod report;

use std::io::stderr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use stile_exemption::{ExemptionSet, GrantKeys};
use stile_loader::{Resources, Sources, load_all};
use stile_report::{print, record};

use self::compare::{Given, compare};
pub use self::report::Format;
use self::report::Report;

pub struct Options {
    pub sources: Sources,
    pub output: Format,
    /// None for each record's own time.
    pub now: Option<Timestamp>,
    /// Files of decision records, among any other lines.
    pub records: Vec<PathBuf>,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let Options { sources, output, now, records } = options;
    let paths = records.iter().chain(&sources.config).chain(&sources.context);
    ensure!(paths.filter(|path| *path == Path::new("-")).count() <= 1, "standard input (-) can be read only once");
    let keys = sources.keys.read()?;
    let given = Given { context: !sources.context.is_empty(), keys: keys.is_some() };
    let exemption_set = ExemptionSet { keys: keys.unwrap_or_else(GrantKeys::unchecked), ..ExemptionSet::default() };
    let resources = Resources::read_or_default(&sources.config)?.checked(now.unwrap_or_else(Timestamp::now))?;
    let context = Arc::new(sources.read_context("default")?);
    let mut pipeline = load_all(resources, context, exemption_set, &sources.registry).await?;

    if sources.config.is_empty() {
        print(stderr(), |_| "note: without -c, the records are judged by the default policies\n".into())?;
    }

    let mut report = Report::new(output);
    for line in record::read(&records) {
        let line = line?;
        let record = match &line.record {
            Ok(record) => record,
            Err(problem) => {
                report.leave_out(&line, format!("it cannot be read: {problem}"));
                continue;
            }
        };
        let exemption_set = ExemptionSet { now: now.or(Some(record.time)), ..pipeline.exemption_set().clone() };
        pipeline = pipeline.with_exemptions(exemption_set);
        match compare(&pipeline, record, given).await {
            Ok(change) => report.add(&line, record, change)?,
            Err(reason) => report.leave_out(&line, reason),
        }
    }
    report.finish()
}
