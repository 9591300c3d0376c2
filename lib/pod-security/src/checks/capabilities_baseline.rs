use stile_policy::prelude::*;

use super::{Check, Report, Scope, Subject};

pub const CHECK: Check =
    Check::baseline("capabilities_baseline", "Containers add no capability beyond the default set", run);

const DEFAULT_SET: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    pod.containers().try_for_each(|(_, scope)| limit_added(scope, &DEFAULT_SET, report))
}

pub fn limit_added<'r>(scope: &Scope<'r>, allowed: &[&str], report: &mut Report<'r>) -> Result {
    let added = scope.context.get("capabilities").get("add");
    let mut forbidden = added.strings()?;
    forbidden.retain(|capability| !allowed.contains(capability));
    if !forbidden.is_empty() {
        let demand = format!("remove {} from securityContext.capabilities.add", forbidden.join(", "));
        report.add(scope, added, &demand).items = forbidden;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn only_the_default_set_may_be_added() {
        assert!(CHECK.at_baseline(0, &context(json!({"capabilities": {"add": DEFAULT_SET}}))).is_empty());
        let pod = context(json!({"capabilities": {"add": ["NET_RAW", "CHOWN", "CAP_CHOWN"]}}));
        assert_eq!(CHECK.at_baseline(0, &pod), ["/spec/containers/0/securityContext/capabilities/add"]);
        assert!(CHECK.violations("baseline", 0, &pod)[0].message.contains("remove NET_RAW, CAP_CHOWN from"));
    }

    #[test]
    fn restricted_replaces_it_from_v1_22() {
        let pod = context(json!({"capabilities": {"add": ["NET_RAW"]}}));
        assert_eq!(CHECK.at_restricted(21, &pod).len(), 1);
        assert!(CHECK.at_restricted(22, &pod).is_empty());
    }
}
