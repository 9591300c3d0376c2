use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::baseline("appArmorProfile", "AppArmor is not switched off", run);

const ANNOTATION_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    super::require_confined_profiles(pod, report, "appArmorProfile")?;
    for (key, annotation) in pod.annotations().entries()?.filter(|(key, _)| key.starts_with(ANNOTATION_PREFIX)) {
        let profile = annotation.str()?.unwrap_or_default();
        if !matches!(profile, "" | "runtime/default") && !profile.starts_with("localhost/") {
            let demand = format!("set annotation {key} to runtime/default or localhost/<profile>");
            report.add(pod.own_scope(), annotation, &demand);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn profiles_are_confined() {
        let profile = |kind| json!({"appArmorProfile": {"type": kind}});
        assert!(CHECK.at_baseline(0, &context(profile("Localhost"))).is_empty());
        let pod = with(context(profile("Unconfined")), json!({"securityContext": profile("Unconfined")}));
        let expected =
            ["/spec/securityContext/appArmorProfile/type", "/spec/containers/0/securityContext/appArmorProfile/type"];
        assert_eq!(CHECK.at_baseline(0, &pod), expected);
    }

    #[test]
    fn annotations_are_confined() {
        let paths = |value| CHECK.at_baseline(0, &annotated(&format!("{ANNOTATION_PREFIX}app"), value));
        assert!(["", "runtime/default", "localhost/mine"].into_iter().all(|value| paths(value).is_empty()));
        assert_eq!(paths("unconfined"), ["/metadata/annotations/container.apparmor.security.beta.kubernetes.io~1app"]);
    }
}
