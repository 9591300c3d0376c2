//! The capability to read objects of the cluster.

use stile_api::{Capability, KindPattern, read_typed};
use stile_object::Query;
use stile_object::catalog::Catalog;
use stile_pipeline::{Context, FailureKind};
use stile_values::{Builder, Doc, MAX_REVIEW_BYTES, Projection};

use super::HookCall;
use crate::meter::Stop;

/// Bounds the host's work for one call, which nothing can interrupt.
const MAX_QUERY_BYTES: usize = 16 << 10;

/// The list of the objects that match.
pub(super) fn find(hook_call: &mut HookCall, query: &str) -> wasmtime::Result<Doc> {
    let malformed = |problem: String| Stop::error(FailureKind::Output, format!("its lookup is malformed: {problem}"));
    if query.len() > MAX_QUERY_BYTES {
        return Err(malformed("it is longer than the limit of 16 KiB".into()));
    }
    let query = Doc::parse(query).map_err(|error| malformed(error.to_string()))?;
    let mut query: Query = read_typed(query.root(), "").map_err(|error| malformed(error.to_string()))?;
    let projection = Projection::new(&query.fields).ok_or_else(|| malformed("fields are JSON Pointers".into()))?;

    match (query.resource.take(), query.kind.is_empty()) {
        (None, false) => {}
        (Some(resource), true) => query.kind = kind_of(&*hook_call.context, &resource).map_err(malformed)?,
        _ => return Err(malformed("it needs either kind or resource".into())),
    }

    let (group, kind) = query.group_and_kind();
    let asks = |asked: &Capability| matches!(asked, Capability::Lookup(pattern) if pattern.matches(group, kind));
    if !hook_call.description.capabilities.iter().any(asks) {
        return Err(Stop::error(
            FailureKind::Context,
            format!("it looked up {}, a capability that its module does not ask for", query.kind),
        ));
    }
    if !hook_call.allowed.lookup.iter().any(|pattern| allows(pattern, group, kind, &*hook_call.context)) {
        return Err(Stop::error(
            FailureKind::Context,
            format!("it looked up {}, which capabilities.lookup does not allow", query.kind),
        ));
    }

    let found = hook_call.context.lookup(&query).map_err(|problem| Stop::error(FailureKind::Context, problem))?;
    hook_call.has_found_secret |=
        matches!(group, "" | "core") && matches!(kind, "Secret" | "secrets") && !found.is_empty();
    let mut out = Builder::default();
    let fits = out.list(|out| {
        found.iter().all(|object| {
            projection.write(object.root(), out);
            out.size() <= MAX_REVIEW_BYTES
        })
    });
    if !fits {
        return Err(Stop::error(
            FailureKind::Context,
            format!("its lookup of {} found more than the limit of 32 MiB", query.kind),
        ));
    }
    Ok(out.finish())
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
