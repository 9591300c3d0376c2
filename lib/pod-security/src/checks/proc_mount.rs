use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::baseline("procMount", "/proc keeps its masks, unless the Pod has a user namespace", run);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    if pod.is_excused_by_user_namespace()? { Ok(()) } else { require_masks(pod, report) }
}

pub fn require_masks<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for (_, scope) in pod.containers() {
        let mount = scope.context.get("procMount");
        if mount.str()?.is_some_and(|mount| mount != "Default") {
            report.add(scope, mount, "leave securityContext.procMount unset, or set it to Default");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn only_a_user_namespace_may_unmask_and_from_v1_35() {
        assert!(CHECK.at_baseline(0, &context(json!({"procMount": "Default"}))).is_empty());
        let pod = context(json!({"procMount": "Unmasked"}));
        assert_eq!(CHECK.at_baseline(35, &pod), ["/spec/containers/0/securityContext/procMount"]);
        let pod = with(pod, json!({"hostUsers": false}));
        assert_eq!(CHECK.at_baseline(34, &pod).len(), 1);
        assert!(CHECK.at_baseline(35, &pod).is_empty());
    }
}
