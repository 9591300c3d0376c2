//! Adds containers and volumes to a Pod, and connects the app's containers to them.

use std::collections::BTreeMap;

use serde::Serialize;
use stile_policy::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// Containers, each added unless the Pod has a container of that name.
    containers: Vec<Named>,
    /// Init containers, added likewise. With `restartPolicy: Always`, one is a native sidecar.
    init_containers: Vec<Named>,
    /// Volumes, each added unless the Pod has a volume of that name.
    volumes: Vec<Named>,
    /// Whether containers go before the Pod's own (`first`) or after them (`last`, the default).
    position: Position,
    /// Mounts for the app's containers, each added unless that volume or that path is mounted.
    volume_mounts: Vec<Mount>,
    /// Variables for the app's containers, each added unless it is set.
    env: Vec<Named>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Position {
    First,
    #[default]
    Last,
}

// The other fields pass through untyped, so new ones work. The host checks them against the schema.
#[derive(Deserialize, JsonSchema, Serialize)]
struct Named {
    name: String,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
struct Mount {
    name: String,
    mount_path: String,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

impl Settings {
    fn container_names(&self) -> impl Iterator<Item = &str> {
        self.containers.iter().chain(&self.init_containers).map(|container| &*container.name)
    }
}

fn check_settings(settings: &Settings) -> Result {
    require_distinct("containers and initContainers", "name", settings.container_names())?;
    require_distinct("volumes", "name", settings.volumes.iter().map(|volume| &*volume.name))?;
    require_distinct("env", "name", settings.env.iter().map(|variable| &*variable.name))?;
    if settings.volume_mounts.iter().any(|mount| mount.name.is_empty()) {
        return Err(Error::new("volumeMounts: an entry has an empty name"));
    }
    require_distinct("volumeMounts", "mountPath", settings.volume_mounts.iter().map(|mount| &*mount.mount_path))
}

fn require_distinct<'s>(list: &str, key: &str, values: impl Iterator<Item = &'s str>) -> Result {
    let mut seen = Vec::new();
    for value in values {
        if value.is_empty() {
            return Err(Error::new(format!("{list}: an entry has an empty {key}")));
        }
        if seen.contains(&value) {
            return Err(Error::new(format!("{list}: two entries have the {key} \"{value}\"")));
        }
        seen.push(value);
    }
    Ok(())
}

fn mutate(settings: &Settings, review: &Review) -> Result {
    let pod = review.pod()?;
    let present = pod.containers()?;
    // Before any container is added, which could shift the paths of these.
    for container in &present {
        if container.role() == Role::App && settings.container_names().all(|name| name != container.name()) {
            add_mounts(review, &container.get("volumeMounts"), &settings.volume_mounts)?;
            add_named(review, &container.get("env"), &settings.env)?;
        }
    }
    for (role, wanted) in [(Role::Init, &settings.init_containers), (Role::App, &settings.containers)] {
        let list = pod.spec().get(role.key());
        let missing = wanted.iter().filter(|wanted| present.iter().all(|container| container.name() != wanted.name));
        for (index, container) in missing.enumerate() {
            match settings.position {
                Position::First => review.insert(&list, index, container)?,
                Position::Last => review.append(&list, container)?,
            }
        }
    }
    add_named(review, &pod.spec().get("volumes"), &settings.volumes)
}

fn add_named(review: &Review, list: &Field, wanted: &[Named]) -> Result {
    for entry in wanted {
        if !has(list, "name", &entry.name)? {
            review.append(list, entry)?;
        }
    }
    Ok(())
}

fn add_mounts(review: &Review, list: &Field, wanted: &[Mount]) -> Result {
    for mount in wanted {
        if !has(list, "name", &mount.name)? && !has(list, "mountPath", &mount.mount_path)? {
            review.append(list, mount)?;
        }
    }
    Ok(())
}

fn has(list: &Field, key: &'static str, value: &str) -> Result<bool> {
    list.items()?.try_fold(false, |found, item| Ok(found || item.get(key).str()? == Some(value)))
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    check_settings: check_settings,
    mutate: mutate,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The spec after the policy, which must then have nothing left to change.
    fn mutated(settings: Value, spec: Value) -> Value {
        let policy = POLICY.with_settings(settings).unwrap();
        let once = policy.mutate(json!({"spec": spec})).unwrap();
        assert_eq!(policy.mutate(once.clone()).unwrap(), once);
        once["spec"].clone()
    }

    fn named(names: &[&str]) -> Value {
        names.iter().map(|name| json!({"name": name})).collect()
    }

    #[test]
    fn containers_go_last_or_first_in_the_order_given() {
        for (position, expected) in [("last", ["app", "a", "b"]), ("first", ["a", "b", "app"])] {
            let settings =
                json!({"containers": named(&["a", "b"]), "initContainers": named(&["c"]), "position": position});
            let spec = mutated(settings, json!({"containers": named(&["app"])}));
            assert_eq!(spec, json!({"containers": named(&expected), "initContainers": named(&["c"])}));
        }
    }

    #[test]
    fn a_name_that_is_there_is_kept() {
        let settings = json!({"containers": named(&["a", "b"]), "volumes": [{"name": "v", "emptyDir": {}}]});
        let spec = json!({"containers": named(&["a"]), "initContainers": named(&["b"]), "volumes": named(&["v"])});
        assert_eq!(mutated(settings, spec.clone()), spec);
    }

    #[test]
    fn only_the_apps_containers_get_mounts_and_variables() {
        let (mounts, env) =
            (json!([{"name": "v", "mountPath": "/v", "readOnly": true}]), json!([{"name": "A", "value": "1"}]));
        let settings =
            json!({"containers": named(&["proxy"]), "position": "first", "volumeMounts": mounts, "env": env});
        let spec = mutated(settings, json!({"containers": named(&["app"]), "initContainers": named(&["init"])}));
        assert_eq!(spec["containers"], json!([{"name": "proxy"}, {"name": "app", "volumeMounts": mounts, "env": env}]));
        assert_eq!(spec["initContainers"], named(&["init"]));
    }

    #[test]
    fn the_apps_own_mounts_and_variables_win() {
        let mounts = json!([{"name": "a", "mountPath": "/new"}, {"name": "new", "mountPath": "/a"}]);
        let settings = json!({"volumeMounts": mounts, "env": [{"name": "A", "value": "1"}]});
        let app = json!({"name": "app", "volumeMounts": [{"name": "a", "mountPath": "/a"}], "env": named(&["A"])});
        assert_eq!(mutated(settings, json!({"containers": [app]}))["containers"], json!([app]));
    }

    #[test]
    fn entries_need_distinct_names() {
        for (settings, expected) in [
            (json!({"containers": [{"image": "a"}]}), "missing field `name`"),
            (json!({"volumes": named(&[""])}), "volumes: an entry has an empty name"),
            (json!({"volumeMounts": named(&["a"])}), "missing field `mountPath`"),
            (json!({"containers": named(&["a"]), "initContainers": named(&["a"])}), r#"two entries have the name "a""#),
        ] {
            let error = POLICY.with_settings(settings).err().unwrap();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
