//! The Pod Security Standards. Each file in `checks/` is one rule, under Kubernetes' id for it.

mod checks;
#[cfg(test)]
mod fixtures;
mod report;
mod subject;

use stile_policy::prelude::*;

use crate::report::Report;
use crate::subject::Subject;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// `baseline` (the default) stops known ways out of a container. `restricted` also demands hardening.
    level: Level,
    /// The Kubernetes release whose rules apply, such as `v1.30`, or `latest` (the default).
    #[schemars(with = "String")]
    version: Version,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[default]
    Baseline,
    Restricted,
}

/// A minor version of Kubernetes 1.
#[derive(Clone, Copy, Deserialize, PartialEq, PartialOrd)]
#[serde(try_from = "String")]
struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(u32::MAX)
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_prefix("v1.").and_then(|minor| minor.parse().ok()) {
            Some(minor) if text == format!("v1.{minor}") => Ok(Self(minor)),
            _ if text == "latest" => Ok(Self::default()),
            _ => Err(format!("version: \"{text}\" is neither latest nor a release such as v1.30")),
        }
    }
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let pod = Subject::new(review.pod()?, settings.version)?;
    for check in checks::in_force(settings.level, settings.version) {
        let mut report = Report::default();
        (check.run)(&pod, &mut report)?;
        report.send(review, check.id);
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    rules: checks::RULES,
    validate: validate,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::context;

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
