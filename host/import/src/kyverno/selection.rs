//! A rule's `match` and `exclude`, as Stile's `match` and a condition for what that cannot say.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use stile_api::{LabelSelector, Operation};

use super::filter::{Block, Filter, Resources, has_wildcards};
use super::kind::KindSelector;
use super::wildcard;
use crate::cel;

pub struct Selection {
    pub matching: Value,
    pub operations: BTreeSet<Operation>,
    /// What `matching` cannot say, as the `match` and `exclude` of `builtin:kyverno`.
    pub native: Map<String, Value>,
    /// The same in CEL, unless it `has_roles`; `true` if `matching` is exact.
    pub condition: String,
    pub has_roles: bool,
    /// The kinds that either looks up.
    pub lookups: Vec<&'static str>,
}

/// `home` is the namespace of a Policy. A check that needs an object does not `see_deletes`.
pub fn select(wanted: &Block, excluded: &Block, home: Option<&str>, sees_deletes: bool) -> Selection {
    let bounds = bounding(wanted);
    let any_kind = [KindSelector::of("*", "*")];
    let kinds_of = |filter: &&Filter| match &filter.resources.kinds[..] {
        [] => any_kind.to_vec(),
        kinds => kinds.to_vec(),
    };
    let kinds: Vec<KindSelector> = bounds.iter().flat_map(kinds_of).collect();
    let subresources =
        kinds.iter().map(|kind| if wildcard::is_in(&kind.subresource) { "*" } else { &kind.subresource });
    let is_allowed = |operation: &Operation| {
        let is_listed = |filter: &&Filter| {
            filter.resources.operations.is_empty() || filter.resources.operations.contains(operation)
        };
        bounds.iter().any(is_listed)
            && (sees_deletes || *operation != Operation::Delete)
            && (*operation != Operation::Connect || kinds.iter().any(KindSelector::reaches_subresources))
    };
    let operations: BTreeSet<Operation> = Operation::ALL.into_iter().filter(is_allowed).collect();
    let mut matching = json!({
        "kinds": kinds.iter().map(KindSelector::pattern).collect::<BTreeSet<_>>(),
        "subresources": subresources.filter(|name| !name.is_empty()).collect::<BTreeSet<_>>(),
        "operations": operations,
        "namespaces": home.as_slice(),
    });
    let only = |filter: Filter| Block { filters: vec![filter], needs_all: false };
    let mut rest = match &wanted.filters[..] {
        // With no operations listed, Stile would take the module's own. An empty filter matches nothing.
        _ if operations.is_empty() => Some(only(Filter::default())),
        [filter] => Some(remainder(filter, home, &mut matching)).filter(|rest| !rest.is_empty()).map(only),
        _ => Some(wanted.clone()),
    };
    if home.is_some() && !operations.is_empty() && kinds.iter().any(KindSelector::may_be_namespace) {
        // A Policy does not see its own Namespace, and even an empty selector never matches one.
        let keep_out = |filter: &mut Filter| {
            filter.resources.namespace_selector.get_or_insert_with(LabelSelector::default);
        };
        match &mut rest {
            Some(block) => block.filters.iter_mut().filter(|filter| !filter.is_empty()).for_each(keep_out),
            None => rest.insert(only(Filter::default())).filters.iter_mut().for_each(keep_out),
        }
    }
    let (by_namespace, filters): (Vec<Filter>, Vec<Filter>) =
        excluded.filters.iter().cloned().partition(|filter| !excluded.needs_all && names_only_namespaces(filter));
    matching["excludeNamespaces"] = by_namespace.into_iter().flat_map(|filter| filter.resources.namespaces).collect();
    let excluded = (!filters.iter().all(Filter::is_empty)).then_some(Block { filters, needs_all: excluded.needs_all });

    let blocks = || rest.iter().map(|block| ("match", block)).chain(excluded.iter().map(|block| ("exclude", block)));
    let lookups: BTreeSet<&str> = blocks().flat_map(|(_, block)| block.lookups()).collect();
    let terms = rest.iter().map(Block::condition).chain(excluded.iter().map(|block| cel::not(&block.condition())));
    Selection {
        matching,
        operations,
        native: blocks().map(|(key, block)| (key.to_owned(), block.to_json())).collect(),
        condition: cel::all(terms),
        has_roles: blocks().any(|(_, block)| block.has_roles()),
        lookups: lookups.into_iter().collect(),
    }
}

/// Filters of which every matching request meets one.
fn bounding(block: &Block) -> Vec<&Filter> {
    let with_kinds = block.filters.iter().find(|filter| !filter.resources.kinds.is_empty());
    with_kinds.filter(|_| block.needs_all).map_or_else(|| block.filters.iter().collect(), |filter| vec![filter])
}

/// To Kyverno a lone `*` takes in cluster-scoped objects too.
fn are_globs(namespaces: &[String]) -> bool {
    !namespaces.is_empty()
        && namespaces.iter().all(|name| wildcard::is_namespace_glob(name) && !wildcard::matches_all(name))
}

fn names_only_namespaces(filter: &Filter) -> bool {
    let namespaces = filter.resources.namespaces.clone();
    are_globs(&namespaces) && !filter.has_subjects() && filter.resources == Resources { namespaces, ..<_>::default() }
}

/// Moves what it can of a rule's only filter into `matching`.
fn remainder(filter: &Filter, home: Option<&str>, matching: &mut Value) -> Filter {
    let mut rest = filter.clone();
    let resources = &mut rest.resources;
    resources.operations.clear();
    if home.is_none() && are_globs(&resources.namespaces) {
        matching["namespaces"] = json!(std::mem::take(&mut resources.namespaces));
    }
    if let Some(selector) = resources.namespace_selector.as_ref().filter(|selector| !has_wildcards(selector)) {
        matching["namespaceSelector"] = json!(selector);
        // Stile's passes every cluster-scoped object.
        if !resources.kinds.is_empty() && resources.kinds.iter().all(KindSelector::is_namespaced) {
            resources.namespace_selector = None;
        }
    }
    // Stile's also matches the old object, so the condition stays.
    if let Some(selector) = resources.selector.as_ref().filter(|selector| !has_wildcards(selector)) {
        matching["objectSelector"] = json!(selector);
    }
    if resources.kinds.iter().all(KindSelector::is_plain) {
        resources.kinds.clear();
    }
    rest
}
