use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use stile_tests::{Run, Workspace};
use stile_values::Doc;

use super::USUAL_POLICY_COUNT;
use crate::table::{Table, mebibytes, ratio, time};
use crate::{policies, population, usage};

pub fn run(baseline: Option<&Path>) -> Result<()> {
    let files = Workspace::new();
    files.write("policies.yaml", policies::mix(USUAL_POLICY_COUNT));
    let method = format!("`stile check` with {USUAL_POLICY_COUNT} policies, on a file for each Pod.");
    let columns = ["Files", "Format", "Program", "Time", "Against this program's", "Peak resident"];
    let table = Table::begin("Size of the folder", &method, columns);
    let check = |program: Option<&Path>, folder: &str| {
        let older = |path| Run::new(Command::new(path)).env("STILE_CACHE_DIR", files.path("cache"));
        let run = program.map_or_else(|| files.stile(&[]), older).current_dir(files.root());
        usage::of_run(run.args(["check", "-c", "policies.yaml", folder]), files.path("output"), 0)
    };
    for (count, format) in [(1_000, "json"), (10_000, "json"), (10_000, "yaml")] {
        for number in 0..count {
            let pod = Doc::from(population::pod(number));
            let text = if format == "json" { pod.to_string() } else { stile_manifest::to_yaml(pod.root()) };
            files.write(&format!("{format}/{number}.{format}"), text);
        }
        let mut ours = None;
        for (name, program) in [("This", None)].into_iter().chain(baseline.map(|path| ("`--baseline`", Some(path)))) {
            // This fills the cache, so that the compiler is not counted.
            check(program, &format!("{format}/0.{format}"))?;
            let (elapsed, peak) = check(program, format)?;
            let summary = format!("{count} objects: {count} allowed");
            ensure!(std::fs::read_to_string(files.path("output"))?.contains(&summary), "no {summary:?} in a report");
            let against = ratio(elapsed.as_secs_f64(), ours.get_or_insert(elapsed).as_secs_f64());
            table.row([count.to_string(), format.into(), name.into(), time(elapsed), against, mebibytes(peak)]);
        }
    }
    Ok(())
}
