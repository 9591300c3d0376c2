//! Keeps objects, and copies of others, in each matching Namespace.

use std::collections::{BTreeMap, BTreeSet};

use stile_policy::prelude::*;

/// Keys that say who manages the source. On a copy, they would have that tool prune or rewrite it.
const MANAGERS_KEYS: [&str; 10] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "generate.kyverno.io/",
    "helm.toolkit.fluxcd.io/",
    "kubectl.kubernetes.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "stile.dev/",
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Whole objects, without a namespace.
    objects: Vec<BTreeMap<String, Value>>,
    /// Objects to copy. Their kinds need `capabilities.lookup` as well.
    copy: Vec<Source>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Source {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
}

fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("core", |(group, _)| group)
}

fn check_settings(settings: &Settings) -> Result {
    let mut named = Vec::new();
    for (at, object) in settings.objects.iter().enumerate() {
        let metadata = object.get("metadata").unwrap_or(&Value::Null);
        let parts = [object.get("apiVersion"), object.get("kind"), metadata.get("name")];
        let [Some(api_version), Some(kind), Some(name)] = parts.map(|part| part?.as_str().filter(|it| !it.is_empty()))
        else {
            return Err(Error::new(format!("objects[{at}] needs apiVersion, kind and metadata.name")));
        };
        if metadata.get("namespace").is_some() {
            return Err(Error::new(format!("objects[{at}] goes into each Namespace; leave out metadata.namespace")));
        }
        named.push((group(api_version), kind, name));
    }
    named.extend(settings.copy.iter().map(|source| (group(&source.api_version), &*source.kind, &*source.name)));
    let mut seen = BTreeSet::new();
    match named.iter().find(|id| !seen.insert(**id)) {
        Some((_, kind, name)) => Err(Error::new(format!("the {kind} {name} is listed twice"))),
        None if named.is_empty() => Err(Error::new("give objects or copy")),
        None => Ok(()),
    }
}

fn reconcile(settings: &Settings, review: &Review) -> Result<Writes> {
    let (trigger, mut writes) = (review.object(), Writes::default());
    let is_namespace =
        trigger.get("apiVersion").str()? == Some("v1") && trigger.get("kind").str()? == Some("Namespace");
    let namespace = if is_namespace { trigger.get("metadata").get("name").str()? } else { review.namespace()? };
    // Nothing can be made in a Namespace that is going, and what is there is still needed.
    if !trigger.is_set()? || trigger.get("metadata").get("deletionTimestamp").is_set()? {
        writes.keep_others();
        return Ok(writes);
    }
    let namespace = namespace.ok_or_else(|| Error::new("the trigger is neither a Namespace nor in one"))?;
    for object in &settings.objects {
        let mut object = json!(object);
        object["metadata"]["namespace"] = json!(namespace);
        writes.apply(object);
    }
    let mut missing = Vec::new();
    for source in &settings.copy {
        let Source { api_version, kind, namespace: home, name } = source;
        let qualified = format!("{}/{kind}", group(api_version));
        let found = review.lookup(&Query::of(&qualified).namespace(home).name(name))?;
        match found.first().map(Field::parse::<Value>).transpose()?.flatten() {
            Some(found) if home != namespace => writes.apply(copy_of(found, source, namespace)),
            // A copy that has since become the source must not be deleted.
            Some(found) if found["metadata"]["labels"].get("stile.dev/generated-by").is_some() => writes.keep_others(),
            Some(_) => {}
            None => missing.push(format!("{kind} {home}/{name}")),
        }
    }
    if !missing.is_empty() {
        writes.incomplete(format!("there is no {} to copy", missing.join(" or ")));
    }
    Ok(writes)
}

/// Owners and finalizers stay behind: a copy with the source's owner would be collected as garbage.
fn copy_of(mut object: Value, source: &Source, namespace: &str) -> Value {
    let mut metadata = json!({"name": source.name, "namespace": namespace});
    for key in ["labels", "annotations"] {
        let mut entries = object["metadata"][key].as_object().cloned().unwrap_or_default();
        entries.retain(|key, _| !MANAGERS_KEYS.iter().any(|prefix| key.starts_with(prefix)));
        if !entries.is_empty() {
            metadata[key] = entries.into();
        }
    }
    object["metadata"] = metadata;
    object
}

policy! {
    settings: Settings,
    check_settings: check_settings,
    kinds: ["core/Namespace"],
    capabilities: ["lookup:*", "write:*"],
    reconcile: reconcile,
}
