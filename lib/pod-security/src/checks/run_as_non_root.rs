use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::restricted("runAsNonRoot", "Containers must run as a user other than root", run);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    if pod.is_excused_by_user_namespace()? {
        return Ok(());
    }
    let inherited = pod.own_scope().context.get("runAsNonRoot").bool()?;
    for scope in pod.scopes() {
        let non_root = scope.context.get("runAsNonRoot");
        match non_root.bool()? {
            Some(false) => _ = report.add(scope, non_root, "set securityContext.runAsNonRoot to true"),
            None if scope.container.is_some() && inherited != Some(true) => {
                let demand = "set securityContext.runAsNonRoot to true, or inherit that from the Pod";
                report.add(scope, non_root, demand).is_inherited = inherited.is_some();
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn containers_set_it_or_inherit_it() {
        let paths = |pod: Option<bool>, container: Option<bool>| {
            let own = json!({"securityContext": {"runAsNonRoot": pod}});
            CHECK.at_restricted(0, &with(context(json!({"runAsNonRoot": container})), own))
        };
        assert!(paths(Some(true), None).is_empty() && paths(None, Some(true)).is_empty());
        assert_eq!(paths(None, None), ["/spec/containers/0/securityContext/runAsNonRoot"]);
        assert_eq!(paths(Some(true), Some(false)), ["/spec/containers/0/securityContext/runAsNonRoot"]);
        assert_eq!(paths(Some(false), Some(true)), ["/spec/securityContext/runAsNonRoot"]);
    }

    #[test]
    fn a_user_namespace_is_excused_from_v1_35() {
        let pod = spec(json!({"hostUsers": false}));
        assert_eq!((CHECK.at_restricted(34, &pod).len(), CHECK.at_restricted(35, &pod).len()), (1, 0));
    }
}
