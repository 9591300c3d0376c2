use anyhow::Result;

use super::{Bench, replay};
use crate::samples::TYPICAL;
use crate::table::{Table, kilobytes, mebibytes, ratio, time};

pub fn run(bench: &Bench) -> Result<()> {
    let pods = TYPICAL.iter().map(|sample| bench.reviews.of(sample)).collect::<Result<Vec<_>>>()?;
    let sizes: Vec<String> = pods.iter().map(|pod| kilobytes(pod.mutate.len())).collect();
    let method = format!(
        "Reviews of {}, over {} connections. An admission is two requests: `/mutate`, then `/validate`.",
        sizes.join(", "),
        bench.load.connections,
    );
    let columns = ["Policies", "Admissions/s", "Of baseline", "p50", "p99", "CPU per admission", "Peak resident"];
    let table = Table::begin("Throughput", &method, columns);
    let mut baseline = None;
    for &count in [0].iter().chain(&bench.policy_counts) {
        let figures = replay(bench.load, count, &pods)?;
        table.row([
            count.to_string(),
            format!("{:.0}", figures.per_second),
            ratio(figures.per_second, *baseline.get_or_insert(figures.per_second)),
            time(figures.p50),
            time(figures.p99),
            time(figures.server_cpu),
            mebibytes(figures.peak_resident),
        ]);
    }
    Ok(())
}
