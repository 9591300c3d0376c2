//! The capability to ask what someone may do.

use serde_json::json;
use stile_api::Capability;
use stile_pipeline::{AccessReview, Context, FailureKind};
use stile_values::Doc;

use super::HookCall;
use crate::meter::{Meter, Stop, WAKE_EVERY};

/// Room for a user with a thousand groups.
pub(crate) const MAX_SPEC_BYTES: usize = 64 << 10;
/// Each may be a call to the API server.
const MAX_REVIEWS: usize = 256;

pub(super) fn authorize(hook_call: &mut HookCall, meter: &Meter, spec: &str) -> wasmtime::Result<Doc> {
    if !hook_call.description.capabilities.contains(&Capability::Authorizer) {
        let problem = "it made an access review, a capability that its module does not ask for";
        return Err(Stop::error(FailureKind::Context, problem));
    }
    ask(&*hook_call.context, hook_call.allowed.authorizer, &mut hook_call.access_reviews, meter, spec)
}

/// The review's `status`. `made` counts the evaluation's reviews. Waiting for the cluster is not the policy's own
/// time, and only the request's deadline ends it.
pub(crate) fn ask(
    context: &dyn Context,
    is_allowed: bool,
    made: &mut usize,
    meter: &Meter,
    spec: &str,
) -> wasmtime::Result<Doc> {
    let failed = |problem: String| Stop::error(FailureKind::Context, problem);
    if !is_allowed {
        return Err(failed("it made an access review, which needs `authorizer: true` in its capabilities".into()));
    }
    *made += 1;
    if *made > MAX_REVIEWS {
        return Err(failed(format!("it made more access reviews than the limit of {MAX_REVIEWS}")));
    }
    let review = match spec.len() {
        ..=MAX_SPEC_BYTES => AccessReview::parse(spec),
        _ => Err("it is longer than the limit of 64 KiB".into()),
    };
    let review = review.map_err(|problem| {
        Stop::error(FailureKind::Output, format!("its access review is malformed: {}", crate::bounded(problem, 256)))
    })?;
    if review.is_for_nobody() {
        return Ok(json!({"allowed": false}).into());
    }
    match context.authorize(&review, &mut || meter.may_wait().ok().map(|()| WAKE_EVERY)) {
        Some(answer) => answer.map_err(|cause| failed(format!("its access review failed: {cause}"))),
        None => Err(meter.may_wait().err().unwrap_or_else(|| wasmtime::Error::msg("the review was given up"))),
    }
}
