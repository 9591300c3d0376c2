//! One file for each table. To add one, add a variant to [`Section`].

mod api_server;
mod bystanders;
mod folder;
mod generate;
mod interpreters;
mod kueue;
mod kyverno;
mod languages;
mod lookups;
mod looping;
mod overload;
mod parallel;
mod peers;
mod propagation;
mod scan;
mod simultaneous;
mod size;
mod soak;
mod startup;
mod throughput;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use stile_tests::Server;

use crate::capture::{Captured, Reviews};
use crate::load::{Admission, Figures, Load};
use crate::peers::Peers;
use crate::policies;

/// The mix for tables that vary something else.
const USUAL_POLICY_COUNT: usize = 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Section {
    /// Typical Pods, by number of policies
    Throughput,
    /// Cost by size of review
    Size,
    /// Time to ready, from a cold and a warm cache
    Startup,
    /// Two slow validators against one
    Parallel,
    /// One policy in Rust, Go, Python and JavaScript
    Languages,
    /// Time and memory of `stile scan`, by number of Pods
    Scan,
    /// Policies that read the watch cache, by its size
    Lookups,
    /// Policies that look up the kind that they judge, enforcing against warning
    Simultaneous,
    /// Time from applying a policy to its first denial
    Propagation,
    /// Writes and time to decide pending Kueue Workloads
    Kueue,
    /// Writes and time to keep one Secret in a thousand Namespaces
    Generate,
    /// Rego and CEL against a built-in
    Interpreters,
    /// Twenty policies in Kyverno's format, and `stile check` beside `kyverno apply`
    Kyverno,
    /// Beside Kubewarden and Gatekeeper, if they are given
    Peers,
    /// Creating Pods, beside no policy and ValidatingAdmissionPolicy
    ApiServer,
    /// A thousand policies, of which five match
    Bystanders,
    /// Time and memory of `stile check`, by number of files
    Folder,
    /// Ten times the load that the server can take
    Overload,
    /// Other requests, while a policy loops on some
    Looping,
    /// Requests through an API server, while everything changes and fails
    Soak,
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
            Self::Simultaneous => simultaneous::run(bench),
            Self::Propagation => propagation::run(),
            Self::Kueue => kueue::run(),
            Self::Generate => generate::run(),
            Self::Interpreters => interpreters::run(bench),
            Self::Kyverno => kyverno::run(bench),
            Self::Peers => peers::run(bench),
            Self::ApiServer => api_server::run(bench),
            Self::Bystanders => bystanders::run(bench),
            Self::Folder => folder::run(bench.baseline.as_deref()),
            Self::Overload => overload::run(bench),
            Self::Looping => looping::run(bench),
            Self::Soak => soak::run(bench.soak, bench.soak_rate),
        }
    }
}

/// What every section may use.
pub struct Bench {
    pub load: Load,
    pub policy_counts: Vec<usize>,
    pub reviews: Reviews,
    pub peers: Peers,
    pub soak: Duration,
    pub soak_rate: u32,
    pub baseline: Option<PathBuf>,
    pub object_count: usize,
}

/// Replays `pods` against a new server with a mix of `policy_count` policies.
fn replay(load: Load, policy_count: usize, pods: &[Captured]) -> Result<Figures> {
    replay_against(load, &policies::mix(policy_count), pods)
}

fn replay_against(load: Load, config: &str, pods: &[Captured]) -> Result<Figures> {
    // The first fills the cache, so that the compiler's memory is not counted.
    drop(Server::start(config));
    let server = Server::start(config);
    let admissions = pods.iter().map(|pod| Admission::rehearse(&server, pod)).collect::<Result<_>>()?;
    load.measure(&server, admissions)
}
