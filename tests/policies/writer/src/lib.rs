//! Asks for whatever writes its trigger lists, to test the host's side of `reconcile`.

use std::collections::BTreeMap;

use stile_policy::prelude::*;
use stile_values::Doc;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Edits the trigger until this is its `data.colour`.
    colour: Option<String>,
}

/// The JSON in the trigger's `data.script`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Script {
    objects: Vec<Value>,
    /// For each of `objects`.
    adopt: BTreeMap<String, String>,
    /// Stored objects, to be given the label `edited`.
    edit: Vec<Value>,
    /// Stored objects.
    delete: Vec<Value>,
    panic: bool,
}

fn reconcile(settings: &Settings, review: &Review) -> Result<Writes> {
    let (data, mut writes) = (review.object().get("data"), Writes::default());
    let script = Script::deserialize(data.get("script").str()?.unwrap_or("{}").parse::<Value>()?)?;
    assert!(!script.panic, "the script says to panic");
    for object in script.objects {
        writes.apply(script.adopt.iter().fold(Generated::from(object), |each, (key, value)| each.adopt(key, value)));
    }
    for object in &script.edit {
        writes.patch(target(object)?, json!([{"op": "add", "path": "/metadata/labels", "value": {"edited": "yes"}}]));
    }
    for object in &script.delete {
        writes.delete(target(object)?, None);
    }
    let present = data.get("colour").str()?;
    if let Some(colour) = settings.colour.as_deref().filter(|colour| present != Some(*colour)) {
        let patch = json!([{"op": "add", "path": "/data/colour", "value": colour}]);
        writes.patch(Target::of(review.object().raw()?), patch);
    }
    Ok(writes)
}

fn target(object: &Value) -> Result<Target> {
    Ok(Target::of(Doc::parse(object.to_string()).map_err(Error::new)?.root()))
}

policy! {
    settings: Settings,
    kinds: ["core/ConfigMap"],
    capabilities: ["write:*"],
    reconcile: reconcile,
}
