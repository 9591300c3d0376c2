//! Whether a `guarded-metadata` policy guards the labels that a selector goes by.

use std::collections::BTreeSet;

use stile_api::{ExemptionSpec, Glob, KindPattern, LabelSelector, Mode, Operation, PodTemplates};
use stile_pipeline::LoadedPolicy;

use super::Warning;

/// The API server keeps this one right on every Namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The objects whose labels a selector reads.
#[derive(Clone)]
pub struct Labels<'a> {
    kinds: Vec<KindPattern>,
    /// Empty for all.
    namespaces: Vec<Glob>,
    excluded: &'a [Glob],
    namespace_selector: Option<&'a LabelSelector>,
    team: Option<&'a str>,
    /// What a label can do, to go after "whoever can write it can".
    danger: &'static str,
}

fn namespace_kind() -> Vec<KindPattern> {
    vec![KindPattern::exactly("", "Namespace")]
}

impl<'a> Labels<'a> {
    pub fn of_objects(loaded: &'a LoadedPolicy) -> Self {
        let (matching, team) = (&loaded.spec.matching, loaded.team.as_deref());
        Self {
            kinds: loaded.kinds().to_vec(),
            namespaces: team.map_or_else(|| matching.namespaces.clone(), |team| vec![Glob(team.into())]),
            excluded: &matching.exclude_namespaces,
            namespace_selector: Some(&matching.namespace_selector),
            team,
            danger: "escape this policy",
        }
    }

    pub fn of_namespaces(loaded: &'a LoadedPolicy) -> Self {
        Self { kinds: namespace_kind(), ..Self::of_objects(loaded) }
    }

    pub fn of_exemption(spec: &'a ExemptionSpec) -> Self {
        Self {
            kinds: namespace_kind(),
            namespaces: spec.namespaces.clone(),
            excluded: &[],
            namespace_selector: spec.namespace_selector.as_ref(),
            team: None,
            danger: "come under this Exemption",
        }
    }

    pub fn within(&self, namespaces: &[Glob]) -> Self {
        Self { namespaces: if namespaces.is_empty() { &self.namespaces } else { namespaces }.to_vec(), ..self.clone() }
    }

    /// A warning for each key of `selector`, which is at `path`, that none of `policies` guards.
    pub fn unguarded(&self, selector: &LabelSelector, path: &str, policies: &[LoadedPolicy]) -> Vec<Warning> {
        let are_namespaces = self.kinds.iter().all(|pattern| pattern.kind.as_deref() == Some("Namespace"));
        let warn = |key: &str| {
            let naming = policies
                .iter()
                .filter(|loaded| loaded.guards_metadata && Glob::any_matches(&globs(loaded, "labels"), key));
            let gaps: Vec<String> = naming
                .map(|guard| Some(format!("the policy {} names it, but {}", guard.name, self.gap(guard)?)))
                .collect::<Option<_>>()?;
            let advice = gaps.first().map_or("guard it with a guarded-metadata policy", String::as_str);
            let label = if are_namespaces { "Namespace label" } else { "label" };
            let problem = format!("whoever can write the {label} {key:?} can {}; {advice}", self.danger);
            Some(Warning::new("unguarded-label", path, problem))
        };
        keys(selector).into_iter().filter(|key| !(are_namespaces && *key == NAME_LABEL)).filter_map(warn).collect()
    }

    /// Why `guard` does not guard all of these objects.
    fn gap(&self, guard: &LoadedPolicy) -> Option<&'static str> {
        let spec = &guard.spec;
        let sees = |wanted: &KindPattern| {
            guard.kinds().iter().any(|own| {
                (own.kind.is_none() || own.kind == wanted.kind)
                    && (own.group.is_none()
                        || own.group == wanted.group
                        || (wanted.group.is_none() && own.kind.is_some()))
            })
        };
        let sees_writes = [Operation::Create, Operation::Update].iter().all(|write| guard.operations().contains(write));
        let has_templates = self.kinds.iter().any(|pattern| pattern.matches("", "Pod"));
        let admits_all = Glob::any_matches(&globs(guard, "groups"), "system:authenticated")
            || Glob::any_matches(&globs(guard, "users"), "*");
        [
            (!self.is_enforced_by(guard), "is not enforced everywhere that this applies"),
            (!self.kinds.iter().all(sees), "does not match every kind concerned"),
            (!spec.matching.object_selector.is_empty(), "has an objectSelector"),
            (!sees_writes, "does not match both CREATE and UPDATE"),
            (!guard.subresources().iter().any(|name| name == "status" || name == "*"), "does not match the status"),
            (has_templates && spec.pod_templates != PodTemplates::Enforce, "does not enforce on pod templates"),
            (admits_all, "lets everyone write it"),
        ]
        .into_iter()
        .find_map(|(applies, gap)| applies.then_some(gap))
    }

    fn is_enforced_by(&self, guard: &LoadedPolicy) -> bool {
        let (spec, matching) = (&guard.spec, &guard.spec.matching);
        // A pattern that matches the text of another matches all that the other does.
        let takes_in = |outer: &[Glob], inner: &Glob| Glob::any_matches(outer, &inner.0);
        let takes_in_all = |outer: &[Glob]| {
            takes_in(outer, &Glob("*".into()))
                || (!self.namespaces.is_empty() && self.namespaces.iter().all(|own| takes_in(outer, own)))
        };
        let is_elsewhere = |other: &Glob| {
            takes_in(self.excluded, other)
                || (!self.namespaces.is_empty() && self.namespaces.iter().all(|own| !own.may_overlap(other)))
        };
        let mut softened = spec.mode_overrides.iter().filter(|entry| entry.mode != Mode::Enforce);
        let mut hardened = spec
            .mode_overrides
            .iter()
            .filter(|entry| entry.mode == Mode::Enforce && entry.namespace_selector.is_none());

        guard.team.as_deref().is_none_or(|team| Some(team) == self.team)
            && (spec.mode == Mode::Enforce || hardened.any(|entry| takes_in_all(&entry.namespaces)))
            && softened.all(|entry| !entry.namespaces.is_empty() && entry.namespaces.iter().all(is_elsewhere))
            && (matching.namespaces.is_empty() || takes_in_all(&matching.namespaces))
            && matching.exclude_namespaces.iter().all(is_elsewhere)
            && (matching.namespace_selector.is_empty() || Some(&matching.namespace_selector) == self.namespace_selector)
    }
}

fn keys(selector: &LabelSelector) -> BTreeSet<&str> {
    let in_expressions = selector.match_expressions.iter().map(|requirement| &requirement.key);
    selector.match_labels.keys().chain(in_expressions).map(String::as_str).collect()
}

fn globs(guard: &LoadedPolicy, setting: &str) -> Vec<Glob> {
    let listed = guard.spec.settings.get(setting).and_then(|list| list.as_array()).into_iter().flatten();
    listed.filter_map(|pattern| Some(Glob(pattern.as_str()?.into()))).collect()
}
