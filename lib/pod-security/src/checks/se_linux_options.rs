use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::baseline("seLinuxOptions", "SELinux options keep to container types, with no user or role", run);

/// Each type, and the minor version that first allows it.
const TYPES: [(&str, u32); 4] =
    [("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for scope in pod.scopes() {
        let options = scope.context.get("seLinuxOptions");
        for key in ["type", "user", "role"] {
            let option = options.get(key);
            let value = option.str()?.unwrap_or_default();
            let is_container_type = || TYPES.iter().any(|(known, minor)| *known == value && pod.since(*minor));
            if !(value.is_empty() || key == "type" && is_container_type()) {
                report.add(scope, option, &format!("not set securityContext.seLinuxOptions.{key} to \"{value}\""));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_engine_type_is_allowed_from_v1_31() {
        let paths = |minor, kind| CHECK.at_baseline(minor, &context(json!({"seLinuxOptions": {"type": kind}})));
        assert!(paths(0, "container_t").is_empty() && paths(31, "container_engine_t").is_empty());
        assert_eq!(paths(30, "container_engine_t"), ["/spec/containers/0/securityContext/seLinuxOptions/type"]);
        assert_eq!(paths(31, "spc_t").len(), 1);
    }

    #[test]
    fn a_level_is_allowed_and_a_user_or_role_is_not() {
        let options = json!({"level": "s0", "user": "container_t", "role": "r"});
        let pod = spec(json!({"securityContext": {"seLinuxOptions": options}}));
        assert_eq!(
            CHECK.at_baseline(0, &pod),
            ["user", "role"].map(|key| format!("/spec/securityContext/seLinuxOptions/{key}"))
        );
    }
}
