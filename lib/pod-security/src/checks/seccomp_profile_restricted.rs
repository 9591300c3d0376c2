use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::restricted("seccompProfile_restricted", "Every container has a seccomp profile", run)
    .since(19)
    .replacing(&super::seccomp_profile_baseline::CHECK);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    if pod.is_excused_as_windows()? {
        return Ok(());
    }
    super::require_confined_profiles(pod, report, "seccompProfile")?;
    if pod.own_scope().context.get("seccompProfile").is_set()? {
        return Ok(());
    }
    for (_, scope) in pod.containers() {
        let profile = scope.context.get("seccompProfile");
        if !profile.is_set()? {
            let demand =
                "set securityContext.seccompProfile.type to RuntimeDefault or Localhost, or inherit that from the Pod";
            report.add(scope, profile.get("type"), demand);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn containers_set_a_profile_or_inherit_one() {
        let profile = |kind: Option<&str>| json!({"seccompProfile": kind.map(|kind| json!({"type": kind}))});
        let paths = |pod, container| {
            CHECK.at_restricted(19, &with(context(profile(container)), json!({"securityContext": profile(pod)})))
        };
        let in_container = ["/spec/containers/0/securityContext/seccompProfile/type"];
        assert!(paths(Some("RuntimeDefault"), None).is_empty() && paths(None, Some("Localhost")).is_empty());
        assert_eq!(paths(None, None), in_container);
        assert_eq!(paths(Some("RuntimeDefault"), Some("Unconfined")), in_container);
        assert_eq!(paths(Some("Unconfined"), None), ["/spec/securityContext/seccompProfile/type"]);
    }

    #[test]
    fn it_starts_at_v1_19_and_excuses_windows_from_v1_25() {
        let pod = spec(json!({"os": {"name": "windows"}}));
        assert_eq!([18, 19, 24, 25].map(|minor| CHECK.at_restricted(minor, &pod).len()), [0, 1, 1, 0]);
    }
}
