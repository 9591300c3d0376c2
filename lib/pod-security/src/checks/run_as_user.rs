use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::restricted("runAsUser", "Nothing asks to run as user 0", run).since(23);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    if pod.is_excused_by_user_namespace()? {
        return Ok(());
    }
    for scope in pod.scopes() {
        let user = scope.context.get("runAsUser");
        if user.int()? == Some(0) {
            report.add(scope, user, "set securityContext.runAsUser to a user other than 0");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn user_0_is_refused_from_v1_23() {
        assert!(CHECK.at_restricted(23, &context(json!({"runAsUser": 1000}))).is_empty());
        let pod = with(context(json!({"runAsUser": 0})), json!({"securityContext": {"runAsUser": 0}}));
        assert!(CHECK.at_restricted(22, &pod).is_empty());
        let expected = ["/spec/securityContext/runAsUser", "/spec/containers/0/securityContext/runAsUser"];
        assert_eq!(CHECK.at_restricted(23, &pod), expected);
    }

    #[test]
    fn a_user_namespace_is_excused_from_v1_35() {
        let pod = with(context(json!({"runAsUser": 0})), json!({"hostUsers": false}));
        assert_eq!((CHECK.at_restricted(34, &pod).len(), CHECK.at_restricted(35, &pod).len()), (1, 0));
    }
}
