//! Lookups and access reviews that the cluster would not answer.

use stile_api::{Capabilities, Invalid};
use stile_controller::Replica;
use stile_loader::lint::Warning;
use stile_pipeline::Context;

const PATH: &str = "/spec/capabilities/lookup";
const AUTHORIZER_PATH: &str = "/spec/capabilities/authorizer";

/// A kind that Stile has no right to is an error if `would_block`, since each lookup of it would fail.
pub async fn check(capabilities: &Capabilities, would_block: bool, replica: &Replica) -> Result<Vec<Warning>, Invalid> {
    let (discovery, mut warnings) = (replica.context.discovery(), Vec::new());
    for pattern in &capabilities.lookup {
        // Its CRD may be part of the same change.
        if !replica.context.has_kind(pattern) {
            warnings.push(Warning::new("unknown-kind", PATH, format!("the cluster has no kind {pattern}")));
        }
        for resource in discovery.matching(pattern) {
            if replica.api().forbids_watching(resource).await {
                let problem = format!(
                    "Stile is forbidden to list and watch {}; first add {{apiGroups: [{:?}], resources: [{}]}} to the \
                     chart's rbac.lookup",
                    resource.name(),
                    resource.group,
                    resource.plural
                );
                if would_block {
                    return Err(Invalid::new(PATH, problem));
                }
                warnings.push(Warning::new("forbidden-lookup", PATH, problem));
            }
        }
    }
    if capabilities.authorizer
        && let Err(problem) = replica.context.check_authorizer().await
    {
        if would_block {
            return Err(Invalid::new(AUTHORIZER_PATH, problem));
        }
        warnings.push(Warning::new("forbidden-lookup", AUTHORIZER_PATH, problem));
    }
    Ok(warnings)
}
