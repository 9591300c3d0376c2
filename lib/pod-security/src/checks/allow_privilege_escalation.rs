use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::restricted("allowPrivilegeEscalation", "Containers forbid privilege escalation", run).since(8);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    if pod.is_excused_as_windows()? {
        return Ok(());
    }
    for (_, scope) in pod.containers() {
        let allowed = scope.context.get("allowPrivilegeEscalation");
        if allowed.bool()? != Some(false) {
            report.add(scope, allowed, "set securityContext.allowPrivilegeEscalation to false");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn it_must_be_false_from_v1_8() {
        assert!(CHECK.at_restricted(8, &context(json!({"allowPrivilegeEscalation": false}))).is_empty());
        for pod in [spec(json!({})), context(json!({"allowPrivilegeEscalation": true}))] {
            assert_eq!(CHECK.at_restricted(8, &pod), ["/spec/containers/0/securityContext/allowPrivilegeEscalation"]);
            assert!(CHECK.at_restricted(7, &pod).is_empty() && CHECK.at_baseline(8, &pod).is_empty());
        }
    }

    #[test]
    fn windows_is_excused_from_v1_25() {
        let pod = spec(json!({"os": {"name": "windows"}}));
        assert_eq!((CHECK.at_restricted(24, &pod).len(), CHECK.at_restricted(25, &pod).len()), (1, 0));
    }
}
