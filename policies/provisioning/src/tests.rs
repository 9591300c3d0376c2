use stile_policy::testing::Request;

use super::*;

fn pod_set(name: &str, count: u32, image: &str, resources: Value) -> Value {
    json!({"name": name, "count": count, "template": {"spec": {"containers": [{"image": image, "resources": resources}]}}})
}

fn workload(metadata: Value, pod_sets: Value) -> Request {
    json!({"metadata": metadata, "spec": {"podSets": pod_sets}}).into()
}

fn job() -> Request {
    let workers = pod_set("workers", 4, "a", json!({"requests": {"cpu": 1}, "limits": {"cpu": 2, "gpu": 1}}));
    workload(json!({"name": "job"}), json!([pod_set("driver", 1, "a", Value::Null), workers]))
}

fn ask(mut settings: Value, request: Request) -> Value {
    settings["provisioningClassName"] = "atomic".into();
    POLICY.with_settings(settings).unwrap().check(request).unwrap()
}

fn request_in(answer: &Value) -> Value {
    answer["objects"].as_array().unwrap().last().unwrap().clone()
}

fn name_in(answer: &Value) -> String {
    request_in(answer)["metadata"]["name"].as_str().unwrap().into()
}

/// `request` again, once its objects exist and the autoscaler has made these conditions true.
fn reported(settings: &Value, request: Request, conditions: &[&str]) -> Request {
    let mut objects = ask(settings.clone(), request.clone())["objects"].take();
    let conditions: Value =
        conditions.iter().map(|name| json!({"type": name, "status": "True", "message": name})).collect();
    objects.as_array_mut().unwrap().last_mut().unwrap()["status"] =
        json!({"conditions": conditions, "provisioningClassDetails": {"Pool": "p7"}});
    request.with("objects", objects)
}

#[test]
fn it_wants_a_template_for_each_managed_pod_set_and_then_the_request() {
    let answer = ask(json!({"managedResources": ["gpu"]}), job());
    assert_eq!(answer["state"], "pending");
    let [template, request] = &answer["objects"].as_array().unwrap()[..] else { panic!("{answer}") };
    assert_eq!(template["template"]["spec"]["containers"][0]["resources"]["requests"], json!({"cpu": 1, "gpu": 1}));
    assert_eq!(request["spec"]["podSets"], json!([{"podTemplateRef": template["metadata"], "count": 4}]));
    assert_eq!(request["spec"]["provisioningClassName"], "atomic");
}

#[test]
fn a_workload_with_nothing_to_provision_is_ready() {
    let ready = json!({"state": "ready", "message": "", "objects": []});
    assert_eq!(ask(json!({"managedResources": ["tpu"]}), job()), ready);
    assert_eq!(ask(json!({}), workload(json!({}), json!([pod_set("none", 0, "a", Value::Null)]))), ready);
}

#[test]
fn annotations_add_to_the_parameters_and_win() {
    let annotations = json!({"provreq.kueue.x-k8s.io/b": "own", "other": "x"});
    let request =
        workload(json!({"name": "job", "annotations": annotations}), json!([pod_set("a", 1, "a", Value::Null)]));
    let answer = ask(json!({"parameters": {"a": "1", "b": "2"}}), request);
    assert_eq!(request_in(&answer)["spec"]["parameters"], json!({"a": "1", "b": "own"}));
}

#[test]
fn the_name_follows_the_check_the_attempt_and_the_content() {
    let first = name_in(&ask(json!({}), job()));
    assert!(first.starts_with("job-check-1-"), "{first}");
    assert!(name_in(&ask(json!({}), job().with("attempt", 2.into()))).starts_with("job-check-2-"));
    assert_ne!(name_in(&ask(json!({"parameters": {"a": "1"}}), job())), first);
    assert_ne!(name_in(&ask(json!({"managedResources": ["gpu"]}), job())), first);
}

#[test]
fn long_names_are_cut_and_stay_valid_and_distinct() {
    let names = ["x", "y"].map(|last| {
        let pod_sets = json!([pod_set(&"p".repeat(63), 1, "a", Value::Null)]);
        let request = workload(json!({"name": "a".repeat(104) + &".b".repeat(74) + last}), pod_sets);
        let answer = ask(json!({}), request.with("check", "c".repeat(253).into()).with("attempt", u32::MAX.into()));
        answer["objects"][0]["metadata"]["name"].as_str().unwrap().to_owned()
    });
    assert!(names.iter().all(|name| name.len() <= 253 && !name.contains(".-")), "{names:?}");
    assert_ne!(names[0], names[1]);
}

