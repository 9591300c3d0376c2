//! The parts of a policy's `match` that no request can meet.

use stile_api::{GROUP, Glob, Invalid, KindPattern, Operation, ResourceKind, ResourceRule};
use stile_object::catalog::{Catalog, KnownKind, operation_on, subresource_of};

use crate::LoadedPolicy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A kind, a resource or a subresource is misspelt, or in the wrong group or version.
    UnknownKind,
    /// It exists, and no request for it can reach the policy.
    NeverSent,
    /// The cluster may yet get it.
    NotInstalled,
}

#[derive(Clone, Debug)]
pub struct Mismatch {
    pub cause: Cause,
    pub invalid: Invalid,
}

#[derive(Clone, Debug, Default)]
pub struct Mismatches {
    pub found: Vec<Mismatch>,
    /// Whether they leave the policy no request at all. What is only not installed yet does not count.
    pub never_fires: bool,
}

type Problem = (Cause, String);

impl Mismatches {
    /// Only a cluster's catalog can show that something is not installed.
    pub fn of(loaded: &LoadedPolicy, catalog: &Catalog, bypassed: &[Glob]) -> Self {
        let (mut all, matching) = (Self::default(), &loaded.spec.matching);
        let kinds = loaded.kinds().iter().enumerate();
        let kinds = kinds.filter(|(_, pattern)| !is_spare(pattern, loaded, catalog)).map(|(at, pattern)| {
            let path =
                if matching.kinds.is_empty() { "/spec/module".into() } else { format!("/spec/match/kinds/{at}") };
            (path, of_kind(loaded, pattern, catalog))
        });
        all.add_alternatives(kinds);
        // The user can do nothing about a module's own kinds.
        if matching.kinds.is_empty() && !all.never_fires {
            all.found.retain(|mismatch| mismatch.cause == Cause::NotInstalled);
        }
        all.add_alternatives(matching.resource_rules.iter().enumerate().flat_map(|(at, rule)| {
            let path = format!("/spec/match/resourceRules/{at}");
            rule.resources.iter().map(move |name| (path.clone(), of_resource(rule, name, catalog)))
        }));
        all.add_alternatives(of_namespaces(loaded, bypassed).map(|(path, problem)| (path.into(), Some(problem))));
        for (at, name) in matching.subresources.iter().enumerate() {
            all.add(format!("/spec/match/subresources/{at}"), of_subresource(loaded, name, catalog));
        }
        all.found.retain(|mismatch| catalog.is_live() || mismatch.cause != Cause::NotInstalled);
        all
    }

    /// Each mismatch, in words that say so if the policy never fires.
    pub fn warnings(self) -> impl Iterator<Item = Mismatch> {
        self.found.into_iter().map(move |mut mismatch| {
            if self.never_fires && mismatch.cause != Cause::NotInstalled {
                mismatch.invalid.problem.insert_str(0, "the policy never fires: ");
            }
            mismatch
        })
    }

    fn add(&mut self, path: String, problem: Option<Problem>) {
        self.found.extend(problem.map(|(cause, text)| Mismatch { cause, invalid: Invalid::new(path, text) }));
    }

    /// Entries of which a request must meet one, if there are any.
    fn add_alternatives(&mut self, entries: impl IntoIterator<Item = (String, Option<Problem>)>) {
        let (mut is_empty, mut may_be_met) = (true, false);
        for (path, problem) in entries {
            is_empty = false;
            may_be_met |= problem.as_ref().is_none_or(|(cause, _)| *cause == Cause::NotInstalled);
            self.add(path, problem);
        }
        self.never_fires |= !is_empty && !may_be_met;
    }
}

/// A wildcard does not take in the kinds that only a subresource carries.
fn named_by<'a>(pattern: &KindPattern, catalog: &'a Catalog) -> Vec<&'a KnownKind> {
    let named = catalog.all().filter(|known| pattern.matches(&known.group, &known.kind));
    named.filter(|known| pattern.kind.is_some() || !known.plural.is_empty()).collect()
}

/// Other engines list groups and kinds together, which gives `apps/Pod` beside `core/Pod`.
fn is_spare(pattern: &KindPattern, loaded: &LoadedPolicy, catalog: &Catalog) -> bool {
    let exists = |pattern: &KindPattern| !named_by(pattern, catalog).is_empty();
    pattern.kind.is_some()
        && pattern.group.as_deref().is_some_and(is_closed)
        && !exists(pattern)
        && loaded.kinds().iter().any(|other| other.kind == pattern.kind && exists(other))
}

/// Whether no CRD can add to a group. One that can has a dot.
fn is_closed(group: &str) -> bool {
    group != "*" && (!group.contains('.') || Catalog::built_in().iter().any(|known| known.group == group))
}

