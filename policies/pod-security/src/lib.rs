//! Holds Pods to a level of the Pod Security Standards.

use stile_pod_security::{Level, RULES, Version};
use stile_policy::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// `baseline` (the default) stops known ways out of a container. `restricted` also demands hardening.
    level: Level,
    /// The Kubernetes release whose rules apply, such as `v1.30`, or `latest` (the default).
    #[schemars(with = "String")]
    version: Version,
}

fn validate(settings: &Settings, review: &Review) -> Result {
    stile_pod_security::validate(review, settings.level, settings.version)
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    rules: RULES,
    validate: validate,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context(context: Value) -> Value {
        json!({"spec": {"containers": [{"name": "app", "securityContext": context}]}})
    }

    fn rules(settings: Value, pod: Value) -> Vec<String> {
        let violations = POLICY.with_settings(settings).unwrap().validate(pod).unwrap();
        violations.into_iter().map(|violation| violation.rule).collect()
    }

    #[test]
    fn the_default_is_the_latest_baseline() {
        let container = json!({"name": "app", "livenessProbe": {"httpGet": {"host": "example.com"}}});
        let pod = json!({"spec": {"containers": [container]}});
        assert_eq!(rules(json!({}), pod.clone()), ["hostProbesAndHostLifecycle"]);
        assert_eq!(rules(json!({"version": "v1.999"}), pod), ["hostProbesAndHostLifecycle"]);
    }

    #[test]
    fn restricted_includes_baseline() {
        let mut hardened = json!({
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": true,
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        assert!(rules(json!({"level": "restricted"}), context(hardened.clone())).is_empty());
        hardened["privileged"] = true.into();
        assert_eq!(rules(json!({"level": "restricted"}), context(hardened)), ["privileged"]);
    }

    #[test]
    fn a_malformed_version_is_refused() {
        for version in ["1.30", "v1", "v1.030", "v1.+3", "v1.30.1", "v2.0", ""] {
            let error = POLICY.with_settings(json!({"version": version})).err().unwrap();
            assert!(error.to_string().starts_with("version: "), "{error}");
        }
    }

    #[test]
    fn an_unreadable_pod_is_an_error() {
        let policy = POLICY.with_settings(json!({})).unwrap();
        assert!(policy.validate(context(json!({"privileged": "true"}))).is_err());
    }
}
