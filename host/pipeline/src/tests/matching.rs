use super::*;

fn matches(matching: Value, request: &Request) -> bool {
    !decide(vec![refuse_all("p", json!({"match": matching}))], request).violations.is_empty()
}

fn subresource(resource: &str, name: &str, operation: &str, kind: &str) -> Request {
    let (group, resource) = resource.split_once('/').unwrap_or(("", resource));
    let request = json!({"operation": operation, "kind": {"kind": kind}, "resource": {"group": group, "resource": resource},
        "subResource": name, "namespace": "team", "object": {"kind": kind}});
    Request::read(Doc::from(request).root()).unwrap()
}

#[test]
fn namespaces_are_matched_by_glob_and_by_label() {
    let request = create(&pod("a"));
    assert!(matches(json!({"namespaces": ["t*"]}), &request));
    assert!(!matches(json!({"namespaces": ["t*"], "excludeNamespaces": ["team"]}), &request));
    assert!(matches(
        json!({"namespaceSelector": {"matchLabels": {"tier": "prod", "kubernetes.io/metadata.name": "team"}}}),
        &request
    ));
    assert!(!matches(
        json!({"namespaceSelector": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}}),
        &request
    ));
}

#[test]
fn a_namespace_that_cannot_be_found_is_an_error() {
    let policy = refuse_all("p", json!({"match": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}}));
    let decision = decide(vec![policy], &submit(None, &pod("a"), Some("unknown")));
    assert_eq!((decision.errors[0].kind, decision.allowed()), (FailureKind::Context, false));
}

#[test]
fn a_namespace_counts_as_being_in_itself_and_other_cluster_objects_in_none() {
    let object = |kind| submit(None, &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "team"}}), None);
    let matching = json!({"kinds": ["*"], "namespaces": ["team"]});
    assert!(matches(matching.clone(), &object("Namespace")));
    assert!(!matches(matching, &object("Node")));
}

#[test]
fn dropping_a_label_does_not_escape_an_object_selector() {
    let labelled = with(&pod("a"), "/metadata/labels/guard", json!("on"));
    let matching = json!({"objectSelector": {"matchLabels": {"guard": "on"}}});
    assert!(matches(matching.clone(), &update(&labelled, &pod("b"))));
    assert!(!matches(matching, &create(&pod("b"))));
}

#[test]
fn subresources_are_seen_only_when_asked_for_or_when_they_change_a_pod() {
    assert!(matches(json!({}), &subresource("pods", "ephemeralcontainers", "UPDATE", "Pod")));
    assert!(matches(json!({}), &subresource("pods", "resize", "UPDATE", "Pod")));
    assert!(!matches(json!({"kinds": ["*"]}), &subresource("pods", "status", "UPDATE", "Pod")));

    let scale = subresource("apps/deployments", "scale", "UPDATE", "Scale");
    assert!(!matches(json!({"kinds": ["Deployment", "*"]}), &scale));
    assert!(matches(json!({"kinds": ["apps/Deployment"], "subresources": ["scale"]}), &scale));
    assert!(!matches(json!({"kinds": ["StatefulSet"], "subresources": ["scale"]}), &scale));

    let exec = subresource("pods", "exec", "CONNECT", "PodExecOptions");
    assert!(matches(json!({"kinds": ["PodExecOptions"], "operations": ["CONNECT"]}), &exec));
}

#[test]
fn the_first_matching_override_sets_the_mode() {
    let overrides = json!([
        {"namespaces": ["other"], "mode": "enforce"},
        {"namespaceSelector": {"matchLabels": {"tier": "prod"}}, "mode": "audit"},
        {"namespaces": ["team"], "mode": "warn"},
    ]);
    assert_eq!(
        effects(&decide(vec![refuse_all("p", json!({"modeOverrides": overrides}))], &create(&pod("a")))),
        ["audited"]
    );
}

#[test]
fn an_error_blocks_only_an_enforcing_policy_that_fails_closed() {
    for (spec, effect) in [
        (json!({}), "denied"),
        (json!({"onError": "allow"}), "warned"),
        (json!({"mode": "warn"}), "warned"),
        (json!({"mode": "audit"}), "audited"),
    ] {
        for hook in ["mutate", "validate"] {
            assert_eq!(effects(&decide(vec![failing("p", hook, spec.clone())], &create(&pod("a")))), [effect]);
        }
    }
}

#[test]
fn a_bypassed_namespace_is_skipped_aloud() {
    let decision = decide(vec![refuse_all("p", json!({}))], &submit(None, &pod("a"), Some("kube-system")));
    assert!(decision.allowed() && decision.skipped.unwrap().contains("kube-system"));
}

#[test]
fn an_override_that_cannot_be_decided_counts_as_enforcing() {
    let overrides = json!([{"namespaceSelector": {"matchLabels": {"tier": "prod"}}, "mode": "enforce"}]);
    let policy = refuse_all("p", json!({"mode": "warn", "modeOverrides": overrides}));
    assert_eq!(effects(&decide(vec![policy], &submit(None, &pod("a"), Some("unknown")))), ["denied"]);
}

#[test]
fn a_sloppy_request_does_not_slip_past_the_policies() {
    let workload = with(&deployment("bad"), "/metadata/namespace", json!("team"));
    let request =
        json!({"operation": "CREATE", "kind": {"kind": "Deployment"}, "object": workload, "oldObject": workload});
    let policy = no_bad_images(json!({"match": {"namespaces": ["team"]}}));
    assert_eq!(effects(&decide(vec![policy], &Request::read(Doc::from(request).root()).unwrap())), ["denied"]);
}

#[test]
fn a_mutator_matches_by_the_labels_that_earlier_ones_leave() {
    let labeller = |name: &'static str, selector: Value| {
        let spec = json!({"match": {"objectSelector": selector}});
        mutator(name, spec, move |_| vec![Edit::set(format!("/metadata/labels/{name}"), json!("on"))])
    };
    let by = |key: &str, operator: &str| json!({"matchExpressions": [{"key": key, "operator": operator}]});
    let policies = vec![
        labeller("a", by("b", "Exists")),
        labeller("b", json!({})),
        labeller("c", by("b", "DoesNotExist")),
        labeller("d", json!({"matchLabels": {"b": "on"}})),
        labeller("e", by("d", "Exists")),
    ];
    let decision = decide(policies, &create(&pod("a")));
    assert_eq!(Vec::from_iter(decision.mutations.iter().map(|mutation| &*mutation.policy)), ["b", "d", "e"]);
}

#[test]
fn a_namespace_is_selected_by_its_old_labels_and_by_its_new_ones() {
    let namespace = |tier: &str| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "labels": {"tier": tier}}});
    let request = submit(Some(&namespace("test")), &namespace("dev"), None);
    let matched = ["test", "dev", "prod"].map(|tier| {
        matches(json!({"kinds": ["Namespace"], "namespaceSelector": {"matchLabels": {"tier": tier}}}), &request)
    });
    assert_eq!(matched, [true, true, false]);
}
