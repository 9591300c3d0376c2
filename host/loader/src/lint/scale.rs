//! Rules on `replicas` that `kubectl scale` goes round, since it writes the `scale` subresource and not the object.

use serde_json::Value;
use stile_api::{Hook, KindPattern, Mode, Operation};
use stile_object::catalog::{Catalog, KnownKind};
use stile_pipeline::LoadedPolicy;

use super::Warning;

/// `policies` are all that are in force.
pub fn unguarded(loaded: &LoadedPolicy, policies: &[LoadedPolicy], catalog: &Catalog) -> Option<Warning> {
    if !judges_replicas(loaded) {
        return None;
    }
    let others: Vec<&LoadedPolicy> =
        policies.iter().filter(|other| other.spec.mode == Mode::Enforce && judges_replicas(other)).collect();
    let is_open = |known: &&KnownKind| {
        known.subresources.iter().any(|name| name == "scale")
            && sees_kind(loaded, known)
            && !others.iter().chain([&loaded]).any(|policy| sees_scale(policy, known))
    };
    let open: Vec<&str> = catalog.all().filter(is_open).map(|known| known.kind.as_str()).collect();
    let advice = if needs_label(loaded) {
        "a Scale has no labels, so add a policy without objectSelector for the subresource scale"
    } else {
        "add scale to match.subresources, and let the rule read a Scale, which has spec.replicas too"
    };
    let problem = format!("it reads replicas, which kubectl scale changes unseen on a {}; {advice}", open.join(", "));
    (!open.is_empty()).then(|| Warning::new("unguarded-scale", "/spec/match", problem))
}

fn sees_kind(loaded: &LoadedPolicy, known: &KnownKind) -> bool {
    let rules = &loaded.spec.matching.resource_rules;
    loaded.covers(&known.group, &known.kind)
        && (rules.is_empty() || rules.iter().any(|rule| rule.names(&known.group, &known.plural)))
}

fn sees_scale(loaded: &LoadedPolicy, known: &KnownKind) -> bool {
    let names_scale = |pattern: &KindPattern| pattern.kind.is_some() && pattern.matches("autoscaling", "Scale");
    !needs_label(loaded)
        && (loaded.kinds().iter().any(names_scale) || (loaded.lists_subresource("scale") && sees_kind(loaded, known)))
}

fn needs_label(loaded: &LoadedPolicy) -> bool {
    !loaded.spec.matching.object_selector.matches(|_| None)
}

fn judges_replicas(loaded: &LoadedPolicy) -> bool {
    loaded.has(Hook::Validate)
        && loaded.operations().contains(&Operation::Update)
        && loaded.spec.settings.iter().any(|(key, value)| mentions_replicas(key, value))
}

/// Whether a setting names the field: as a key of a pattern, or in a path or an expression.
fn mentions_replicas(key: &str, value: &Value) -> bool {
    match (key.trim_matches(|letter: char| !letter.is_ascii_lowercase()), value) {
        ("message" | "messageExpression" | "params" | "parameters" | "status", _) => false,
        ("spec", Value::Object(fields))
            if fields.keys().any(|key| key.trim_matches(|letter: char| !letter.is_ascii_lowercase()) == "replicas") =>
        {
            true
        }
        (_, Value::Object(fields)) => fields.iter().any(|(key, value)| mentions_replicas(key, value)),
        (_, Value::Array(items)) => items.iter().any(|item| mentions_replicas("", item)),
        (_, Value::String(text)) => selects_replicas(text),
        _ => false,
    }
}

fn selects_replicas(text: &str) -> bool {
    const OTHER_OWNERS: [&str; 5] = ["data", "parameters", "params", "status", "variables"];
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices("replicas").any(|(at, word)| {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        let is_quoted = before.ends_with(['"', '\'']) && after.starts_with(['"', '\'']);
        let owner = before.trim_end_matches(|letter| !is_in_name(letter));
        (is_quoted || (before.ends_with(['.', '?', '/']) && !after.starts_with(is_in_name)))
            && !OTHER_OWNERS.iter().any(|other| owner.ends_with(other))
    })
}
