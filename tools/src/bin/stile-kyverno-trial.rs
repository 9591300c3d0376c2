//! Imports the policies in a checkout of Kyverno's, which is kept outside this repository, and runs their suites.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::Value;
use stile_tests::objects::documents;
use stile_tests::{files_under, stile};

/// Folders of the library that hold copies and helpers for its own tests.
const NOT_POLICIES: [&str; 4] = [".chainsaw-test", ".kyverno-test", ".github", ".hack"];
const GROUPS: [&str; 3] = ["kyverno.io", "policies.kyverno.io", "admissionregistration.k8s.io"];

/// Prints how many policies import whole, why the others do not, and each case that differs.
/// `stile` must be built beside this program. Suites name public registries, so it runs in a network namespace of its
/// own, and needs Linux, `unshare` and `ip`.
#[derive(Parser)]
struct Args {
    /// A checkout of kyverno/policies, or the folder test/cli of kyverno/kyverno
    folder: PathBuf,
    #[arg(long, hide = true)]
    isolated: bool,
}

struct Policy {
    file: PathBuf,
    document: Value,
    refusals: BTreeSet<String>,
}

fn main() -> Result<ExitCode> {
    let Args { folder, isolated } = Args::parse();
    if !isolated {
        return stile_tools::restart_isolated();
    }
    let folder = folder.canonicalize()?;
    let mut policies = policies_in(&folder)?;
    ensure!(!policies.is_empty(), "{} has no policy", folder.display());
    import(&mut policies)?;
    print_shares(&policies, &folder);
    Ok(if run_suites(&folder) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn policies_in(folder: &Path) -> Result<Vec<Policy>> {
    let mut policies = Vec::new();
    for file in files_under(folder, &["yaml", "yml"]) {
        if file
            .strip_prefix(folder)?
            .iter()
            .any(|step| NOT_POLICIES.iter().any(|name| step.to_string_lossy().starts_with(name)))
        {
            continue;
        }
        let manifests = stile_manifest::read(&file).inspect_err(|error| eprintln!("not counted: {error}"));
        for manifest in manifests.unwrap_or_default() {
            let text = |path| manifest.doc.root().str_at(path).unwrap_or_default();
            let group = text("/apiVersion").split('/').next().unwrap_or_default();
            if GROUPS.contains(&group) && text("/kind").ends_with("Policy") {
                let document = serde_json::from_str(&manifest.doc.to_string())?;
                policies.push(Policy { file: file.clone(), document, refusals: BTreeSet::new() });
            }
        }
    }
    Ok(policies)
}

/// All at once, so that each engine is loaded once. Many share a name, so each is named by its place.
fn import(policies: &mut [Policy]) -> Result<()> {
    for (place, policy) in policies.iter_mut().enumerate() {
        policy.document["metadata"]["name"] = format!("p{place}").into();
    }
    let input = documents(policies.iter().map(|policy| &policy.document));
    let output = stile(&["import", "--report", "-"]).stdin(input).run();
    ensure!(output.code < 2, "{}", output.stderr);
    for line in output.stdout.lines().filter(|line| line.starts_with("refused")) {
        // refused  FILE:LINE: KIND NAME[, RULE]: [FIELD: ]REASON
        let [_, subject, reason] = line.splitn(3, ": ").collect::<Vec<_>>()[..] else { anyhow::bail!("{line}") };
        let place: usize = subject.split([' ', ',']).nth(1).unwrap_or_default().trim_start_matches('p').parse()?;
        let reason = reason.split_once(": ").filter(|(field, _)| !field.contains(' ')).map_or(reason, |(_, rest)| rest);
        policies[place].refusals.insert(reason.to_owned());
    }
    Ok(())
}

fn print_shares(policies: &[Policy], folder: &Path) {
    let (mut kinds, mut reasons) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for policy in policies {
        kinds.entry(policy.document["kind"].as_str().unwrap_or_default()).or_default().push(policy);
        policy.refusals.iter().for_each(|reason| reasons.entry(reason).or_default().push(&policy.file));
    }
    println!("| Kind | Policies | Import whole |\n| --- | ---: | ---: |");
    for (kind, all) in kinds.into_iter().chain([("All", policies.iter().collect())]) {
        let whole = all.iter().filter(|policy| policy.refusals.is_empty()).count();
        println!("| {kind} | {} | {whole} ({:.1}%) |", all.len(), 100.0 * whole as f64 / all.len() as f64);
    }
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));
    println!("\nWhy policies are refused, with the first of each:");
    for (reason, files) in reasons {
        println!("{:5} {reason} ({})", files.len(), files[0].strip_prefix(folder).unwrap_or(files[0]).display());
    }
}

/// Whether every suite whose policies import agrees.
fn run_suites(folder: &Path) -> bool {
    let output = stile(&["test", "."]).current_dir(folder).run();
    let suites_with = |label: &str| -> BTreeSet<&str> {
        output.stdout.lines().filter_map(|line| Some(line.strip_prefix(label)?.split_once(':')?.0)).collect()
    };
    let (passing, failing) = (suites_with("ok   "), suites_with("FAIL "));
    let cases = output.stdout.lines().zip(output.stdout.lines().skip(1));
    let differences = cases.filter(|(_, reason)| !reason.contains("the case needs a registry"));
    let differing: BTreeSet<&str> =
        differences.filter_map(|(line, _)| Some(line.strip_prefix("FAIL ")?.split_once(':')?.0)).collect();
    let errors = output.stderr.lines().filter_map(|line| line.strip_prefix("error: "));
    let (refused, invalid): (Vec<_>, Vec<_>) = errors.partition(|line| line.split(": ").nth(1) == Some("policies"));
    println!("\nSuites with a refused policy:");
    refused.iter().for_each(|line| println!("{line}"));
    println!("\nOther suites that cannot run:");
    invalid.iter().for_each(|line| println!("{line}"));
    println!("\nSkipped, as `kyverno test` skips them:");
    let is_skip = |line: &&str| line.ends_with("the case is skipped") || line.ends_with("this one is left out");
    output.stderr.lines().filter(is_skip).for_each(|line| println!("{line}"));
    println!("\nCases that differ:");
    output.stdout.lines().filter(|line| !line.starts_with("ok ")).for_each(|line| println!("{line}"));
    println!(
        "{} suites agree, {} differ, {} need a registry, {} have a refused policy, {} cannot run for another reason",
        passing.difference(&failing).count(),
        differing.len(),
        failing.difference(&differing).count(),
        refused.len(),
        invalid.len()
    );
    failing.is_empty() && invalid.is_empty()
}
