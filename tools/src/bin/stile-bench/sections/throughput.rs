use anyhow::Result;

use super::{Bench, replay};
use crate::load::Figures;
use crate::samples::TYPICAL;
use crate::table::{Table, kilobytes, mebibytes, ratio, time};

/// The rows take turns, so that a machine whose speed drifts is fair to each.
const ROUNDS: usize = 3;

pub fn run(bench: &Bench) -> Result<()> {
    let pods = TYPICAL.iter().map(|sample| bench.reviews.of(sample)).collect::<Result<Vec<_>>>()?;
    let sizes: Vec<String> = pods.iter().map(|pod| kilobytes(pod.mutate.len())).collect();
    let method = format!(
        "Reviews of {}, over {} connections. An admission is two requests: `/mutate`, then `/validate`. \
         Each row is the median of {ROUNDS} rounds.",
        sizes.join(", "),
        bench.load.connections,
    );
    let columns = ["Policies", "Admissions/s", "Of baseline", "p50", "p99", "CPU per admission", "Peak resident"];
    let table = Table::begin("Throughput", &method, columns);
    let counts: Vec<usize> = [0].iter().chain(&bench.policy_counts).copied().collect();
    let mut runs: Vec<Vec<Figures>> = counts.iter().map(|_| Vec::new()).collect();
    for _ in 0..ROUNDS {
        for (count, runs) in counts.iter().zip(&mut runs) {
            runs.push(replay(bench.load, *count, &pods)?);
        }
    }
    let mut baseline = None;
    for (count, mut runs) in counts.iter().zip(runs) {
        runs.sort_by(|a, b| a.per_second.total_cmp(&b.per_second));
        let figures = &runs[ROUNDS / 2];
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
