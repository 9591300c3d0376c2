use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::baseline("hostNamespaces", "The Pod does not share the node's network, PID or IPC namespace", run);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for key in ["hostNetwork", "hostPID", "hostIPC"] {
        let shared = pod.spec().get(key);
        if shared.bool()? == Some(true) {
            report.add(pod.own_scope(), shared, &format!("not set {key} to true"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn each_shared_namespace_is_a_violation() {
        let pod = |shared| spec(json!({"hostNetwork": shared, "hostPID": shared, "hostIPC": shared}));
        assert!(CHECK.at_baseline(0, &pod(false)).is_empty());
        assert_eq!(CHECK.at_baseline(0, &pod(true)), ["/spec/hostNetwork", "/spec/hostPID", "/spec/hostIPC"]);
    }
}
