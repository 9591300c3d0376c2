//! A rule's `verifyImages`, as settings of `builtin:kyverno`.

use serde_json::{Map, Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::{AFTER_MUTATIONS, NO_KMS, NO_NOTARY, NO_SHA224, ever_enforces, without_pinning};
use crate::kyverno::{given, read};
use crate::resource::{only_fields, text};

/// What the module takes as it is written.
const KEPT: [&str; 6] =
    ["imageReferences", "skipImageReferences", "type", "repository", "mutateDigest", "verifyDigest"];
const SHORT_FORM: [&str; 7] = ["image", "key", "roots", "subject", "issuer", "additionalExtensions", "annotations"];
/// Stile reads both of cosign's formats, and has one cache.
const OTHERS: [&str; 8] = [
    "attestations",
    "attestors",
    "cosignOCI11",
    "failureAction",
    "imageRegistryCredentials",
    "required",
    "useCache",
    "validate",
];

/// The places of the entries.
fn entries(policy: Node<'_>, rule: &str) -> impl Iterator<Item = String> {
    places(policy, format!("{rule}/verifyImages"))
}

fn places(policy: Node<'_>, list: String) -> impl Iterator<Item = String> {
    (0..policy.at(&list).unwrap_or(Node::NULL).items().count()).map(move |at| format!("{list}/{at}"))
}

pub fn settings(policy: Node<'_>, rule: &str) -> Result<Value, Invalid> {
    let all = entries(policy, rule).map(|path| entry(policy, &path)).collect::<Result<Vec<_>, _>>()?;
    if all.is_empty() {
        return Err(Invalid::new(format!("{rule}/verifyImages"), "verifyImages is a list"));
    }
    Ok(json!({"verifyImages": all}))
}

/// Where the failure action is. As in Kyverno, one entry that enforces makes the whole rule do so.
pub fn failure_action(policy: Node<'_>, rule: &str) -> Option<String> {
    let actions = entries(policy, rule).map(|entry| entry + "/failureAction");
    actions.filter(|path| given(policy, path).is_some()).min_by_key(|path| text(policy, path) != "Enforce")
}

/// Whether a key is read from a Secret.
pub fn reads_secrets(rule: Node<'_>) -> bool {
    let written = rule.get("verifyImages").map(|entries| entries.to_json()).unwrap_or_default();
    written.contains("\"secret\":{") || written.contains("\"k8s://")
}

/// Completes the `spec` of a policy that came of such a rule.
pub fn provide_for(spec: &mut Value) {
    let enforces = ever_enforces(spec);
    let Some(entries) = spec.pointer_mut("/settings/verifyImages").and_then(Value::as_array_mut) else { return };
    entries.iter_mut().filter(|_| !enforces).for_each(without_pinning);
    let verifies = |entry: &Value| entry.get("attestors").is_some() || entry.get("attestations").is_some();
    let pins = |entry: &Value| entry["mutateDigest"] != false;
    let grants = [
        ("imageSignatures", entries.iter().any(verifies)),
        ("imageMetadata", entries.iter().any(|entry| pins(entry) && !verifies(entry))),
    ];
    if entries.iter().any(pins) {
        spec["order"] = AFTER_MUTATIONS.into();
        // A Pod validator always sees a debug container, which must therefore get its digest too.
        let is_for_pods = spec["match"]["kinds"].as_array().into_iter().flatten().any(|kind| kind == "Pod");
        let subresources = spec["match"]["subresources"].as_array_mut().filter(|_| is_for_pods);
        if let Some(listed) = subresources.filter(|listed| !listed.iter().any(|it| it == "ephemeralcontainers")) {
            listed.push("ephemeralcontainers".into());
        }
    }
    for (capability, _) in grants.into_iter().filter(|(_, is_needed)| *is_needed) {
        spec["capabilities"][capability] = true.into();
    }
    // The module itself passes over the images that an UPDATE keeps.
    spec["existing"] = "deny".into();
}

fn entry(policy: Node<'_>, path: &str) -> Result<Value, Invalid> {
    only_fields(policy, path, &[&KEPT[..], &SHORT_FORM, &OTHERS].concat())?;
    if text(policy, &format!("{path}/type")) == "Notary" {
        return Err(Invalid::new(format!("{path}/type"), NO_NOTARY));
    }
    let mut entry = Value::Object(filled(policy, path, &KEPT)?);
    let mut references: Vec<String> = read(policy, &format!("{path}/imageReferences"))?;
    references.extend(Some(text(policy, &format!("{path}/image"))).filter(|it| !it.is_empty()).map(Into::into));
    if references.is_empty() {
        return Err(Invalid::new(path, "list at least one of imageReferences"));
    }
    entry["imageReferences"] = references.into();
    let short = short_form(policy, path)?;
    let annotations: Value = read(policy, &format!("{path}/annotations"))?;
    let sets = |owner: &str| -> Result<Vec<Value>, Invalid> {
        places(policy, format!("{owner}/attestors")).map(|set| attestor_set(policy, &set, &annotations)).collect()
    };
    let mut attestations = Vec::new();
    for place in places(policy, format!("{path}/attestations")) {
        let attestors = [sets(&place)?, Vec::from_iter(short.clone())].concat();
        attestations.push(attestation(policy, &place, attestors)?);
    }
    let attestors = [sets(path)?, Vec::from_iter(short.filter(|_| attestations.is_empty()))].concat();
    if attestors.is_empty()
        && attestations.is_empty()
        && read::<Option<bool>>(policy, &format!("{path}/required"))? != Some(false)
    {
        let problem = "required without attestors relies on other rules, which is not supported; \
                       give attestors, or set required to false";
        return Err(Invalid::new(format!("{path}/required"), problem));
    }
    // Kyverno looks at it only after attestations.
    if given(policy, &format!("{path}/validate/deny")).is_some() && !attestations.is_empty() {
        entry["validate"] = read(policy, &format!("{path}/validate"))?;
    }
    for (key, list) in [("attestors", attestors), ("attestations", attestations)] {
        if !list.is_empty() {
            entry[key] = list.into();
        }
    }
    Ok(entry)
}

/// Those of `names` that are neither absent nor empty.
fn filled(policy: Node<'_>, path: &str, names: &[&str]) -> Result<Map<String, Value>, Invalid> {
    let mut fields: Map<String, Value> = read(policy, path)?;
    fields.retain(|name, value| names.contains(&name.as_str()) && !value.is_null() && *value != "");
    Ok(fields)
}

/// The set that `key`, or `issuer` and `subject`, stand for.
fn short_form(policy: Node<'_>, path: &str) -> Result<Option<Value>, Invalid> {
    let keyless = filled(policy, path, &["issuer", "subject", "roots", "additionalExtensions"])?;
    let mut attestor = match text(policy, &format!("{path}/key")) {
        "" if keyless.contains_key("issuer") => json!({"keyless": keyless}),
        "" => {
            let stray = keyless.keys().next();
            return stray
                .map_or(Ok(None), |field| Err(Invalid::new(format!("{path}/{field}"), "this needs an issuer")));
        }
        key if is_kms(key) => return Err(Invalid::new(format!("{path}/key"), NO_KMS)),
        key => json!({"keys": {"publicKeys": key}}),
    };
    filled(policy, path, &["annotations"])?.into_iter().for_each(|(key, value)| attestor[key] = value);
    Ok(Some(json!({"entries": [attestor]})))
}

fn is_kms(key: &str) -> bool {
    key.trim().split_once("://").is_some_and(|(scheme, _)| scheme != "k8s" && !scheme.contains(['{', '\n']))
}

fn attestation(policy: Node<'_>, path: &str, attestors: Vec<Value>) -> Result<Value, Invalid> {
    only_fields(policy, path, &["name", "type", "predicateType", "attestors", "conditions"])?;
    let types = ["type", "predicateType"].map(|field| text(policy, &format!("{path}/{field}")));
    let predicate_type = types.into_iter().find(|it| !it.is_empty());
    let predicate_type = predicate_type.ok_or_else(|| Invalid::new(path, "an attestation needs a type"))?;
    if attestors.is_empty() {
        return Err(Invalid::new(path, "an attestation without attestors, which anyone may sign, is not supported"));
    }
    let mut attestation = Value::Object(filled(policy, path, &["name", "conditions"])?);
    attestation["type"] = predicate_type.into();
    attestation["attestors"] = attestors.into();
    Ok(attestation)
}

/// `annotations` are for the entries that have none of their own.
fn attestor_set(policy: Node<'_>, path: &str, annotations: &Value) -> Result<Value, Invalid> {
    only_fields(policy, path, &["count", "entries"])?;
    let attestor = |place: String| {
        let at = |field: &str| text(policy, &format!("{place}/{field}"));
        let mut attestor: Map<String, Value> = read(policy, &place)?;
        if (!at("keys/kms").is_empty() && at("keys/publicKeys").is_empty()) || is_kms(at("keys/publicKeys")) {
            return Err(Invalid::new(format!("{place}/keys"), NO_KMS));
        }
        if [at("signatureAlgorithm"), at("keys/signatureAlgorithm")].contains(&"sha224") {
            return Err(Invalid::new(place, NO_SHA224));
        }
        attestor.get_mut("keys").and_then(Value::as_object_mut).map(|keys| keys.remove("kms"));
        if given(policy, &format!("{place}/attestor")).is_some() {
            attestor.insert("attestor".into(), attestor_set(policy, &format!("{place}/attestor"), annotations)?);
        } else if given(policy, &format!("{place}/annotations")).is_none() {
            attestor.insert("annotations".into(), annotations.clone());
        }
        Ok(without_nulls(attestor.into()))
    };
    let entries = places(policy, format!("{path}/entries")).map(attestor).collect::<Result<Vec<_>, Invalid>>()?;
    Ok(without_nulls(json!({"count": read::<Option<u32>>(policy, &format!("{path}/count"))?, "entries": entries})))
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(map) = value else { return value };
    Value::Object(
        map.into_iter().filter(|(_, part)| !part.is_null()).map(|(key, part)| (key, without_nulls(part))).collect(),
    )
}
