//! One file for each table. To add one, add a variant to [`Section`].

mod kueue;
mod languages;
mod lookups;
mod parallel;
mod propagation;
mod scan;
mod size;
mod startup;
mod throughput;

use anyhow::Result;
use clap::ValueEnum;
use stile_tests::Server;

use crate::capture::{Captured, Reviews};
use crate::load::{Admission, Figures, Load};
use crate::policies;

/// The mix for tables that vary something else.
const USUAL_POLICY_COUNT: usize = 20;

#[derive(Clone, Copy, ValueEnum)]
pub enum Section {
    /// Typical Pods, by number of policies
    Throughput,
    /// Cost by size of review
    Size,
    /// Time to ready, from a cold and a warm cache
    Startup,
    /// Two slow validators against one
    Parallel,
    /// One policy in Rust, Python and JavaScript
    Languages,
    /// Time and memory of `stile scan`, by number of Pods
    Scan,
    /// Policies that read the watch cache, by its size
    Lookups,
    /// Time from applying a policy to its first denial
    Propagation,
    /// Writes and time to decide pending Kueue Workloads
    Kueue,
}

impl Section {
    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Throughput => throughput::run(bench),
            Self::Size => size::run(bench),
            Self::Startup => startup::run(bench),
            Self::Parallel => parallel::run(bench),
            Self::Languages => languages::run(bench),
            Self::Scan => scan::run(),
            Self::Lookups => lookups::run(bench),
            Self::Propagation => propagation::run(),
            Self::Kueue => kueue::run(),
        }
    }
}

/// What every section may use.
pub struct Bench {
    pub load: Load,
    pub policy_counts: Vec<usize>,
    pub reviews: Reviews,
}

/// Replays `pods` against a new server with a mix of `policy_count` policies.
fn replay(load: Load, policy_count: usize, pods: &[Captured]) -> Result<Figures> {
    let config = policies::mix(policy_count);
    // The first fills the cache, so that the compiler's memory is not counted.
    drop(Server::start(&config));
    let server = Server::start(&config);
    let admissions = pods.iter().map(|pod| Admission::rehearse(&server, pod)).collect::<Result<_>>()?;
    load.measure(&server, admissions)
}
