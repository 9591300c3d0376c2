use std::time::{Duration, Instant};

use anyhow::Result;
use stile_tests::{Server, Workspace};

use super::Bench;
use crate::table::{Table, mebibytes, ratio, time};
use crate::{policies, usage};

const ROUNDS: usize = 5;

pub fn run(bench: &Bench) -> Result<()> {
    let columns =
        ["Policies", "Cold cache", "Peak resident, cold", "Warm cache", "Peak resident, warm", "Cold against warm"];
    let method = format!("From starting the process to a 200 from `/readyz`, as the median of {ROUNDS} starts.");
    let table = Table::begin("Start-up", &method, columns);
    for &count in &bench.policy_counts {
        let (mut cold, mut warm) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let cache = Workspace::new();
            cold.push(start(count, &cache)?);
            warm.push(start(count, &cache)?);
        }
        let [(cold, cold_peak), (warm, warm_peak)] = [cold, warm].map(|mut starts| {
            starts.sort();
            starts[ROUNDS / 2]
        });
        let against = ratio(cold.as_secs_f64(), warm.as_secs_f64());
        table.row([count.to_string(), time(cold), mebibytes(cold_peak), time(warm), mebibytes(warm_peak), against]);
    }
    Ok(())
}

/// With the peak of resident memory.
fn start(policy_count: usize, cache: &Workspace) -> Result<(Duration, u64)> {
    let builder = Server::builder().config(&policies::mix(policy_count)).env("STILE_CACHE_DIR", cache.root());
    let started = Instant::now();
    let server = builder.start();
    Ok((started.elapsed(), usage::peak_resident(server.process.id())?))
}
