//! What is allowed, and is unlikely to do what its author meant.

use jiff::Timestamp;
use stile_api::{ConfigSpec, ExemptionSpec, Hook, KindPattern, Mode, ModuleRef, Operation, PolicySpec};
use stile_exemption::MUTATION_RULE;
use stile_object::catalog::Catalog;
use stile_object::workload::Workloads;
use stile_pipeline::{Cause, LoadedPolicy, Mismatch, Mismatches};

use super::guards::Labels;
use super::{Warning, pod_security, scale};

/// `policies` are all that are in force.
pub fn of_policy(
    loaded: &LoadedPolicy,
    policies: &[LoadedPolicy],
    catalog: &Catalog,
    config: &ConfigSpec,
) -> Vec<Warning> {
    let spec = &*loaded.spec;
    let as_warning = |Mismatch { cause, invalid }| Warning {
        check: if cause == Cause::NeverSent { "never-sent" } else { "unknown-kind" },
        invalid,
    };
    let mut warnings: Vec<Warning> =
        Mismatches::of(loaded, catalog, &config.bypass_namespaces).warnings().map(as_warning).collect();
    let operations = &spec.matching.operations;
    if !loaded.admits()
        && !spec.reconcile.is_on_change()
        && !operations.is_empty()
        && !operations.contains(&Operation::Create)
    {
        let problem = "the policy runs for every stored object that it matches; for these operations alone, set \
                       reconcile.when: onChange";
        warnings.push(Warning::new("unused-operations", "/spec/match/operations", problem));
    }
    if !modes_from(spec, 0).any(|mode| mode == Mode::Enforce) {
        return warnings;
    }
    warnings.extend(scale::unguarded(loaded, policies, catalog));
    if matches!(spec.module, ModuleRef::Oci(_)) && spec.fails_closed() && spec.matching.kinds.is_empty() {
        let problem = "set match.kinds: without it, a module that cannot be pulled refuses writes of every kind";
        warnings.push(Warning::new("unset-kinds", "/spec/match", problem));
    }
    if pod_security::follows_latest(spec) {
        let problem = "pod-security is enforced at latest, so an upgrade of Stile can refuse Pods that pass today; \
                       pin a release such as v1.34";
        warnings.push(Warning::new("latest-version", "/spec/settings/version", problem));
    }

    // The rest is about labels that let a request avoid a verdict.
    if !loaded.admits() {
        return warnings;
    }
    let (of_objects, of_namespaces) = (Labels::of_objects(loaded), Labels::of_namespaces(loaded));
    warnings.extend(of_objects.unguarded(&spec.matching.object_selector, "/spec/match/objectSelector", policies));
    let selector = &spec.matching.namespace_selector;
    warnings.extend(of_namespaces.unguarded(selector, "/spec/match/namespaceSelector", policies));
    for (index, entry) in spec.mode_overrides.iter().enumerate() {
        let decides = modes_from(spec, index + 1).any(|mode| (mode == Mode::Enforce) != (entry.mode == Mode::Enforce));
        if let Some(selector) = entry.namespace_selector.as_ref().filter(|_| decides) {
            let path = format!("/spec/modeOverrides/{index}/namespaceSelector");
            warnings.extend(of_namespaces.within(&entry.namespaces).unguarded(selector, &path, policies));
        }
    }
    warnings
}

/// The modes that a namespace can get once the overrides before `index` have passed it by.
fn modes_from(spec: &PolicySpec, index: usize) -> impl Iterator<Item = Mode> {
    spec.mode_overrides.iter().skip(index).map(|entry| entry.mode).chain([spec.mode])
}

