use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::baseline("sysctls", "Only sysctls that cannot reach other Pods are set", run);

/// Each safe sysctl, and the minor version that first allows it.
const SAFE: [(&str, u32); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for sysctl in pod.own_scope().context.get("sysctls").items()? {
        let field = sysctl.get("name");
        let name = field.str()?.unwrap_or_default();
        if !SAFE.iter().any(|(safe, minor)| *safe == name && pod.since(*minor)) {
            report.add(pod.own_scope(), field, &format!("remove \"{name}\" from securityContext.sysctls"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_safe_set_grows_with_the_version() {
        let paths =
            |minor, name| CHECK.at_baseline(minor, &spec(json!({"securityContext": {"sysctls": [{"name": name}]}})));
        assert!(paths(0, "kernel.shm_rmid_forced").is_empty());
        assert_eq!(paths(99, "kernel.msgmax"), ["/spec/securityContext/sysctls/0/name"]);
        for (minor, name) in [
            (27, "net.ipv4.ip_local_reserved_ports"),
            (29, "net.ipv4.tcp_keepalive_time"),
            (32, "net.ipv4.tcp_rmem"),
            (37, "net.ipv4.tcp_notsent_lowat"),
        ] {
            assert_eq!((paths(minor - 1, name).len(), paths(minor, name).len()), (1, 0), "{name}");
        }
    }
}