fn of_kind(loaded: &LoadedPolicy, pattern: &KindPattern, catalog: &Catalog) -> Option<Problem> {
    let named = named_by(pattern, catalog);
    if named.is_empty() {
        return Some(missing_kind(pattern, catalog));
    }
    let mut obstacles = named.iter().map(|known| obstacle(loaded, known)).collect::<Option<Vec<String>>>()?;
    Some((Cause::NeverSent, obstacles.swap_remove(0)))
}

fn missing_kind(pattern: &KindPattern, catalog: &Catalog) -> Problem {
    let not_installed = (Cause::NotInstalled, format!("the cluster has no kind {pattern} yet"));
    if Catalog::built_in().iter().any(|known| pattern.matches(&known.group, &known.kind)) {
        return not_installed;
    }
    let group = pattern.group.as_deref();
    let could_mean_group = |known: &&KnownKind| {
        group.is_none_or(|group| {
            is_closed(group)
                || slips(group, &known.group, 2).is_some()
                || group.ends_with(".k8s.io")
                || known.group.strip_suffix(".k8s.io").is_some_and(|stem| group.strip_suffix(".io") == Some(stem))
        })
    };
    let meant = match pattern.kind.as_deref() {
        None => group.and_then(|group| {
            let near = catalog.all().filter_map(|known| Some((slips(group, &known.group, 1)?, &known.group)));
            near.min().map(|(_, meant)| format!("{meant}/*"))
        }),
        Some(kind) => {
            // Misspelt, or in the wrong group. Only a group that no CRD can have leaves room for both.
            let is_candidate = |known: &&KnownKind| {
                group.is_none_or(|group| group == known.group || is_closed(group)) || known.kind == kind
            };
            let near = catalog.all().filter(could_mean_group).filter(is_candidate).filter_map(|known| {
                let distance = name_slips(kind, known, &known.kind)?;
                Some((distance, !pattern.matches_group(&known.group), known.name()))
            });
            near.min().map(|(.., name)| name)
        }
    };
    match meant {
        Some(meant) if group.is_none() => (
            Cause::UnknownKind,
            format!("there is no kind {pattern}; did you mean {meant}? Write a custom kind with its group"),
        ),
        Some(meant) => (Cause::UnknownKind, format!("there is no kind {pattern}; did you mean {meant}?")),
        None if group.is_some_and(is_closed) => (Cause::UnknownKind, format!("there is no kind {pattern}")),
        None => not_installed,
    }
}

/// How far `written` is from `name`, which is the kind or the resource of `known`, if it could be meant for it.
fn name_slips(written: &str, known: &KnownKind, name: &str) -> Option<usize> {
    // One project's kinds can be close to each other, as TCPRoute and TLSRoute are.
    let most = if name.len() >= 8 && is_closed(&known.group) { 2 } else { 1 };
    let is_other_form = [&known.kind, &known.plural].iter().any(|form| form.eq_ignore_ascii_case(written));
    if is_other_form { Some(0) } else { slips(written, name, most) }
}

fn slips(written: &str, name: &str, most: usize) -> Option<usize> {
    let distance = || strsim::osa_distance(&written.to_ascii_lowercase(), &name.to_ascii_lowercase());
    (written.len().abs_diff(name.len()) <= most).then(distance).filter(|distance| *distance <= most)
}

/// Why no request for a kind reaches the policy.
fn obstacle(loaded: &LoadedPolicy, known: &KnownKind) -> Option<String> {
    let (KnownKind { group, kind, .. }, matching) = (known, &loaded.spec.matching);
    let carrier = subresource_of(kind).unwrap_or_default();
    let listed = known.subresources.iter().filter(|name| loaded.lists_subresource(name));
    let requests = listed.filter_map(|name| Some((operation_on(name)?, name.as_str())));
    let mut requests = requests.chain(known.operations.iter().map(|operation| (*operation, carrier)));
    // The operations of a module that has not loaded are not known.
    let knows_operations = loaded.policy.load_error().is_none() || !matching.operations.is_empty();
    let has_no_labels =
        kind == "Scale" || known.operations == [Operation::Connect] || loaded.operations() == [Operation::Connect];
    let is_left_out = !known.plural.is_empty()
        && kind != "Event"
        && !matching.resource_rules.is_empty()
        && !matching.resource_rules.iter().any(|rule| rule.names(group, &known.plural));

    Some(if group == "admissionregistration.k8s.io" {
        format!("the API server sends no webhook a {kind}, so only check and scan can judge one")
    } else if group == GROUP && ResourceKind::named(kind).is_some_and(ResourceKind::is_above_policies) {
        format!("no policy judges a {kind}")
    } else if !known.is_namespaced && loaded.team.is_some() {
        format!("{kind} has no namespace, and a WasmPolicy sees only its own")
    } else if !known.is_namespaced && !matching.namespaces.is_empty() && !known.is("", "Namespace") {
        format!("{kind} has no namespace, so it never meets match.namespaces")
    } else if has_no_labels && !matching.object_selector.matches(|_| None) {
        format!("this request for a {kind} has no labels, so it never meets match.objectSelector")
    } else if is_left_out {
        format!("match.resourceRules leave out {}", known.plural)
    } else if !knows_operations || requests.any(|(operation, subresource)| loaded.sees(operation, subresource)) {
        return None;
    } else if known.operations.is_empty() {
        format!("{kind} is only ever read, and admission sees no reads")
    } else {
        let [own, wanted] = [&known.operations[..], loaded.operations()]
            .map(|operations| operations.iter().map(|operation| operation.as_str()).collect::<Vec<_>>().join(", "));
        format!("{kind} comes only with {own}, and the policy is for {wanted}")
    })
}

