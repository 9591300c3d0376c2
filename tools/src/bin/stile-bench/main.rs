//! Replays Pod reviews from a real API server against `stile serve`, and prints Markdown tables.

mod capture;
mod contender;
mod load;
mod open_loop;
mod peers;
mod plot;
mod policies;
mod population;
mod rules;
mod samples;
mod sections;
mod table;
mod usage;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::capture::Reviews;
use crate::load::Load;
use crate::peers::Peers;
use crate::sections::{Bench, Section};

/// Measures `stile serve` on loopback. Figures from one run can be compared with each other.
#[derive(Parser)]
struct Args {
    /// What to measure; all but the soak by default
    sections: Vec<Section>,
    /// How long to measure each row
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// How many connections send reviews at once
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=1000))]
    connections: u16,
    /// The numbers of policies to compare with the baseline
    #[arg(long, value_delimiter = ',', default_value = "1,5,20,100")]
    policies: Vec<usize>,
    /// Keeps the captured reviews in this folder, or reuses those that it holds
    #[arg(long, value_name = "DIR")]
    reviews: Option<PathBuf>,
    /// How many objects `stile check` and `kyverno apply` are given
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(10..=100_000))]
    objects: u32,
    /// How long the soak lasts
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    minutes: u64,
    /// At most how many requests a second the soak sends
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(5..=10_000))]
    rate: u32,
    /// An older `stile`, for `folder` to compare with
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    peers: Peers,
}

fn main() -> Result<()> {
    let args = Args::parse();
    args.peers.isolate()?;
    // Overload takes thousands of connections.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let bench = Bench {
        peers: args.peers,
        soak: Duration::from_secs(60 * args.minutes),
        soak_rate: args.rate,
        baseline: args.baseline.map(std::fs::canonicalize).transpose().context("cannot find --baseline")?,
        load: Load { duration: Duration::from_secs(args.seconds), connections: args.connections.into() },
        object_count: args.objects.try_into()?,
        policy_counts: args.policies,
        reviews: Reviews::kept_in(args.reviews),
    };
    let usual: Vec<Section> = Section::value_variants().iter().copied().filter(|each| *each != Section::Soak).collect();
    let sections = if args.sections.is_empty() { &usual } else { &args.sections };
    println!("{} cores, shared with the load generator. TLS and HTTP/1.1.", std::thread::available_parallelism()?);
    for section in sections {
        section.run(&bench)?;
    }
    Ok(())
}
