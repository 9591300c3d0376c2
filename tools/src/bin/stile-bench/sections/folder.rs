use anyhow::Result;
use stile_tests::Workspace;

use super::USUAL_POLICY_COUNT;
use crate::table::{Table, mebibytes, ratio, time};
use crate::{policies, population, usage};

pub fn run() -> Result<()> {
    let files = Workspace::new();
    files.write("policies.yaml", policies::mix(USUAL_POLICY_COUNT));
    let method = format!("`stile check` with {USUAL_POLICY_COUNT} policies, on a file for each Pod.");
    let table = Table::begin("Size of the folder", &method, ["Files", "Time", "Ratio", "Peak resident", "Ratio"]);
    let (mut present, mut first) = (0, None);
    let check = || usage::of_run(files.stile(&["check", "-c", "policies.yaml", "pods"]), files.path("output"), 0);
    for count in [1_000, 10_000] {
        (present..count)
            .for_each(|number| _ = files.write(&format!("pods/{number}.json"), population::pod(number).to_string()));
        // The first fills the cache, so that the compiler's memory is not counted.
        (present == 0).then(check).transpose()?;
        present = count;
        let (elapsed, peak) = check()?;
        let (first_elapsed, first_peak) = *first.get_or_insert((elapsed.as_secs_f64(), peak as f64));
        table.row([
            count.to_string(),
            time(elapsed),
            ratio(elapsed.as_secs_f64(), first_elapsed),
            mebibytes(peak),
            ratio(peak as f64, first_peak),
        ]);
    }
    Ok(())
}
