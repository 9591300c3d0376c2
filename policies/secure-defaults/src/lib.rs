//! Fills in security settings that a Pod leaves unset, wherever that cannot make it invalid.

use stile_policy::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// Also gives the Pod the `RuntimeDefault` seccomp profile.
    seccomp: bool,
    /// Also sets `runAsNonRoot`, except on containers that ask for root.
    run_as_non_root: bool,
    /// Also drops all capabilities from containers that drop none.
    drop_capabilities: bool,
}

fn mutate(settings: &Settings, review: &Review) -> Result {
    let pod = review.pod()?;
    let pod_context = pod.spec().get("securityContext");
    let contexts: Vec<Field> = pod.containers()?.iter().map(|container| container.get("securityContext")).collect();
    if settings.run_as_non_root {
        forbid_root(review, &pod_context, &contexts)?;
    }
    // The API server refuses the other fields on a Windows Pod.
    if pod.is_windows()? {
        return Ok(());
    }
    if settings.seccomp {
        default_seccomp(review, &pod, &pod_context.get("seccompProfile"))?;
    }
    contexts.iter().try_for_each(|context| limit_privileges(settings, review, context))
}

fn limit_privileges(settings: &Settings, review: &Review, context: &Field) -> Result {
    let capabilities = context.get("capabilities");
    let added = capabilities.get("add").strings()?;
    if context.get("privileged").bool()? == Some(true) || added.contains(&"ALL") {
        return Ok(());
    }
    // Whoever holds this capability can always escalate.
    if !added.iter().any(|capability| matches!(*capability, "SYS_ADMIN" | "CAP_SYS_ADMIN")) {
        review.set_default(&context.get("allowPrivilegeEscalation"), false)?;
    }
    if settings.drop_capabilities && capabilities.get("drop").strings()?.is_empty() {
        review.set(&capabilities.get("drop"), ["ALL"])?;
    }
    Ok(())
}

fn default_seccomp(review: &Review, pod: &Pod, profile: &Field) -> Result {
    // The API server refuses a profile that disagrees with this older annotation.
    let annotation = || pod.metadata().get("annotations").get("seccomp.security.alpha.kubernetes.io/pod");
    if profile.is_set()? || annotation().is_set()? {
        return Ok(());
    }
    review.set(&profile.get("type"), "RuntimeDefault")
}

/// On the Pod if it can be, so that containers added later inherit it.
fn forbid_root<'r>(review: &Review, pod_context: &Field<'r>, contexts: &[Field<'r>]) -> Result {
    let on_pod = pod_context.get("runAsNonRoot");
    if on_pod.is_set()? {
        return Ok(());
    }
    let pod_is_root = asks_for_root(pod_context)?.unwrap_or(false);
    let mut non_root = Vec::new();
    for context in contexts {
        if !asks_for_root(context)?.unwrap_or(pod_is_root) {
            non_root.push(context);
        }
    }
    if !pod_is_root && non_root.len() == contexts.len() {
        return review.set(&on_pod, true);
    }
    non_root.iter().try_for_each(|context| review.set_default(&context.get("runAsNonRoot"), true))
}

/// None if `context` names no user.
fn asks_for_root(context: &Field) -> Result<Option<bool>> {
    let on_linux = context.get("runAsUser").int()?.map(|user| user == 0);
    let windows_user = context.get("windowsOptions").get("runAsUserName").str()?;
    Ok(on_linux.max(windows_user.map(|user| user.eq_ignore_ascii_case("ContainerAdministrator"))))
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    mutate: mutate,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The spec after the policy, which must then have nothing left to change.
    fn mutated(settings: Value, pod: Value) -> Value {
        let policy = POLICY.with_settings(settings).unwrap();
        let once = policy.mutate(pod).unwrap();
        assert_eq!(policy.mutate(once.clone()).unwrap(), once);
        once["spec"].clone()
    }

    fn all() -> Value {
        json!({"seccomp": true, "runAsNonRoot": true, "dropCapabilities": true})
    }

    fn pod_with(context: &Value) -> Value {
        json!({"spec": {"containers": [{"securityContext": context}]}})
    }

    #[test]
    fn without_settings_it_only_forbids_escalation_in_every_container() {
        let spec = |it| json!({"initContainers": [it], "containers": [it], "ephemeralContainers": [it]});
        let expected = spec(json!({"securityContext": {"allowPrivilegeEscalation": false}}));
        assert_eq!(mutated(json!({}), json!({"spec": spec(json!({}))})), expected);
    }

    #[test]
    fn the_opt_ins_harden_a_plain_pod() {
        let expected = json!({
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}],
        });
        assert_eq!(mutated(all(), pod_with(&Value::Null)), expected);
    }

    #[test]
    fn what_is_set_stays() {
        let mut pod = pod_with(&json!({"allowPrivilegeEscalation": true, "capabilities": {"drop": ["NET_RAW"]}}));
        pod["spec"]["securityContext"] = json!({"runAsNonRoot": false, "seccompProfile": {"type": "Unconfined"}});
        assert_eq!(mutated(all(), pod.clone()), pod["spec"]);
    }

    #[test]
    fn containers_that_can_always_escalate_are_left_alone() {
        let adding = |capability| json!({"capabilities": {"add": [capability]}});
        for context in [json!({"privileged": true}), adding("SYS_ADMIN"), adding("CAP_SYS_ADMIN"), adding("ALL")] {
            assert_eq!(mutated(json!({}), pod_with(&context)), pod_with(&context)["spec"]);
        }
    }

    #[test]
    fn a_windows_pod_gets_no_linux_field() {
        let spec = mutated(all(), json!({"spec": {"os": {"name": "windows"}, "containers": [{}]}}));
        assert_eq!(spec["securityContext"], json!({"runAsNonRoot": true}));
        assert_eq!(spec["containers"], json!([{}]));
    }

    #[test]
    fn a_container_that_asks_for_root_is_not_stopped_from_starting() {
        let non_root = |on_pod: Value, first: Value| {
            let containers = json!([{"securityContext": first}, {"securityContext": {"runAsUser": 1000}}]);
            let spec = mutated(all(), json!({"spec": {"securityContext": on_pod, "containers": containers}}));
            [&spec, &spec["containers"][0], &spec["containers"][1]]
                .map(|it| it["securityContext"]["runAsNonRoot"] == true)
        };
        let administrator = json!({"windowsOptions": {"runAsUserName": "ContainerAdministrator"}});
        assert_eq!(non_root(json!({}), json!({"runAsUser": 0})), [false, false, true]);
        assert_eq!(non_root(json!({"runAsUser": 0}), json!({})), [false, false, true]);
        assert_eq!(non_root(json!({}), administrator), [false, false, true]);
    }

    #[test]
    fn the_seccomp_annotation_counts_as_a_profile() {
        let mut pod = pod_with(&json!({}));
        pod["metadata"]["annotations"]["seccomp.security.alpha.kubernetes.io/pod"] = "unconfined".into();
        assert_eq!(mutated(json!({"seccomp": true}), pod).get("securityContext"), None);
    }
}
