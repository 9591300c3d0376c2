//! Runs gator suites with the templates of Gatekeeper's library, which are kept outside this repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;
use stile_tests::{Workspace, files_under};

const CEL: &str = "K8sNativeValidation";

/// Runs every suite in Rego, and again in CEL where its template has both. `stile` must be built beside this program.
#[derive(Parser)]
struct Args {
    /// The folder `library` of open-policy-agent/gatekeeper-library
    templates: PathBuf,
    /// A folder of suites, laid out in the same way [default: the library's own]
    suites: Option<PathBuf>,
}

fn main() -> Result<ExitCode> {
    let Args { templates, suites } = Args::parse();
    let (suites, copies) = (suites.unwrap_or_else(|| templates.clone()), Workspace::new());
    let files = files_under(&suites, &["yaml"]);
    for suite in files.iter().filter(|file| file.ends_with("suite.yaml")) {
        let folder = suite.with_file_name("");
        let name = folder.strip_prefix(&suites)?;
        let template = templates.join(name).join("template.yaml");
        let unchanged = fs::read(&template).with_context(|| format!("cannot read {}", template.display()))?;
        let variants = match without_cel(&template)? {
            Some(rego) => vec![("cel", unchanged), ("rego", rego.to_string().into_bytes())],
            None => vec![("rego", unchanged)],
        };
        for (engine, template) in variants {
            let copy = Path::new(engine).join(name);
            for file in files.iter().filter(|file| file.starts_with(&folder)) {
                copies.write(&copy.join(file.strip_prefix(&folder)?).to_string_lossy(), fs::read(file)?);
            }
            copies.write(&copy.join("template.yaml").to_string_lossy(), template);
        }
    }
    ensure!(copies.path("rego").is_dir(), "{} has no suite.yaml", suites.display());

    let (stile, mut has_passed) = (std::env::current_exe()?.with_file_name("stile"), true);
    for engine in ["rego", "cel"].into_iter().filter(|engine| copies.path(engine).is_dir()) {
        let output = Command::new(&stile).args(["test", engine]).current_dir(copies.root()).output();
        let output = output.with_context(|| format!("cannot run {}", stile.display()))?;
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        for line in String::from_utf8_lossy(&output.stdout).lines().filter(|line| !line.starts_with("ok ")) {
            println!("{engine}: {line}");
        }
        has_passed &= output.status.success();
    }
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The template with its CEL taken out, so that its Rego runs. None if it has no CEL.
fn without_cel(path: &Path) -> Result<Option<Value>> {
    let found = stile_manifest::read(path)?;
    let mut template: Value = serde_json::from_str(&found.first().context("no template")?.doc.to_string())?;
    let Some(code) = template.pointer_mut("/spec/targets/0/code").and_then(Value::as_array_mut) else {
        return Ok(None);
    };
    let had_cel = code.iter().any(|entry| entry["engine"] == CEL);
    code.retain(|entry| entry["engine"] != CEL);
    Ok(had_cel.then_some(template))
}
