use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::baseline("seccompProfile_baseline", "Seccomp is not switched off", run);

const POD_ANNOTATION: &str = "seccomp.security.alpha.kubernetes.io/pod";
const CONTAINER_ANNOTATION_PREFIX: &str = "container.seccomp.security.alpha.kubernetes.io/";

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    if pod.since(19) {
        return super::require_confined_profiles(pod, report, "seccompProfile");
    }
    let annotations = pod.annotations();
    for scope in pod.scopes() {
        let key = match &scope.container {
            Some(container) => [CONTAINER_ANNOTATION_PREFIX, container.name()].concat(),
            None => POD_ANNOTATION.to_owned(),
        };
        let annotation = annotations.get(key.clone());
        let Some(profile) = annotation.str()? else { continue };
        if !matches!(profile, "runtime/default" | "docker/default") && !profile.starts_with("localhost/") {
            report.add(scope, annotation, &format!("set annotation {key} to runtime/default or localhost/<profile>"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn annotations_count_until_v1_18() {
        for key in [POD_ANNOTATION, &format!("{CONTAINER_ANNOTATION_PREFIX}app")] {
            assert_eq!(CHECK.at_baseline(18, &annotated(key, "unconfined")).len(), 1);
            assert!(CHECK.at_baseline(19, &annotated(key, "unconfined")).is_empty());
            assert!(CHECK.at_baseline(18, &annotated(key, "docker/default")).is_empty());
        }
        assert!(
            CHECK.at_baseline(18, &annotated(&format!("{CONTAINER_ANNOTATION_PREFIX}gone"), "unconfined")).is_empty()
        );
    }

    #[test]
    fn fields_count_from_v1_19_where_restricted_replaces_it() {
        let pod = context(json!({"seccompProfile": {"type": "Unconfined"}}));
        assert!(CHECK.at_baseline(18, &pod).is_empty() && CHECK.at_restricted(19, &pod).is_empty());
        assert_eq!(CHECK.at_baseline(19, &pod), ["/spec/containers/0/securityContext/seccompProfile/type"]);
        assert_eq!(CHECK.at_baseline(19, &context(json!({"seccompProfile": {}}))).len(), 1);
    }
}
