//! Mistakes in a built-in's policy that its module cannot see, since it is given its settings and nothing else.
//! Each would load, and then fail or pass every request.

use serde_json::{Map, Value};
use stile_api::{Invalid, KindPattern, ModuleRef, Verify};
use stile_object::kinds;
use stile_object::schema::Schemas;
use stile_pipeline::LoadedPolicy;
use stile_signature::Verifier;

pub fn check(loaded: &LoadedPolicy) -> Result<(), Invalid> {
    match &loaded.spec.module {
        ModuleRef::Builtin(name) if name == "verify-images" => check_signers(&loaded.spec.settings),
        ModuleRef::Builtin(name) if name == "namespace-quota" => check_quota(loaded),
        ModuleRef::Builtin(name) if name == "generate" => check_generate(loaded),
        _ => Ok(()),
    }
}

fn check_signers(settings: &Map<String, Value>) -> Result<(), Invalid> {
    let signers = settings.iter().filter(|(key, _)| matches!(key.as_str(), "keys" | "keyless"));
    let signers = Value::Object(signers.map(|(key, value)| (key.clone(), value.clone())).collect());
    let verify: Verify =
        serde_json::from_value(signers).map_err(|error| Invalid::new("/spec/settings", error.to_string()))?;
    Verifier::new(&verify).map(drop).map_err(|error| super::fault::invalid_signer("/spec/settings", error))
}

fn check_generate(loaded: &LoadedPolicy) -> Result<(), Invalid> {
    let (settings, allowed) = (&loaded.spec.settings, &loaded.spec.capabilities);
    let needs =
        [("objects", "write", &allowed.write), ("copy", "write", &allowed.write), ("copy", "lookup", &allowed.lookup)];
    for (list, capability, patterns) in needs {
        for (at, entry) in settings.get(list).and_then(Value::as_array).into_iter().flatten().enumerate() {
            let [api_version, kind] = ["apiVersion", "kind"].map(|key| entry[key].as_str().unwrap_or_default());
            let (group, path) = (kinds::split_api_version(api_version).0, format!("/spec/settings/{list}/{at}"));
            if kinds::is_cluster_scoped(group, kind) {
                return Err(Invalid::new(path, format!("a {kind} cannot be in a Namespace")));
            }
            // A custom kind's plural need not follow the convention.
            let may_be_it = |pattern: &KindPattern| {
                pattern.matches(group, kind)
                    || (group.contains('.') && pattern.matches_group(group) && pattern.resource().is_some())
            };
            if !patterns.iter().any(may_be_it) {
                // The hint must not ask for a capability on a misspelt kind.
                super::object_fields::check_kind(entry, &path, &Schemas::default())?;
                let kind = KindPattern::exactly(group, kind);
                return Err(Invalid::new(path, format!("this needs {kind} in capabilities.{capability}")));
            }
        }
    }
    Ok(())
}

fn check_quota(loaded: &LoadedPolicy) -> Result<(), Invalid> {
    let (settings, allowed) = (&loaded.spec.settings, &loaded.spec.capabilities.lookup);
    let needs = |kind: &str| Invalid::new("/spec/capabilities", format!("namespace-quota needs `lookup: [{kind}]`"));
    let may_look_up = |kind: &str| allowed.iter().any(|pattern| pattern.matches_kind(kind));
    if settings.get("namespaceSelector").is_some_and(|selector| !selector.is_null()) && !may_look_up("Namespace") {
        return Err(needs("Namespace"));
    }
    for cap in settings.get("hard").and_then(Value::as_object).into_iter().flat_map(Map::keys) {
        let resource = match cap.strip_prefix("count/") {
            Some(resource) => resource,
            None if matches!(&**cap, "services" | "configmaps" | "secrets" | "persistentvolumeclaims") => cap,
            None => "pods",
        };
        let Some(pattern) = loaded.kinds().iter().find(|pattern| may_be(pattern, resource)) else {
            let problem = format!(
                "no kind in match.kinds is the resource {resource}; outside the core group, add the group, as in count/jobs.batch"
            );
            return Err(Invalid::new(stile_values::pointer::join("/spec/settings/hard", cap), problem));
        };
        if let Some(kind) = pattern.kind.as_deref().filter(|kind| !may_look_up(kind)) {
            return Err(needs(kind));
        }
    }
    Ok(())
}

/// `resource` is as in `jobs.batch`. A custom kind's plural need not follow the convention.
fn may_be(pattern: &KindPattern, resource: &str) -> bool {
    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
    let is_named =
        |kind: &str| kinds::plural(kind) == plural || pattern.group.as_deref().is_some_and(|group| group.contains('.'));
    let needs_group = ["deployments", "daemonsets", "statefulsets", "replicasets", "jobs", "cronjobs", "ingresses"];
    pattern.matches_group(group) && pattern.kind.as_deref().is_none_or(is_named) && !needs_group.contains(&resource)
}
