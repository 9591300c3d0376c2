use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::restricted(
    "capabilities_restricted",
    "Containers drop all capabilities, and add at most NET_BIND_SERVICE",
    run,
)
.since(22)
.replacing(&super::capabilities_baseline::CHECK);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    if pod.is_excused_as_windows()? {
        return Ok(());
    }
    for (_, scope) in pod.containers() {
        let dropped = scope.context.get("capabilities").get("drop");
        if !dropped.strings()?.contains(&"ALL") {
            report.add(scope, dropped, "list ALL in securityContext.capabilities.drop");
        }
        super::capabilities_baseline::limit_added(scope, &["NET_BIND_SERVICE"], report)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn all_are_dropped_and_one_may_come_back_from_v1_22() {
        let pod = |drop, add| context(json!({"capabilities": {"drop": [drop], "add": [add]}}));
        let at = |key| [format!("/spec/containers/0/securityContext/capabilities/{key}")];
        assert!(CHECK.at_restricted(22, &pod("ALL", "NET_BIND_SERVICE")).is_empty());
        assert_eq!(CHECK.at_restricted(22, &pod("ALL", "CHOWN")), at("add"));
        assert_eq!(CHECK.at_restricted(22, &pod("all", "CHOWN")), at("drop"));
        assert!(CHECK.at_restricted(21, &pod("all", "CHOWN")).is_empty());
    }

    #[test]
    fn windows_is_excused_from_v1_25() {
        let pod = spec(json!({"os": {"name": "windows"}}));
        assert_eq!((CHECK.at_restricted(24, &pod).len(), CHECK.at_restricted(25, &pod).len()), (1, 0));
    }
}
