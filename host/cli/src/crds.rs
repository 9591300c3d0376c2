//! `stile crds`.

use std::process::ExitCode;

use stile_manifest::to_yaml;
use stile_report::print;
use stile_values::Doc;

pub fn run() -> anyhow::Result<ExitCode> {
    let definitions = stile_api::crd::definitions().into_iter().map(Doc::from);
    print(std::io::stdout(), |_| definitions.map(|crd| format!("---\n{}", to_yaml(crd.root()))).collect())?;
    Ok(ExitCode::SUCCESS)
}
