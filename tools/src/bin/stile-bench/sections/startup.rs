use std::time::Instant;

use anyhow::Result;
use stile_tests::{Server, Workspace};

use super::Bench;
use crate::table::{Table, mebibytes, time};
use crate::{policies, usage};

pub fn run(bench: &Bench) -> Result<()> {
    let columns = ["Policies", "Cold cache", "Peak resident, cold", "Warm cache", "Peak resident, warm"];
    let table = Table::begin("Start-up", "From starting the process to a 200 from `/readyz`.", columns);
    for &count in &bench.policy_counts {
        let cache = Workspace::new();
        let start_once = || -> Result<[String; 2]> {
            let builder = Server::builder().config(&policies::mix(count)).env("STILE_CACHE_DIR", cache.root());
            let start = Instant::now();
            let server = builder.start();
            Ok([time(start.elapsed()), mebibytes(usage::peak_resident(server.process.id())?)])
        };
        let [cold, cold_memory] = start_once()?;
        let [warm, warm_memory] = start_once()?;
        table.row([count.to_string(), cold, cold_memory, warm, warm_memory]);
    }
    Ok(())
}
