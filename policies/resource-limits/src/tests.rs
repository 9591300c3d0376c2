use super::*;

fn pod(resources: Value) -> Value {
    json!({"spec": {"containers": [{"name": "app", "resources": resources}]}})
}

fn cpu(request: impl Into<Value>, limit: impl Into<Value>) -> Value {
    pod(json!({"requests": {"cpu": request.into()}, "limits": {"cpu": limit.into()}}))
}

/// The Pod after the policy, which must then have nothing left to change.
fn mutated(settings: &Value, pod: Value) -> Value {
    let policy = POLICY.with_settings(settings.clone()).unwrap();
    let once = policy.mutate(pod).unwrap();
    assert_eq!(policy.mutate(once.clone()).unwrap(), once);
    once
}

/// Each violation's rule and path, without the part that leads to the first container's resources.
fn broken(settings: &Value, pod: Value) -> Vec<String> {
    let violations = POLICY.with_settings(settings.clone()).unwrap().validate(pod).unwrap();
    violations
        .iter()
        .map(|it| format!("{} {}", it.rule, it.path.replace("/spec/containers/0/resources/", "")))
        .collect()
}

#[test]
fn defaults_never_put_a_limit_below_its_request() {
    let settings = json!({"default": {"cpu": 0.5}, "defaultRequest": {"cpu": "100m"}});
    assert_eq!(mutated(&settings, pod(json!({}))), cpu("100m", "500m"));
    assert_eq!(mutated(&settings, cpu(2, ())), cpu(2, "2"));
    assert_eq!(mutated(&settings, cpu((), "0.05")), cpu("50m", "0.05"));
    assert_eq!(mutated(&settings, cpu(0, 0)), cpu(0, 0));
}

#[test]
fn bounds_stand_in_for_defaults_unless_the_resource_is_required() {
    assert_eq!(mutated(&json!({"max": {"cpu": 2}, "min": {"cpu": 1}}), cpu((), ())), cpu("2", "2"));
    assert_eq!(mutated(&json!({"min": {"cpu": 1}}), cpu((), ())), cpu("1", ()));
    assert_eq!(mutated(&json!({"max": {"cpu": 2}, "require": ["limits.cpu"]}), cpu((), ())), cpu((), ()));
}

#[test]
fn init_containers_count_and_ephemeral_ones_do_not() {
    let pod = json!({"spec": {"containers": [], "initContainers": [{}], "ephemeralContainers": [{}]}});
    let spec = &mutated(&json!({"defaultRequest": {"cpu": 1}}), pod.clone())["spec"];
    assert_eq!(spec["initContainers"], json!([{"resources": {"requests": {"cpu": "1"}}}]));
    assert_eq!(spec["ephemeralContainers"], json!([{}]));
    assert_eq!(broken(&json!({"min": {"cpu": 1}}), pod), ["min /spec/initContainers/0/resources/requests/cpu"]);
}

#[test]
fn the_pods_own_resources_stand_in_for_its_containers() {
    let mut pod = pod(json!({}));
    pod["spec"]["resources"] = json!({"limits": {"cpu": 2}});
    assert_eq!(mutated(&json!({"default": {"cpu": 4}}), pod.clone()), pod);
    assert!(broken(&json!({"max": {"cpu": 2}, "require": ["requests.cpu", "limits.cpu"]}), pod.clone()).is_empty());
    assert_eq!(broken(&json!({"max": {"cpu": 1}}), pod), ["max /spec/resources/limits/cpu"]);
}

#[test]
fn bounds_compare_exactly_whatever_the_spelling() {
    let settings = json!({"min": {"cpu": 0.5}, "max": {"cpu": "1e3"}});
    assert!(broken(&settings, cpu("500m", 1000)).is_empty());
    assert!(broken(&settings, cpu((), "1k")).is_empty());
    assert_eq!(broken(&settings, cpu(0.499, "1000001m")), ["min requests/cpu", "max limits/cpu"]);
    assert_eq!(broken(&settings, cpu((), ())), ["min requests/cpu", "max limits/cpu"]);

    let policy = POLICY.with_settings(json!({"max": {"memory": "1.5Gi"}})).unwrap();
    let violations = |bytes: i64| policy.validate(pod(json!({"limits": {"memory": bytes}}))).unwrap();
    assert!(violations(1_610_612_736).is_empty());
    let expected = r#"container "app" must have a memory limit of at most 1536Mi, and has 1610612737"#;
    assert_eq!(violations(1_610_612_737)[0].message, expected);
}

#[test]
fn a_ratio_needs_both_amounts() {
    let settings = json!({"maxLimitRequestRatio": {"cpu": 1.5}});
    assert!(broken(&settings, cpu("300m", "450m")).is_empty());
    assert_eq!(broken(&settings, cpu("300m", "451m")), ["maxLimitRequestRatio limits/cpu"]);
    assert_eq!(broken(&settings, cpu(1, ())), ["maxLimitRequestRatio limits/cpu"]);
    assert_eq!(broken(&settings, cpu(0, 1)), ["maxLimitRequestRatio requests/cpu"]);
}

#[test]
fn require_takes_a_list_a_map_or_a_boolean() {
    let missing = |require: Value| broken(&json!({"require": require}), pod(json!({})));
    let expected = ["require requests/cpu", "require limits/example.com~1gpu"];
    assert_eq!(missing(json!(["requests.cpu", "limits.example.com/gpu"])), expected);
    assert_eq!(missing(json!({"requests": ["cpu"], "limits": ["example.com/gpu"]})), expected);
    assert_eq!((missing(json!(true)).len(), missing(json!(false)).len()), (4, 0));
}

#[test]
fn a_malformed_quantity_is_an_error() {
    let error = POLICY.with_settings(json!({"max": {"cpu": 1}})).unwrap().validate(cpu(1, "1K")).unwrap_err();
    assert!(error.to_string().starts_with("cannot read spec.containers[0].resources.limits.cpu"), "{error}");
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    for (settings, expected) in [
        (json!({"min": {"cpu": 2}, "max": {"cpu": 1}}), "min.cpu (2) is above max.cpu (1)"),
        (
            json!({"defaultRequest": {"cpu": 2}, "default": {"cpu": 1}}),
            "defaultRequest.cpu (2) is above default.cpu (1)",
        ),
        (json!({"default": {"cpu": -1}}), "default.cpu is negative"),
        (json!({"maxLimitRequestRatio": {"cpu": 0.5}}), "maxLimitRequestRatio.cpu is below 1"),
        (json!({"max": {"mem": 1}}), r#""mem" is not a resource"#),
        (json!({"require": ["cpu"]}), "require: write requests.cpu or limits.cpu"),
    ] {
        let error = POLICY.with_settings(settings).err().unwrap();
        assert!(error.to_string().starts_with(expected), "{error}");
    }
}
