//! `provisioning`, and through it the objects that the host makes for a module.

use serde_json::{Value, json};
use stile_tests::kueue::{
    self, admission_check, builtin_module, script, set_condition, wait_for_active, workload_check,
};
use stile_tests::objects::merged;
use stile_tests::{corpus, wait_for, wait_until};

use super::scene::Scene;

pub const CHECK: &str = "capacity";
const CLASS: &str = "check-capacity.autoscaling.x-k8s.io";
const REQUESTS: &str = "/apis/autoscaling.x-k8s.io/v1/namespaces/default/provisioningrequests";
const TEMPLATES: &str = "/api/v1/namespaces/default/podtemplates";

pub fn module() -> Value {
    let from_details = json!([{"key": "example.com/booking", "valueFromProvisioningClassDetail": "Booking"}]);
    let settings = json!({
        "provisioningClassName": CLASS,
        "parameters": {"ValidUntilSeconds": "600"},
        "podSetUpdates": {"nodeSelector": from_details},
    });
    builtin_module("provisioning", settings)
}

pub fn it_is_inactive_until_it_has_its_kinds_and_rights(scene: &Scene) {
    let put = |limit: u32| {
        scene.cluster.put(&workload_check(CHECK, json!({"checks": [module()], "retry": {"limit": limit}})))
    };
    put(0);
    scene.cluster.put(&admission_check(CHECK));
    wait_for_active(&scene.cluster, CHECK, "LoadFailed", "podtemplates is forbidden");
    scene.stile.upgrade(json!({"kueue": {"provisioning": true}}));
    // A change has it tried again at once.
    put(1);
    wait_for_active(&scene.cluster, CHECK, "LoadFailed", "no namespaced kind autoscaling.x-k8s.io/ProvisioningRequest");
    scene.cluster.define_all_in(&corpus().join("crds/autoscaler"));
    put(2);
    wait_for_active(&scene.cluster, CHECK, "Active", "");
}

pub fn a_provisioned_request_starts_the_job_and_goes_with_it(scene: &Scene) {
    let mut workload = kueue::workload("train");
    workload["spec"]["podSets"][0]["count"] = json!(3);
    scene.kueue().submit(&workload, &[CHECK]);
    let request = request_of(scene, &workload);
    assert_eq!(request["spec"]["provisioningClassName"], CLASS);
    assert_eq!(request["spec"]["parameters"], json!({"ValidUntilSeconds": "600"}));
    let [template] = &owned(scene, TEMPLATES, &workload)[..] else { panic!("there is not one PodTemplate") };
    assert_eq!(
        request["spec"]["podSets"],
        json!([{"count": 3, "podTemplateRef": {"name": template["metadata"]["name"]}}])
    );
    assert_eq!(template["template"]["spec"]["nodeSelector"], json!({"pool": "spot"}));

    report(scene, &request, &["Accepted"]);
    scene.settle();
    assert_eq!(scene.entry(&workload, CHECK)["state"], "Pending");
    report(scene, &request, &["Accepted", "Provisioned"]);
    let annotations = json!({
        "autoscaling.x-k8s.io/consume-provisioning-request": request["metadata"]["name"],
        "autoscaling.x-k8s.io/provisioning-class-name": CLASS,
    });
    let update = json!({"name": "main", "annotations": annotations, "nodeSelector": {"example.com/booking": "b-17"}});
    assert_eq!(scene.expect(&workload, CHECK, "Ready", "")["podSetUpdates"], json!([update]));

    scene.kueue().admit(&workload);
    report(scene, &request, &["Provisioned", "BookingExpired"]);
    scene.settle();
    assert_eq!(scene.entry(&workload, CHECK)["state"], "Ready");
    assert_eq!(uid(&request_of(scene, &workload)), uid(&request));
    scene.kueue().finish(&workload);
    expect_no_objects(scene, &workload);
}

pub fn a_failed_or_expired_request_is_made_anew(scene: &Scene) {
    let workload = kueue::workload("scarce");
    scene.kueue().submit(&workload, &[CHECK]);
    for (conditions, seconds) in [(&["Failed"][..], 60), (&["Provisioned", "BookingExpired"], 120)] {
        report(scene, &request_of(scene, &workload), conditions);
        assert_eq!(scene.expect(&workload, CHECK, "Retry", "")["requeueAfterSeconds"], seconds);
        scene.kueue().evict(&workload);
        expect_no_objects(scene, &workload);
        scene.kueue().reserve(&workload);
    }
    report(scene, &request_of(scene, &workload), &["Failed"]);
    scene.expect(&workload, CHECK, "Rejected", "gave up after 2 retries");
}

