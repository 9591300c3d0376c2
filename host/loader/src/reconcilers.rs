//! What a policy with the `reconcile` hook must say, and one without it must not.

use stile_api::{Hook, Invalid, Reconcile, ResourceRule};
use stile_pipeline::LoadedPolicy;

pub fn check(loaded: &LoadedPolicy) -> Result<(), Invalid> {
    let spec = &loaded.spec;
    if !loaded.has(Hook::Reconcile) {
        if spec.reconcile == Reconcile::default() {
            return Ok(());
        }
        return Err(Invalid::new("/spec/reconcile", "with these settings, the module has no reconcile hook"));
    }
    if spec.capabilities.write.is_empty() {
        return Err(Invalid::new("/spec/capabilities/write", "list the kinds that the policy may write"));
    }
    let rules = &spec.matching.resource_rules;
    let is_named = |rule: &ResourceRule| rule.resources.iter().all(|resource| resource != "*");
    let has_named_resources = !rules.is_empty() && rules.iter().all(is_named);
    if !has_named_resources && loaded.kinds().iter().any(|pattern| pattern.kind.is_none()) {
        let problem = "name each kind of trigger; all its objects are watched, so a wildcard is not allowed";
        return Err(Invalid::new("/spec/match/kinds", problem));
    }
    if !loaded.admits() && spec.matching.subresources.iter().any(|name| name != "status") {
        return Err(Invalid::new("/spec/match/subresources", "a trigger is a stored object, and never a subresource"));
    }
    Ok(())
}
