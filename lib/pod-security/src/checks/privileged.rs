use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::baseline("privileged", "No container is privileged", run);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for (_, scope) in pod.containers() {
        let privileged = scope.context.get("privileged");
        if privileged.bool()? == Some(true) {
            report.add(scope, privileged, "not set securityContext.privileged to true");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn init_and_ephemeral_containers_count() {
        let pod = |privileged| {
            let list = json!([{"name": "a", "securityContext": {"privileged": privileged}}]);
            spec(json!({"initContainers": list, "containers": list, "ephemeralContainers": list}))
        };
        assert!(CHECK.at_baseline(0, &pod(false)).is_empty());
        let lists = ["initContainers", "containers", "ephemeralContainers"];
        assert_eq!(
            CHECK.at_baseline(0, &pod(true)),
            lists.map(|list| format!("/spec/{list}/0/securityContext/privileged"))
        );
        assert!(CHECK.violations("baseline", 0, &pod(true))[2].message.starts_with(r#"ephemeral container "a" must"#));
    }
}
