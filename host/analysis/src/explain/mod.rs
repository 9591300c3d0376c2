//! `stile explain`: what the policies do to a manifest, or did to a live object.

mod attribute;
mod change;
mod grants;
mod live;
mod neighbours;
mod pods;
mod recorded;
mod submitted;
mod walk;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use stile_loader::Sources;
use stile_object::Requester;

pub struct Options {
    /// A live object, as kubectl names it; empty for a walk through `files`.
    pub object: Vec<String>,
    pub files: Vec<PathBuf>,
    /// Decision records in which to find the live object's.
    pub records: Vec<PathBuf>,
    pub namespace: Option<String>,
    /// The objects as they are now, which makes their walk an UPDATE.
    pub old: Vec<PathBuf>,
    /// None for the present.
    pub now: Option<Timestamp>,
    pub requester: Requester,
    pub sources: Sources,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let paths = [&options.files, &options.records, &options.old, &options.sources.config, &options.sources.context];
    let from_stdin = paths.into_iter().flatten().filter(|path| *path == Path::new("-"));
    ensure!(from_stdin.count() <= 1, "standard input (-) can be read only once");
    let now = options.now.unwrap_or_else(Timestamp::now);
    if options.object.is_empty() { walk::run(&options, now).await } else { live::run(&options, now).await }
}