pub fn revoked_capacity_stops_a_running_job(scene: &Scene) {
    let workload = kueue::workload("revoked");
    scene.kueue().submit(&workload, &[CHECK]);
    let request = request_of(scene, &workload);
    report(scene, &request, &["Provisioned"]);
    scene.expect(&workload, CHECK, "Ready", "");
    scene.kueue().admit(&workload);
    report(scene, &request, &["Provisioned", "CapacityRevoked"]);
    scene.expect(&workload, CHECK, "Rejected", "");
}

pub fn new_settings_replace_a_request_unless_its_job_runs(scene: &Scene) {
    scene.add_check("changing", json!({"checks": [module(), scene.scripted_module()]}));
    let [(running, kept), (waiting, replaced)] = [("runs", "ready"), ("waits", "pending")].map(|(name, state)| {
        let workload = merged(kueue::workload(name), script("changing", json!([{"state": state, "message": name}])));
        scene.kueue().submit(&workload, &["changing"]);
        let request = request_of(scene, &workload);
        report(scene, &request, &["Provisioned"]);
        (workload, request)
    });
    scene.expect(&running, "changing", "Ready", "");
    scene.kueue().admit(&running);

    let changed = merged(module(), json!({"settings": {"parameters": {"ValidUntilSeconds": "60"}}}));
    scene.cluster.put(&workload_check("changing", json!({"checks": [changed]})));
    wait_until("a new request", || uid(&request_of(scene, &waiting)) != uid(&replaced));
    scene.settle();
    assert_eq!(
        scene.metric("transitions_total{check=\"changing\",state=\"Ready\"}"),
        1.0,
        "the new one is not provisioned"
    );
    assert_eq!(uid(&request_of(scene, &running)), uid(&kept));
}

pub fn a_request_follows_its_module_and_its_workload(scene: &Scene) {
    let put = |checks: Value| scene.cluster.put(&workload_check("moving", json!({"checks": checks})));
    scene.add_check("moving", json!({"checks": [scene.scripted_module(), module()]}));
    let workload =
        merged(kueue::workload("held"), script("moving", json!([{"state": "pending", "message": "not yet"}])));
    scene.kueue().submit(&workload, &["moving"]);
    scene.expect(&workload, "moving", "Pending", "not yet");
    assert!(owned(scene, REQUESTS, &workload).is_empty(), "nodes are asked for while an earlier module holds the job");

    put(json!([module(), scene.scripted_module()]));
    let request = request_of(scene, &workload);
    put(json!([scene.module_answering(json!({"state": "ready"})), module()]));
    report(scene, &request, &["Provisioned"]);
    scene.expect(&workload, "moving", "Ready", "");
    assert_eq!(uid(&request_of(scene, &workload)), uid(&request), "a module that moves keeps its objects");

    put(json!([scene.module_answering(json!({"state": "ready"}))]));
    scene.settle();
    assert_eq!(uid(&request_of(scene, &workload)), uid(&request), "the updates of a Ready check still name it");
    put(json!([scene.scripted_module()]));
    expect_no_objects(scene, &workload);

    put(json!([module()]));
    request_of(scene, &workload);
    put(json!([scene.scripted_module(), module()]));
    expect_no_objects(scene, &workload);
    put(json!([module()]));
    let request = request_of(scene, &workload);
    let (owner, stored) = (&request["metadata"]["ownerReferences"][0], scene.cluster.read(&workload).unwrap());
    assert_eq!((&owner["kind"], &owner["uid"]), (&json!("Workload"), uid(&stored)));
}

pub fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

#[track_caller]
pub fn request_of(scene: &Scene, workload: &Value) -> Value {
    wait_for("one ProvisioningRequest", || match &owned(scene, REQUESTS, workload)[..] {
        [request] => Ok(request.clone()),
        other => Err(format!("there are {}: {}", other.len(), scene.cluster.read(workload)?["status"])),
    })
}

/// Sets these conditions, and no other, as the autoscaler would.
#[track_caller]
pub fn report(scene: &Scene, request: &Value, conditions: &[&str]) {
    let mut status = json!({"provisioningClassDetails": {"Booking": "b-17"}});
    conditions.iter().for_each(|condition| set_condition(&mut status, condition, true));
    let metadata = json!({"name": request["metadata"]["name"], "namespace": "default"});
    let patch =
        json!({"apiVersion": request["apiVersion"], "kind": request["kind"], "metadata": metadata, "status": status});
    scene.cluster.put_status("autoscaler", &patch).unwrap();
}

fn owned(scene: &Scene, collection: &str, workload: &Value) -> Vec<Value> {
    let is_its = |object: &Value| object["metadata"]["ownerReferences"][0]["name"] == workload["metadata"]["name"];
    scene.cluster.list(collection).into_iter().filter(is_its).collect()
}

#[track_caller]
pub fn expect_no_objects(scene: &Scene, workload: &Value) {
    wait_until("its objects to go", || {
        [REQUESTS, TEMPLATES].iter().all(|each| owned(scene, each, workload).is_empty())
    });
}
