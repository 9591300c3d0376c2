//! Twenty rules for Pods, as each engine's users would write them, and for each a Pod that breaks it alone.

use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::objects::{builtin, merged, with_spec};

use crate::capture::Reviews;
use crate::samples::TYPICAL;

const LABELS: [&str; 10] =
    ["team", "tier", "stage", "region", "product", "owner", "budget", "pager", "data", "release"];
/// The last rules are one for each of these.
pub const REGISTRIES: [&str; 5] =
    ["eu.example.com", "us.example.com", "cache.example.com", "ml.example.com", "lab.example.com"];
const CONTAINERS: &str =
    "(object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([]))";

pub struct Rule {
    pub name: String,
    /// A built-in and its settings, or none for `builtin:cel`.
    builtin: Option<(&'static str, Value)>,
    cel: String,
    /// A module's file, without `.wasm`, and its settings.
    pub kubewarden: (&'static str, Value),
    /// A template's folder in Gatekeeper's library, and its parameters.
    pub gatekeeper: (&'static str, Value),
    /// A merge patch for the Pod and one for its first container.
    breach: [Value; 2],
}

pub fn all() -> Vec<Rule> {
    let in_container = |name: &str, test: &str, kubewarden, gatekeeper, context: Value| Rule {
        name: name.to_owned(),
        builtin: None,
        cel: format!("{CONTAINERS}.all(c, {test})"),
        kubewarden,
        gatekeeper,
        breach: [json!({}), json!({"securityContext": context})],
    };
    let mut rules = vec![
        in_container(
            "privileged",
            "!c.?securityContext.?privileged.orValue(false)",
            ("pod_privileged_policy", json!({})),
            ("pod-security-policy/privileged-containers", json!({})),
            json!({"privileged": true}),
        ),
        in_container(
            "escalation",
            "!c.?securityContext.?allowPrivilegeEscalation.orValue(true)",
            ("allow_privilege_escalation_psp", json!({"default_allow_privilege_escalation": false})),
            ("pod-security-policy/allow-privilege-escalation", json!({})),
            json!({"allowPrivilegeEscalation": true}),
        ),
        in_container(
            "read-only",
            "c.?securityContext.?readOnlyRootFilesystem.orValue(false)",
            ("readonly_root_filesystem_psp_policy", json!({})),
            ("pod-security-policy/read-only-root-filesystem", json!({})),
            json!({"readOnlyRootFilesystem": false}),
        ),
        in_container(
            "capabilities",
            "c.?securityContext.?capabilities.?add.orValue([]).all(name, name == 'NET_BIND_SERVICE')",
            ("capabilities_psp", json!({"allowed_capabilities": ["NET_BIND_SERVICE"]})),
            ("pod-security-policy/capabilities", json!({"allowedCapabilities": ["NET_BIND_SERVICE"]})),
            json!({"capabilities": {"add": ["NET_ADMIN"]}}),
        ),
        Rule {
            name: "host-namespaces".into(),
            builtin: None,
            cel: "!object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false)".into(),
            kubewarden: ("host_namespaces_psp", json!({})),
            gatekeeper: ("pod-security-policy/host-namespaces", json!({})),
            breach: [json!({"spec": {"hostPID": true}}), json!({})],
        },
    ];
    rules.extend(LABELS.map(needs_label));
    rules.extend(REGISTRIES.map(shuns_registry));
    rules
}

fn needs_label(key: &str) -> Rule {
    Rule {
        name: format!("label-{key}"),
        builtin: Some(("required-metadata", json!({"labels": {key: null}}))),
        cel: format!("object.metadata.?labels[?'{key}'].hasValue()"),
        kubewarden: ("labels_policy", json!({"criteria": "containsAllOf", "values": [key]})),
        gatekeeper: ("general/requiredlabels", json!({"labels": [{"key": key}]})),
        breach: [json!({"metadata": {"labels": {key: null}}}), json!({})],
    }
}

fn shuns_registry(shunned: &str) -> Rule {
    let allowed: Vec<&str> =
        REGISTRIES.into_iter().filter(|host| *host != shunned).chain(["registry.example.com"]).collect();
    let prefixes = Value::from_iter(allowed.iter().map(|host| format!("{host}/")));
    Rule {
        name: format!("not-{}", shunned.replace('.', "-")),
        builtin: Some(("allowed-images", json!({"allow": allowed}))),
        cel: format!("{CONTAINERS}.all(c, {prefixes}.exists(prefix, c.image.startsWith(prefix)))"),
        kubewarden: ("trusted_repos_policy", json!({"registries": {"allow": allowed}})),
        gatekeeper: ("general/allowedrepos", json!({"repos": prefixes})),
        breach: [json!({}), json!({"image": format!("{shunned}/shop/app:1")})],
    }
}

impl Rule {
    pub fn for_stile(&self) -> Value {
        let cel = ("cel", json!({"validations": [{"expression": self.cel}]}));
        let (module, settings) = self.builtin.clone().unwrap_or(cel);
        with_spec(builtin(&self.name, module, settings), json!({"match": {"kinds": ["Pod"]}}))
    }

    /// A ValidatingAdmissionPolicy and its binding.
    pub fn for_api_server(&self) -> [Value; 2] {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]});
        let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": self.cel}]});
        let binding = json!({"policyName": self.name, "validationActions": ["Deny"]});
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": self.name}, "spec": spec})
        })
    }

    pub fn broken_by(&self, pod: &Value) -> Value {
        let mut pod = merged(pod.clone(), self.breach[0].clone());
        json_patch::merge(&mut pod["spec"]["containers"][0], &self.breach[1]);
        pod
    }
}

/// One of the samples' Pods, changed to pass every rule.
pub fn compliant(pod: Value) -> Value {
    let mut pod = merged(pod, json!({"metadata": {"labels": Value::from_iter(LABELS.map(|key| (key, "shop")))}}));
    let context = json!({"securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true}});
    pod["spec"]["containers"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .for_each(|container| json_patch::merge(container, &context));
    pod
}

/// The typical reviews, of such Pods.
pub fn reviews(captured: &Reviews) -> Result<Vec<Value>> {
    let reviews = TYPICAL.iter().map(|sample| {
        let mut review: Value = serde_json::from_str(&captured.of(sample)?.validate)?;
        review["request"]["object"] = compliant(review["request"]["object"].take());
        Ok(review)
    });
    reviews.collect()
}
