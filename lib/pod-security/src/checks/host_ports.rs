use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::baseline("hostPorts", "No container takes a port on the node", run);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for (container, scope) in pod.containers() {
        for port in container.get("ports").items()? {
            let host_port = port.get("hostPort");
            if let Some(number) = host_port.int()?.filter(|number| *number != 0) {
                report.add(scope, host_port, &format!("not use hostPort {number}"));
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
    fn a_container_gets_one_violation_for_all_its_ports() {
        let ports = json!([{"containerPort": 1}, {"hostPort": 0}, {"hostPort": 80}, {"hostPort": 443}]);
        let pod = spec(json!({"containers": [{"name": "a", "ports": ports}, {"name": "b", "ports": ports}]}));
        assert_eq!(
            CHECK.at_baseline(0, &pod),
            ["/spec/containers/0/ports/2/hostPort", "/spec/containers/1/ports/2/hostPort"]
        );
        let message = &CHECK.violations("baseline", 0, &pod)[1].message;
        assert_eq!(message, r#"container "b" must not use hostPort 80, and must not use hostPort 443"#);
    }
}
