use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::baseline("windowsHostProcess", "No Windows container runs as a process of the node", run);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for scope in pod.scopes() {
        let host_process = scope.context.get("windowsOptions").get("hostProcess");
        if host_process.bool()? == Some(true) {
            report.add(scope, host_process, "not set securityContext.windowsOptions.hostProcess to true");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_pod_and_its_containers_count() {
        let pod = |on| {
            let options = json!({"windowsOptions": {"hostProcess": on}});
            with(context(options.clone()), json!({"securityContext": options}))
        };
        assert!(CHECK.at_baseline(0, &pod(false)).is_empty());
        let expected =
            ["/spec", "/spec/containers/0"].map(|at| format!("{at}/securityContext/windowsOptions/hostProcess"));
        assert_eq!(CHECK.at_baseline(0, &pod(true)), expected);
    }
}
