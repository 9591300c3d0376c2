use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::baseline("hostProbesAndHostLifecycle", "Probes and lifecycle hooks name no host", run).since(34);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for (container, scope) in pod.containers() {
        let lifecycle = container.get("lifecycle");
        let probes = ["livenessProbe", "readinessProbe", "startupProbe"].map(|key| (key, container.get(key)));
        let hooks = ["postStart", "preStop"].map(|key| (key, lifecycle.get(key)));
        for (key, handler) in probes.iter().chain(&hooks) {
            if !handler.is_set()? {
                continue;
            }
            for action in ["httpGet", "tcpSocket"] {
                let host = handler.get(action).get("host");
                if host.str()?.is_some_and(|host| !host.is_empty()) {
                    report.add(scope, host, &format!("not set {key}.{action}.host"));
                }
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
    fn every_handler_counts_from_v1_34() {
        for handler in ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle/postStart", "lifecycle/preStop"] {
            for action in ["httpGet", "tcpSocket"] {
                let path = format!("{handler}/{action}/host");
                let pod = |host| {
                    let container = path.rsplit('/').fold(json!(host), |value, key| json!({key: value}));
                    spec(json!({"containers": [container]}))
                };
                assert_eq!(CHECK.at_baseline(34, &pod("example.com")), [format!("/spec/containers/0/{path}")]);
                assert!(CHECK.at_baseline(33, &pod("example.com")).is_empty());
                assert!(CHECK.at_baseline(34, &pod("")).is_empty());
            }
        }
    }
}