/// `declared` names policies that exist, though they may not have loaded.
pub fn of_exemption(
    spec: &ExemptionSpec,
    policies: &[LoadedPolicy],
    declared: &[String],
    config: &ConfigSpec,
    now: Timestamp,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if spec.expires.has_passed(now) {
        let problem = format!("it expired at {}, and waives nothing", spec.expires);
        warnings.push(Warning::new("expired", "/spec/expires", problem));
    }
    for (index, named) in spec.policies.iter().enumerate() {
        let at = format!("/spec/policies/{index}");
        match policies.iter().find(|loaded| *loaded.name == named.name) {
            None if declared.contains(&named.name) => {}
            None => {
                let problem = format!("no policy named {:?} is known", named.name);
                warnings.push(Warning::new("unknown-policy", at + "/name", problem));
            }
            Some(loaded) if loaded.policy.load_error().is_some() => {}
            Some(loaded) => {
                let rules = named.rules.iter().enumerate();
                warnings
                    .extend(rules.filter_map(|(number, rule)| of_rule(loaded, rule, format!("{at}/rules/{number}"))));
            }
        }
    }
    if let Some(selector) = &spec.namespace_selector {
        warnings.extend(Labels::of_exemption(spec).unguarded(selector, "/spec/namespaceSelector", policies));
    }
    let workloads = Workloads::new(&config.workload_kinds);
    for (index, workload) in spec.workloads.iter().flatten().enumerate() {
        if let Some(meant) = near_miss(&workload.kind, &workloads) {
            let problem = format!("{} is not a known workload kind; did you mean {meant}?", workload.kind);
            warnings.push(Warning::new("misspelt-kind", format!("/spec/workloads/{index}/kind"), problem));
        }
    }
    let is_for_pods = |name: &str| {
        let kinds = policies.iter().find(|loaded| &*loaded.name == name).map(LoadedPolicy::kinds).unwrap_or_default();
        !kinds.is_empty() && kinds.iter().all(|pattern| pattern.kind.as_deref() == Some("Pod"))
    };
    let has_namespaces = !spec.namespaces.is_empty() || spec.namespace_selector.is_some();
    if spec.cluster_scoped && !has_namespaces && spec.policies.iter().all(|named| is_for_pods(&named.name)) {
        let problem = "this takes in only objects that have no namespace, and its policies cover only Pods, so it \
                       waives nothing; set namespaces";
        warnings.push(Warning::new("no-namespace", "/spec/clusterScoped", problem));
    }
    for (path, text) in [("/spec/owner", &spec.owner), ("/spec/reason", &spec.reason)] {
        if text.split([' ', ':']).next() == Some("TODO") {
            warnings.push(Warning::new("placeholder", path, "it still says TODO; fill it in"));
        }
    }
    warnings
}

/// An Exemption may name any kind, so only one that is a slip away from a known one is suspect.
fn near_miss<'a>(pattern: &KindPattern, workloads: &'a Workloads) -> Option<&'a str> {
    let written = pattern.kind.as_deref()?;
    let known = workloads.kinds().iter().map(|known| (&*known.group, &*known.kind)).chain([("", "Pod")]);
    let known = known.filter(|(group, _)| pattern.matches_group(group));
    let slips = |kind: &str| strsim::osa_distance(&kind.to_lowercase(), &written.to_lowercase());
    let nearest = known.map(|(_, kind)| kind).min_by_key(|kind| (slips(kind), *kind != written))?;
    let most = if nearest.len() < 8 { 1 } else { 2 };
    (nearest != written && slips(nearest) <= most).then_some(nearest)
}

fn of_rule(loaded: &LoadedPolicy, rule: &str, path: String) -> Option<Warning> {
    let own = loaded.policy.description().rules.iter().map(|rule| rule.id.as_str());
    let known: Vec<&str> = own.chain(loaded.has(Hook::Mutate).then_some(MUTATION_RULE)).collect();
    if !known.contains(&rule) {
        let problem = format!("the policy {} has no rule {rule:?}; it has {}", loaded.name, known.join(", "));
        return Some(Warning::new("unknown-rule", path, problem));
    }
    let stricter = pod_security::replacement(&loaded.spec, rule)?;
    let problem = format!("at the level of the policy {}, {stricter} overrides {rule}; name that rule", loaded.name);
    Some(Warning::new("overridden-rule", path, problem))
}
