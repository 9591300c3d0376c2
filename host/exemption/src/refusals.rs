//! Exemptions that would not do what they seem to.

use jiff::Timestamp;
use stile_api::{ConfigSpec, ExemptionSpec, Expiry, Glob, Invalid, Requesters};

use super::controllers;

/// Refuses one that takes in a controller, rests on a deployer alone, or runs too long.
pub fn check_exemption(spec: &ExemptionSpec, config: &ConfigSpec, now: Timestamp) -> Result<(), Invalid> {
    if let Some(requesters) = &spec.requesters {
        if let Some((path, how)) = controllers::all(config).iter().find_map(|name| taking_in(requesters, name)) {
            let problem = format!(
                "{how}, a controller that makes everyone's Pods, so the rule would be off for all; \
                 name the people who apply the workload, or use workloads in place of requesters"
            );
            return Err(Invalid::new(path, problem));
        }
        let has_name = |name: &Option<Glob>| name.as_ref().is_some_and(|name| !name.0.trim_matches('*').is_empty());
        let by_workload =
            spec.workloads.as_ref().is_some_and(|all| all.iter().all(|workload| has_name(&workload.name)));
        let by_container = spec
            .containers
            .as_ref()
            .is_some_and(|all| all.iter().all(|one| one.images.is_some() || has_name(&one.name)));
        let deployer = config.deployers.iter().find_map(|name| taking_in(requesters, name));
        if let Some((path, how)) = deployer.filter(|_| !by_workload && !by_container) {
            let problem = format!(
                "{how}, a deployer that applies for everyone who can merge; narrow the Exemption by named workloads or containers"
            );
            return Err(Invalid::new(path, problem));
        }
    }
    if let Some(longest) = config.max_exemption_duration
        && let Ok(latest) = now.checked_add(longest)
        && spec.expires > Expiry::At(latest)
    {
        let problem = format!("the StileConfig's maxExemptionDuration allows no later than {latest:.0}");
        return Err(Invalid::new("/spec/expires", problem));
    }
    Ok(())
}

/// Where and how `requesters` would match `identity`, which is a user or a group.
fn taking_in(requesters: &Requesters, identity: &Glob) -> Option<(String, String)> {
    let mut groups = vec![identity.clone(), Glob("system:authenticated".into())];
    if let Some(account) = identity.0.strip_prefix("system:serviceaccount:") {
        let namespace = account.split(':').next().unwrap_or(account);
        groups.extend(["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")].map(Glob));
    }
    let find = |field: &str, named: &[Glob], has: &[Glob]| {
        let index = named.iter().position(|named| has.iter().any(|has| named.may_overlap(has)))?;
        Some((format!("/spec/requesters/{field}/{index}"), format!("it takes in {}", identity.0)))
    };
    // A pattern for groups such as `*-controller` matches no controller's groups, only its name.
    let as_group = usize::from(identity.0.starts_with("system:serviceaccount:"));
    find("users", &requesters.users, &groups[..1]).or_else(|| find("groups", &requesters.groups, &groups[as_group..]))
}