fn of_resource(rule: &ResourceRule, name: &str, catalog: &Catalog) -> Option<Problem> {
    let in_groups = |known: &&KnownKind| rule.api_groups.iter().any(|group| *group == known.group || group == "*");
    let is_named = |known: &&KnownKind| !known.plural.is_empty() && (name == "*" || known.plural == name);
    let named: Vec<&KnownKind> = catalog.all().filter(in_groups).filter(is_named).collect();
    let are_closed = rule.api_groups.iter().all(|group| is_closed(group));
    let groups = rule.api_groups.iter().map(|group| format!("{group:?}")).collect::<Vec<_>>().join(" or ");
    if let Some(first) = named.first() {
        let is_served = named.iter().flat_map(|known| &known.versions).any(|version| rule.has_version(version));
        let problem = format!(
            "{} is served in {}, and not in {}",
            first.plural,
            first.versions.join(", "),
            rule.api_versions.join(", ")
        );
        return (!is_served && (name != "*" || are_closed)).then_some((Cause::UnknownKind, problem));
    }
    let missing = format!("no resource {name} in the group {groups}");
    let near = catalog.all().filter(|known| !known.plural.is_empty() && (are_closed || in_groups(known)));
    let near = near.filter_map(|known| Some((name_slips(name, known, &known.plural)?, &known.plural, &known.group)));
    let is_switched_off = Catalog::built_in().iter().filter(in_groups).any(|known| known.plural == name);
    Some(match near.min() {
        Some((_, plural, group)) if !is_switched_off => {
            (Cause::UnknownKind, format!("there is {missing}; did you mean {plural} in {group:?}?"))
        }
        None if are_closed && !is_switched_off => (Cause::UnknownKind, format!("there is {missing}")),
        _ => (Cause::NotInstalled, format!("the cluster has {missing} yet")),
    })
}

fn of_subresource(loaded: &LoadedPolicy, name: &str, catalog: &Catalog) -> Option<Problem> {
    if name == "*" {
        return None;
    }
    if operation_on(name).is_none() {
        return Some((Cause::NeverSent, format!("{name} is only ever read, and admission sees no reads")));
    }
    if let Some(operation) = operation_on(name)
        .filter(|operation| !loaded.spec.matching.operations.is_empty() && !loaded.sees(*operation, name))
    {
        return Some((Cause::NeverSent, format!("{name} comes only with {}", operation.as_str())));
    }
    let may_have = |pattern: &KindPattern| {
        let named = named_by(pattern, catalog);
        let has = |known: &&KnownKind| {
            known.subresources.iter().any(|own| own == name) || subresource_of(&known.kind) == Some(name)
        };
        pattern.kind.is_none() || named.is_empty() || named.iter().any(has)
    };
    let problem = format!("none of the policy's kinds has a subresource {name:?}");
    (!loaded.kinds().iter().any(may_have)).then_some((Cause::UnknownKind, problem))
}

fn of_namespaces(loaded: &LoadedPolicy, bypassed: &[Glob]) -> Option<(&'static str, Problem)> {
    let matching = &loaded.spec.matching;
    // A pattern that matches the text of another matches all that the other does.
    let is_left_out =
        |name: &str| Glob::any_matches(bypassed, name) || Glob::any_matches(&matching.exclude_namespaces, name);
    let (path, problem) = match &loaded.team {
        Some(team) if is_left_out(team) => ("/metadata/namespace", "its namespace is in bypassNamespaces"),
        None if !matching.namespaces.is_empty() && matching.namespaces.iter().all(|glob| is_left_out(&glob.0)) => {
            ("/spec/match/namespaces", "each of these is in excludeNamespaces or bypassNamespaces")
        }
        _ => return None,
    };
    Some((path, (Cause::NeverSent, problem.into())))
}
