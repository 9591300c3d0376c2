//! The capability to read objects of the cluster.

use std::sync::Arc;

use stile_api::{Capability, KindPattern, LabelSelector, read_typed};
use stile_object::Query;
use stile_object::catalog::Catalog;
use stile_pipeline::{Context, FailureKind};
use stile_values::usage::Measure;
use stile_values::{Builder, Doc, MAX_REVIEW_BYTES, Projection, Quantity};

use super::HookCall;
use crate::meter::Stop;

/// Bounds the host's work for one call, which nothing can interrupt.
const MAX_QUERY_BYTES: usize = 16 << 10;
const MAX_MEASURES: usize = 16;

/// The list of the objects that match, or of their sums.
pub(super) fn find(hook_call: &mut HookCall, query: &str) -> wasmtime::Result<Doc> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(malformed("it is longer than the limit of 16 KiB".into()));
    }
    let query = Doc::parse(query).map_err(|error| malformed(error.to_string()))?;
    let mut query: Query = read_typed(query.root(), "").map_err(|error| malformed(error.to_string()))?;
    match (query.resource.take(), query.kind.is_empty()) {
        (None, false) => {}
        (Some(resource), true) => query.kind = kind_of(&*hook_call.context, &resource).map_err(malformed)?,
        _ => return Err(malformed("it needs either kind or resource".into())),
    }
    check_capability(hook_call, &query)?;
    if let Some(labels) = query.namespace_labels.take() {
        query.namespaces = Some(namespaces_with(hook_call, labels)?);
    }
    if query.sum.is_empty() { objects(hook_call, &query) } else { sums(hook_call, query) }
}

fn malformed(problem: String) -> wasmtime::Error {
    Stop::error(FailureKind::Output, format!("its lookup is malformed: {problem}"))
}

fn unanswered(problem: String) -> wasmtime::Error {
    Stop::error(FailureKind::Context, problem)
}

fn check_capability(hook_call: &HookCall, query: &Query) -> wasmtime::Result<()> {
    let (group, kind) = query.group_and_kind();
    let asks = |asked: &Capability| matches!(asked, Capability::Lookup(pattern) if pattern.matches(group, kind));
    if !hook_call.description.capabilities.iter().any(asks) {
        return Err(unanswered(format!("it looked up {}, a capability that its module does not ask for", query.kind)));
    }
    if !hook_call.allowed.lookup.iter().any(|pattern| allows(pattern, group, kind, &*hook_call.context)) {
        return Err(unanswered(format!("it looked up {}, which capabilities.lookup does not allow", query.kind)));
    }
    Ok(())
}

fn namespaces_with(hook_call: &HookCall, labels: LabelSelector) -> wasmtime::Result<Arc<[String]>> {
    let query = Query { kind: "Namespace".into(), labels, fields: vec!["/metadata/name".into()], ..Query::default() };
    check_capability(hook_call, &query)?;
    let found = hook_call.context.lookup(&query).map_err(unanswered)?;
    let name = |namespace: &Arc<Doc>| Some(namespace.root().get("metadata")?.get("name")?.as_str()?.to_owned());
    Ok(found.iter().filter_map(name).collect())
}

fn is_for_secrets(query: &Query) -> bool {
    matches!(query.group_and_kind(), ("", "Secret" | "secrets"))
}

fn objects(hook_call: &mut HookCall, query: &Query) -> wasmtime::Result<Doc> {
    let projection = Projection::new(&query.fields).ok_or_else(|| malformed("fields are JSON Pointers".into()))?;
    let found = hook_call.context.lookup(query).map_err(unanswered)?;
    hook_call.has_found_secret |= is_for_secrets(query) && !found.is_empty();
    let mut out = Builder::default();
    let fits = out.list(|out| {
        found.iter().all(|object| {
            projection.write(object.root(), out);
            out.size() <= MAX_REVIEW_BYTES
        })
    });
    if !fits {
        return Err(unanswered(format!("its lookup of {} found more than the limit of 32 MiB", query.kind)));
    }
    Ok(out.finish())
}

fn sums(hook_call: &mut HookCall, mut query: Query) -> wasmtime::Result<Doc> {
    if !query.fields.is_empty() {
        return Err(malformed("sum does not go with fields".into()));
    }
    if query.sum.len() > MAX_MEASURES {
        return Err(malformed(format!("it has more than the limit of {MAX_MEASURES} sums")));
    }
    // Replicas share these parts of the writes that are not stored yet.
    query.fields = query.sum.iter().flat_map(Measure::parts).collect();
    query.fields.sort_unstable();
    query.fields.dedup();
    if query.sum.iter().any(Measure::is_of_pods) {
        query.now = hook_call.ambient.now.as_second();
    }
    let sums = hook_call.context.sum(&query).map_err(unanswered)?;
    hook_call.has_found_secret |= is_for_secrets(&query) && sums.iter().any(|sum| *sum != Quantity::ZERO);
    // In powers of 1024, a larger one would not read back.
    let exact =
        |sum: Quantity| Quantity::from_nanos(sum.nanos(), sum.is_binary() && sum <= Quantity::from_units(i64::MAX));
    Ok(Doc::build(|out| out.list(|out| sums.into_iter().for_each(|sum| out.string(&exact(sum).to_string())))))
}

/// `group/Kind` for `group/plural`. A resource that is not known keeps its name.
pub(crate) fn kind_of(context: &dyn Context, resource: &str) -> Result<String, String> {
    let pattern = KindPattern::of_resource(resource).ok_or("a resource is written as group/plural, or core/plural")?;
    let (group, plural) = (pattern.group.as_deref().unwrap_or_default(), pattern.resource().unwrap_or_default());
    let built_in = || Catalog::built_in().iter().find(|known| known.plural == plural && known.group == group);
    let kind = context.kind_of(group, plural).or_else(|| Some(built_in()?.kind.clone()));
    Ok(kind.map_or_else(|| pattern.to_string(), |kind| KindPattern::exactly(group, &kind).to_string()))
}

/// `kind` may be the name of a resource that is not known.
pub(crate) fn allows(pattern: &KindPattern, group: &str, kind: &str, context: &dyn Context) -> bool {
    let is_it = match (pattern.resource(), pattern.kind.as_deref()) {
        (Some(resource), _) => resource == kind || context.kind_of(group, resource).is_some_and(|known| known == kind),
        (None, own) => kind.starts_with(char::is_lowercase) && own.is_some_and(|own| stile_api::plural(own) == kind),
    };
    pattern.matches_group(group) && (is_it || pattern.matches_kind(kind))
}
