use anyhow::{Result, ensure};
use serde_json::{Value, json};
use stile_tests::Workspace;
use stile_tests::kyverno::{self, Report, found_by_stile};
use stile_tests::objects::documents;

use super::{Bench, USUAL_POLICY_COUNT, replay_against};
use crate::samples::TYPICAL;
use crate::table::{Table, mebibytes, ratio, time};
use crate::{policies, population, usage};

const POLICIES: &str = include_str!("kyverno.yaml");

pub fn run(bench: &Bench) -> Result<()> {
    serve(bench)?;
    check(bench.object_count)
}

fn serve(bench: &Bench) -> Result<()> {
    let pods = TYPICAL.iter().map(|sample| bench.reviews.of(sample)).collect::<Result<Vec<_>>>()?;
    let method = "Of Kyverno's format, 15 policies validate and 5 mutate. An admission is `/mutate`, then `/validate`.";
    let columns = ["Twenty policies", "Admissions/s", "p50", "p99", "CPU per admission", "Peak resident"];
    let table = Table::begin("Kyverno's policies", method, columns);
    for (name, config) in [("Built-ins", policies::mix(USUAL_POLICY_COUNT)), ("Kyverno's format", POLICIES.into())] {
        let figures = replay_against(bench.load, &config, &pods)?;
        table.row([
            name.into(),
            format!("{:.0}", figures.per_second),
            time(figures.p50),
            time(figures.p99),
            time(figures.server_cpu),
            mebibytes(figures.peak_resident),
        ]);
    }
    Ok(())
}

fn check(count: usize) -> Result<()> {
    let files = Workspace::new();
    files.write("policies.yaml", POLICIES);
    files.write("pods.yaml", documents(&(0..count).map(pod).collect::<Vec<_>>()));
    let check = || {
        let run = files.stile(&["check", "-c", "policies.yaml", "--output", "json", "pods.yaml"]);
        usage::of_run(run, files.path("stile"), 1)
    };
    // The first fills the cache, so that the compiler's memory is not counted.
    check()?;
    let ours = check()?;
    let apply = kyverno::apply(&["policies.yaml", "--resource", "pods.yaml"]).current_dir(files.root());
    let theirs = usage::of_run(apply, files.path("kyverno"), 1)?;

    let printed = std::fs::read_to_string(files.path("stile"))?;
    let report = Report::read(&std::fs::read_to_string(files.path("kyverno"))?);
    for (list, result) in [("violations", "fail"), ("errors", "error")] {
        let (ours, theirs) = (found_by_stile(&printed, list), report.with(&[result]));
        ensure!(ours == theirs, "the {list} differ: {:?}", ours.symmetric_difference(&theirs).next());
    }
    let method = format!(
        "The same policies and {count} Pods, with a report in JSON. Both find the same {} failures.",
        report.with(&["fail"]).len()
    );
    let table = Table::begin("Beside `kyverno apply`", &method, ["Command", "Time", "Ratio", "Peak resident", "Ratio"]);
    for (name, (elapsed, peak)) in [("`stile check`", ours), ("`kyverno apply`", theirs)] {
        table.row([
            name.into(),
            time(elapsed),
            ratio(elapsed.as_secs_f64(), ours.0.as_secs_f64()),
            mebibytes(peak),
            ratio(peak as f64, ours.1 as f64),
        ]);
    }
    Ok(())
}

/// Every fifth breaks a rule or two.
fn pod(number: usize) -> Value {
    let faults = [
        json!({"image": "elsewhere.example.com/app:latest"}),
        json!({"securityContext": {"privileged": true, "capabilities": null}}),
        json!({"readinessProbe": null, "ports": [{"containerPort": 80, "hostPort": 80}]}),
        json!({"resources": {"requests": {"memory": "64Gi"}}}),
    ];
    let mut pod = population::pod(number);
    if number.is_multiple_of(5) {
        json_patch::merge(&mut pod["spec"]["containers"][0], &faults[number / 5 % faults.len()]);
    }
    pod
}
