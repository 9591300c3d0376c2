//! `podSecurity.exclude` excuses what it does in Kyverno.

use serde_json::{Value, json};
use stile_tests::Workspace;
use stile_tests::objects::{documents, merged};

use super::agreed_failures;

const RESTRICTED: [&str; 4] =
    ["Privilege Escalation", "Running as Non-root", "Running as Non-root user", "Volume Types"];

/// A control, a field of a container's `securityContext`, a value that breaks it, and a pattern for that.
const OF_CONTAINERS: [(&str, &str, &str, &str); 15] = [
    ("Privileged Containers", "privileged", "true", "true"),
    ("Privilege Escalation", "allowPrivilegeEscalation", "true", "true"),
    ("Privilege Escalation", "allowPrivilegeEscalation", "null", "nil"),
    ("Capabilities", "capabilities.add", r#"["SYS_TIME", "NET_BIND_SERVICE"]"#, "SYS_*"),
    ("Capabilities", "capabilities.add", r#"["SYS_TIME", "CHOWN"]"#, "CHOWN"),
    ("Capabilities", "capabilities.drop", r#"["KILL"]"#, "KILL"),
    ("Capabilities", "capabilities.drop", "[]", "other"),
    ("/proc Mount Type", "procMount", r#""Unmasked""#, "Unmasked"),
    ("HostProcess", "windowsOptions.hostProcess", "true", "true"),
    ("SELinux", "seLinuxOptions.type", r#""spc_t""#, "spc_?"),
    ("AppArmor", "appArmorProfile.type", r#""Unconfined""#, "Unconfined"),
    ("Seccomp", "seccompProfile.type", r#""Unconfined""#, "Unconfined"),
    ("Seccomp", "seccompProfile", "null", "other"),
    ("Running as Non-root", "runAsNonRoot", "false", "false"),
    ("Running as Non-root user", "runAsUser", "0", "0"),
];

/// A control, its `restrictedField`, a pattern for the value, and the part of a Pod that breaks it.
fn of_pods() -> Vec<(&'static str, &'static str, &'static str, Value)> {
    let spec = |spec: Value| json!({"spec": spec});
    let context = |context: Value| spec(json!({"securityContext": context}));
    let volume = |kind: &str| spec(json!({"volumes": [{"name": "v", kind: {"path": "/var/log"}}]}));
    let annotation = json!({"container.apparmor.security.beta.kubernetes.io/c0": "unconfined"});
    vec![
        ("Host Namespaces", "spec.hostNetwork", "true", spec(json!({"hostNetwork": true}))),
        ("Host Namespaces", "spec.hostPID", "false", spec(json!({"hostPID": true}))),
        ("HostPath Volumes", "spec.volumes[*].hostPath", "/var/*", volume("hostPath")),
        ("Volume Types", "spec.volumes[*].nfs", "other", volume("nfs")),
        ("Sysctls", "spec.securityContext.sysctls[*].name", "net.*", context(json!({"sysctls": [{"name": "net.a"}]}))),
        ("SELinux", "spec.securityContext.seLinuxOptions.role", "r", context(json!({"seLinuxOptions": {"role": "r"}}))),
        ("Running as Non-root", "spec.securityContext.runAsNonRoot", "false", context(json!({"runAsNonRoot": false}))),
        (
            "Seccomp",
            "spec.securityContext.seccompProfile.type",
            "Unconfined",
            context(json!({"seccompProfile": {"type": "Unconfined"}})),
        ),
        (
            "AppArmor",
            "metadata.annotations[container.apparmor.security.beta.kubernetes.io/c*]",
            "unconfined",
            json!({"metadata": {"annotations": annotation}}),
        ),
    ]
}

fn container(at: usize, image: &str, fault: Option<(&str, &str)>) -> Value {
    let mut context = json!({
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": true,
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    if let Some((field, value)) = fault {
        *field.split('.').fold(&mut context, |place, key| &mut place[key]) = serde_json::from_str(value).unwrap();
        context.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    }
    json!({"name": format!("c{at}"), "image": image, "securityContext": context})
}

fn pods() -> Vec<Value> {
    let of = |containers: Value| json!({"spec": {"containers": containers}});
    let mut pods = Vec::new();
    for (_, field, value, _) in OF_CONTAINERS {
        let bad = |at, image| container(at, image, Some((field, value)));
        pods.extend([of(json!([bad(0, "tool:1")])), of(json!([bad(0, "tool:1"), bad(1, "web:1")]))]);
        pods.push(json!({"spec": {"containers": [container(0, "web:1", None)], "initContainers": [bad(1, "tool:1")]}}));
    }
    for (.., part) in of_pods() {
        pods.push(merged(of(json!([container(0, "tool:1", None)])), part.clone()));
        for inherited in ["runAsNonRoot", "seccompProfile"].into_iter().filter(|key| part.to_string().contains(key)) {
            pods.push(merged(of(json!([container(0, "tool:1", Some((inherited, "null")))])), part.clone()));
        }
    }
    for port in [80, 443] {
        let ports = json!({"ports": [{"containerPort": port, "hostPort": port}]});
        pods.push(of(json!([merged(container(0, "tool:1", None), ports)])));
    }
    let head =
        |at| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{at}"), "namespace": "a"}});
    pods.into_iter().enumerate().map(|(at, pod)| merged(head(at), pod)).collect()
}

fn exclusions() -> Vec<Value> {
    let by_value = |control: &str, field: &str, value: &str| json!({"controlName": control, "restrictedField": field, "values": [value]});
    let for_tools = |exclusion| merged(exclusion, json!({"images": ["tool:*"]}));
    let mut all = vec![for_tools(by_value("Host Ports", "spec.containers[*].ports[*].hostPort", "80"))];
    for (control, field, _, value) in OF_CONTAINERS {
        let field = format!("spec.containers[*].securityContext.{field}");
        all.extend([json!({"controlName": control}), by_value(control, &field, value)].map(for_tools));
    }
    for (control, field, value, _) in of_pods() {
        all.extend([json!({"controlName": control}), by_value(control, field, value)]);
    }
    all.sort_by_key(Value::to_string);
    all.dedup();
    all
}

#[test]
fn exclusions_excuse_the_same_pods() {
    let (exclusions, pods) = (exclusions(), pods());
    let mut lists: Vec<Value> = exclusions.iter().map(|one| json!({"level": "restricted", "exclude": [one]})).collect();
    for level in ["baseline", "restricted"] {
        for field in [None, Some("restrictedField")] {
            let chosen = exclusions.iter().filter(|one| field.is_some() == one.get("restrictedField").is_some());
            // Kyverno refuses to exclude a control that the level does not have.
            let chosen =
                chosen.filter(|one| level == "restricted" || !RESTRICTED.iter().any(|it| one["controlName"] == *it));
            lists.push(json!({"level": level, "exclude": chosen.collect::<Vec<_>>()}));
        }
    }
    let rules = lists.iter().enumerate().map(|(at, list)| {
        let matching = json!({"any": [{"resources": {"kinds": ["Pod"]}}]});
        json!({"name": format!("r{at}"), "match": matching, "validate": {"podSecurity": list}})
    });
    let policy = json!({
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "a", "annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}},
        "spec": {"rules": rules.collect::<Value>()},
    });
    let workspace = Workspace::new();
    workspace.write("policies.yaml", policy.to_string());
    workspace.write("objects.yaml", documents(&pods));
    let failures = agreed_failures(&workspace, &[]);
    let passes = lists.len() * pods.len() - failures.len();
    assert!(passes > 2 * lists.len() && failures.len() > passes, "{passes} pass, {} fail", failures.len());
}