#[test]
fn like_pod_sets_are_asked_for_as_one_and_all_are_updated() {
    let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
    let pod_sets = json!([
        pod_set("a", 1, "one", cpu("1")),
        pod_set("b", 2, "one", cpu("1")),
        pod_set("c", 4, "two", cpu("1000m")),
        pod_set("d", 8, "one", json!({"requests": {"cpu": "1"}, "limits": {"gpu": 1}})),
    ]);
    for (policy, expected) in [
        (Value::Null, &[1, 2, 4, 8][..]),
        ("IdenticalPodTemplates".into(), &[3, 4, 8]),
        ("IdenticalWorkloadSchedulingRequirements".into(), &[7, 8]),
    ] {
        let settings = json!({"podSetMergePolicy": policy});
        let answer =
            ask(settings.clone(), reported(&settings, workload(json!({}), pod_sets.clone()), &["Provisioned"]));
        let asked = request_in(&answer)["spec"]["podSets"].take();
        assert_eq!(
            asked.as_array().unwrap().iter().map(|set| set["count"].clone()).collect::<Value>(),
            json!(expected)
        );
        assert_eq!(answer["podSetUpdates"].as_array().unwrap().len(), 4);
    }
}

#[test]
fn conditions_count_in_order_of_precedence() {
    let all = ["Accepted", "Provisioned", "BookingExpired", "CapacityRevoked", "Failed"];
    let state = |count: usize, is_admitted: bool| {
        let request = reported(&json!({}), job(), &all[..count]).with("admitted", is_admitted.into());
        ask(json!({}), request)["state"].take()
    };
    assert_eq!(
        [0, 1, 2, 3, 4, 5].map(|count| state(count, false)),
        ["pending", "pending", "ready", "retry", "rejected", "retry"]
    );
    assert_eq!([2, 3, 4, 5].map(|count| state(count, true)), ["ready", "ready", "rejected", "retry"]);
}

#[test]
fn the_message_changes_only_when_the_autoscaler_has_news() {
    let first = ask(json!({}), job());
    assert_eq!(ask(json!({}), reported(&json!({}), job(), &["Accepted"])), first);
    let mut request = request_in(&first);
    request["status"] = json!({"conditions": [
        {"type": "Accepted", "status": "True"},
        {"type": "Provisioned", "status": "False", "message": "in about an hour"},
    ]});
    let message = format!("waiting for the ProvisioningRequest {}: in about an hour", name_in(&first));
    assert_eq!(ask(json!({}), job().with("objects", json!([request])))["message"], message);
}

#[test]
fn ready_ties_the_pods_to_the_request_and_its_nodes() {
    let selectors = [("pool", "Pool"), ("zone", "Zone")]
        .map(|(key, from)| json!({"key": key, "valueFromProvisioningClassDetail": from}));
    let settings = json!({"managedResources": ["gpu"], "podSetUpdates": {"nodeSelector": selectors}});
    let answer = ask(settings.clone(), reported(&settings, job(), &["Provisioned"]));
    let annotations = json!({
        "autoscaling.x-k8s.io/consume-provisioning-request": name_in(&answer),
        "autoscaling.x-k8s.io/provisioning-class-name": "atomic",
    });
    assert_eq!(
        answer["podSetUpdates"],
        json!([{"name": "workers", "annotations": annotations, "nodeSelector": {"pool": "p7"}}])
    );
}

#[test]
fn new_settings_replace_a_request_only_until_the_check_is_ready() {
    let provisioned = reported(&json!({}), job().with("attempt", 3.into()), &["Provisioned"]);
    let changed = json!({"parameters": {"a": "1"}});
    assert_eq!(ask(changed.clone(), provisioned.clone())["state"], "pending");
    let answer = ask(changed, provisioned.with("state", "ready".into()).with("attempt", 1.into()));
    assert_eq!((&answer["state"], answer.get("objects")), (&json!("ready"), None));
}

#[test]
fn a_request_that_was_deleted_is_made_again_unless_the_job_runs() {
    let ready = job().with("state", "ready".into());
    assert_eq!(ask(json!({}), ready.clone()), ask(json!({}), job()));
    assert_eq!(ask(json!({}), ready.with("admitted", true.into())), json!({"state": "ready", "message": ""}));
}
