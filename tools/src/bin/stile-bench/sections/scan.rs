use anyhow::{Result, ensure};
use serde_json::{Value, json};
use stile_tests::Workspace;
use stile_tests::cluster::Cluster;

use super::USUAL_POLICY_COUNT;
use crate::population::{self, populate};
use crate::table::{Table, kilobytes, mebibytes, ratio, time};
use crate::{policies, usage};

const POD_COUNTS: [usize; 2] = [1_000, 10_000];
const FORMATS: [&str; 3] = ["text", "json", "sarif"];
const DENIED_ONE_IN: usize = 10;

pub fn run() -> Result<()> {
    let (cluster, files) = (Cluster::start(), Workspace::new());
    files.write("policies.yaml", policies::mix(USUAL_POLICY_COUNT));
    let mut rows = Vec::new();
    let mut present = 0;
    for count in POD_COUNTS {
        populate(&cluster, present..count, &[pod]);
        present = count;
        // The first fills the cache, so that the compiler's memory is not counted.
        check_findings(&cluster, &files, count)?;
        for format in FORMATS {
            rows.push((count, format, usage::of_run(scan(&cluster, &files, format), files.path("output"), 1)?));
        }
    }

    let stored = cluster.read(&pod(1)).map_err(anyhow::Error::msg)?;
    let method = format!(
        "`stile scan` with {USUAL_POLICY_COUNT} policies, on Pods of about {}, of which one in {DENIED_ONE_IN} is \
         denied. The API server shares the cores. Ratios are to the same output for {} Pods.",
        kilobytes(stored.to_string().len()),
        POD_COUNTS[0],
    );
    let table = Table::begin("Scan", &method, ["Pods", "Output", "Time", "Ratio", "Peak resident", "Ratio"]);
    for (index, &(count, format, (elapsed, peak))) in rows.iter().enumerate() {
        let (.., (first_elapsed, first_peak)) = rows[index % FORMATS.len()];
        table.row([
            count.to_string(),
            format.to_owned(),
            time(elapsed),
            ratio(elapsed.as_secs_f64(), first_elapsed.as_secs_f64()),
            mebibytes(peak),
            ratio(peak as f64, first_peak as f64),
        ]);
    }
    Ok(())
}

fn pod(number: usize) -> Value {
    let mut pod = population::pod(number);
    pod["spec"]["hostPID"] = json!(number.is_multiple_of(DENIED_ONE_IN));
    pod
}

fn scan(cluster: &Cluster, files: &Workspace, format: &str) -> stile_tests::Run {
    files.stile(&["scan", "-c", "policies.yaml", "-o", format]).env("KUBECONFIG", cluster.kubeconfig())
}

fn check_findings(cluster: &Cluster, files: &Workspace, count: usize) -> Result<()> {
    let (printed, denied) = (scan(cluster, files, "text").run().expect_code(1).stdout, count / DENIED_ONE_IN);
    let summary = printed.lines().last().unwrap_or_default();
    let expected = format!("{count} objects: {} allowed, {denied} denied", count - denied);
    ensure!(summary.starts_with(&expected), "the scan ended with {summary:?}, and not {expected:?}");
    Ok(())
}
