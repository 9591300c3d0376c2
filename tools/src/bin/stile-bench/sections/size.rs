use anyhow::Result;

use super::{Bench, USUAL_POLICY_COUNT, replay};
use crate::load::Load;
use crate::samples::GROWING;
use crate::table::{Table, kilobytes, mebibytes, ratio, time};

pub fn run(bench: &Bench) -> Result<()> {
    let pods = GROWING.iter().map(|sample| bench.reviews.of(sample)).collect::<Result<Vec<_>>>()?;
    let method = format!("{USUAL_POLICY_COUNT} policies, one admission at a time. The baseline has no policy.");
    let columns =
        ["Review", "Admissions/s", "Of baseline", "p50", "p99", "CPU per admission", "CPU per KB", "Peak resident"];
    let table = Table::begin("Size of the review", &method, columns);
    let load = Load { connections: 1, ..bench.load };
    for pod in pods.chunks(1) {
        let bytes = pod[0].mutate.len();
        let baseline = replay(load, 0, pod)?;
        let figures = replay(load, USUAL_POLICY_COUNT, pod)?;
        table.row([
            kilobytes(bytes),
            format!("{:.0}", figures.per_second),
            ratio(figures.per_second, baseline.per_second),
            time(figures.p50),
            time(figures.p99),
            time(figures.server_cpu),
            time(figures.server_cpu.div_f64(bytes as f64 / 1e3)),
            mebibytes(figures.peak_resident),
        ]);
    }
    Ok(())
}
