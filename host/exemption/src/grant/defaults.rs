//! What the API server fills in or drops between the two phases, in whatever a mutator has added to a template.
//!
//! Stored grants depend on these tables: an entry that is added or removed needs a new version of the grant.

use stile_values::{Image, Kind, Node};

const CONTAINERS: &[&str] = &["containers", "initContainers"];
const PROBES: &[&str] = &["livenessProbe", "readinessProbe", "startupProbe"];

/// The fields that hold a map or a list of maps, a key in such a map, and the JSON that its absence stands for.
const DEFAULTS: [(&[&str], &str, &str); 22] = [
    (CONTAINERS, "resources", "{}"),
    (CONTAINERS, "stdin", "false"),
    (CONTAINERS, "terminationMessagePath", r#""/dev/termination-log""#),
    (CONTAINERS, "terminationMessagePolicy", r#""File""#),
    (CONTAINERS, "tty", "false"),
    (PROBES, "failureThreshold", "3"),
    (PROBES, "initialDelaySeconds", "0"),
    (PROBES, "periodSeconds", "10"),
    (PROBES, "successThreshold", "1"),
    (PROBES, "timeoutSeconds", "1"),
    (&["configMap", "downwardAPI", "projected", "secret"], "defaultMode", "420"),
    (&["env"], "value", r#""""#),
    (&["fieldRef"], "apiVersion", r#""v1""#),
    (&["grpc"], "service", r#""""#),
    (&["hostPath"], "type", r#""""#),
    (&["httpGet"], "path", r#""/""#),
    (&["httpGet"], "scheme", r#""HTTP""#),
    (&["persistentVolumeClaim", "volumeMounts"], "readOnly", "false"),
    (&["ports"], "protocol", r#""TCP""#),
    (&["resourceFieldRef"], "divisor", r#""0""#),
    (&["serviceAccountToken"], "expirationSeconds", "3600"),
    (&["volumes"], "emptyDir", "{}"),
];

/// Whether `map`, which is in `field`, would mean the same without this entry.
pub(super) fn is_implied(field: &str, map: Node<'_>, key: &str, value: Node<'_>) -> bool {
    match key {
        "imagePullPolicy" if CONTAINERS.contains(&field) => value.as_str() == Some(pull_policy(map)),
        "serviceAccount" if field == "spec" => map.get("serviceAccountName") == Some(value),
        _ => {
            let is_default = |(fields, name, json): &(&[&str], &str, &str)| {
                *name == key && fields.contains(&field) && value.to_json() == *json
            };
            let is_empty_list = value.kind() == Kind::List && value.items().next().is_none();
            value.is_null() || is_empty_list || DEFAULTS.iter().any(is_default)
        }
    }
}

fn pull_policy(container: Node<'_>) -> &'static str {
    let image = container.str_at("/image").and_then(|image| image.parse::<Image>().ok());
    if image.is_some_and(|image| image.is_latest() || image.tag() == Some("latest")) {
        "Always"
    } else {
        "IfNotPresent"
    }
}
