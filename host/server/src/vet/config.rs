//! What a StileConfig would undo.

use jiff::Timestamp;
use stile_api::{ConfigSpec, Glob, Invalid};
use stile_exemption::{Exemption, check_exemption};
use stile_loader::lint::Warning;
use stile_object::workload::Workloads;
use stile_pipeline::Pipeline;
use stile_values::Node;

const KUBE_SYSTEM: &str = "kube-system";
/// Says that `kube-system` is left out of `bypassNamespaces` on purpose.
const JUDGE_KUBE_SYSTEM: &str = "stile.dev/judge-kube-system";
const MOST_NAMED: usize = 10;

/// `resource` has the spec `new`, which is to replace that of `pipeline`.
pub fn check(
    new: &ConfigSpec,
    resource: Node<'_>,
    pipeline: Option<&Pipeline>,
    now: Timestamp,
) -> Result<Vec<Warning>, Invalid> {
    let is_meant = resource.at("/metadata/annotations").and_then(|all| all.get(JUDGE_KUBE_SYSTEM)?.as_str());
    if pipeline.is_none_or(|pipeline| pipeline.bypasses(KUBE_SYSTEM))
        && !Glob::any_matches(&new.bypass_namespaces, KUBE_SYSTEM)
        && is_meant != Some("true")
    {
        let problem = format!(
            "this list replaces the default and leaves out {KUBE_SYSTEM}, where an outage of Stile could then stop \
             DNS and the network; add {KUBE_SYSTEM}, or annotate the StileConfig with {JUDGE_KUBE_SYSTEM}: \"true\""
        );
        return Err(Invalid::new("/spec/bypassNamespaces", problem));
    }
    let Some(pipeline) = pipeline else { return Ok(Vec::new()) };
    let in_force = || pipeline.exemption_set().exemptions.iter().filter(|one| !one.spec.expires.has_passed(now));

    let ends = |exemption: &&Exemption| check_exemption(&exemption.spec, new, now).is_err();
    if let Some(why) = in_force().find_map(|exemption| check_exemption(&exemption.spec, new, now).err()) {
        let problem = format!(
            "this would end Exemptions that are in force: {}; change or delete them first. In the first, {why}",
            names(in_force().filter(ends))
        );
        return Err(Invalid::new("/spec", problem));
    }

    let trusted = controllers(new);
    let dropped = controllers(pipeline.config()).into_iter().filter(|old| !Glob::any_matches(&trusted, &old.0));
    let relying = names(in_force().filter(|one| one.spec.requesters.is_some() || one.spec.workloads.is_some()));
    let warning = |Glob(controller)| {
        let problem =
            format!("{controller} is no longer trusted, so these Exemptions stop reaching its Pods: {relying}");
        Warning::new("dropped-controller", "/spec", problem)
    };
    Ok(dropped.filter(|_| !relying.is_empty()).map(warning).collect())
}

fn controllers(config: &ConfigSpec) -> Vec<Glob> {
    let workloads = Workloads::new(&config.workload_kinds);
    workloads.kinds().iter().flat_map(|kind| &kind.controllers).chain(&config.controllers).cloned().collect()
}

fn names<'a>(mut exemptions: impl Iterator<Item = &'a Exemption>) -> String {
    let named: Vec<&str> = exemptions.by_ref().take(MOST_NAMED).map(|exemption| &*exemption.name).collect();
    match exemptions.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
