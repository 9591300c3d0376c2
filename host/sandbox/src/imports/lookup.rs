//! The capability to read objects of the cluster.

use stile_api::{Capability, read_typed};
use stile_object::Query;
use stile_pipeline::FailureKind;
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
    let query: Query = read_typed(query.root(), "").map_err(|error| malformed(error.to_string()))?;
    let projection = Projection::new(&query.fields).ok_or_else(|| malformed("fields are JSON Pointers".into()))?;

    let (group, kind) = query.group_and_kind();
    let asks = |asked: &Capability| matches!(asked, Capability::Lookup(pattern) if pattern.matches(group, kind));
    if !hook_call.description.capabilities.iter().any(asks) {
        return Err(Stop::error(
            FailureKind::Context,
            format!("it looked up {}, a capability that its module does not ask for", query.kind),
        ));
    }
    if !hook_call.allowed.lookup.iter().any(|pattern| pattern.matches(group, kind)) {
        return Err(Stop::error(
            FailureKind::Context,
            format!("it looked up {}, which capabilities.lookup does not allow", query.kind),
        ));
    }

    let found = hook_call.context.lookup(&query).map_err(|problem| Stop::error(FailureKind::Context, problem))?;
    hook_call.has_found_secret |= (group, kind) == ("", "Secret") && !found.is_empty();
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
