use serde_json::{Value, json};

use super::*;
use crate::{Requester, Submission};

fn value(node: Node<'_>) -> Value {
    serde_json::from_str(&node.to_json()).unwrap()
}

fn decoded(written: Value, schemas: &Schemas) -> Value {
    let once = object(Doc::from(written).root(), schemas);
    assert_eq!(object(once.root(), schemas), once, "decoding again changes nothing");
    value(once.root())
}

fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "web-"}, "spec": spec})
}

fn validated(new: Value, old: Option<Value>) -> Request {
    let (new, old, schemas) = (Doc::from(new), old.map(Doc::from), Schemas::default());
    let (old_object, requester) = (old.as_ref().map(Doc::root), &Requester::default());
    let request = Request::submit(&Submission { object: new.root(), old_object, namespace: Some("shop"), requester });
    for_validators(&for_mutators(&request.unwrap().undecoded(), &schemas), &schemas)
}

#[test]
fn every_constant_is_for_a_field_of_the_table() {
    for (names, field, _) in constants::CONSTANTS {
        for name in *names {
            let mut structs =
                TABLE.structs.iter().filter(|of| constants::without_version(of.name) == name.split_once('.'));
            assert!(structs.any(|of| of.position(field).is_some()), "{name}.{field}");
        }
    }
}

#[test]
fn nulls_and_zero_values_go_unless_go_can_tell_them_from_none() {
    let container =
        json!({"name": "a", "livenessProbe": null, "tty": false, "args": [], "securityContext": {"runAsUser": 0}});
    let spec = json!({"hostPID": false, "hostUsers": false, "nodeSelector": {"a": null}, "containers": [container]});
    let spec = decoded(pod(spec), &Schemas::default())["spec"].take();
    assert_eq!([spec.get("hostPID"), spec.get("hostUsers")], [None, Some(&json!(false))]);
    assert_eq!(spec["nodeSelector"], json!({"a": ""}));
    assert_eq!(
        spec["containers"],
        json!([{
            "name": "a", "securityContext": {"runAsUser": 0}, "resources": {}, "imagePullPolicy": "IfNotPresent",
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        }])
    );
}

#[test]
fn newer_fields_and_values_of_the_wrong_type_stay() {
    let written = json!({"warpDrive": {"on": false, "x": null}, "hostPID": "yes", "containers": "none", "os": 0});
    let spec = decoded(pod(written.clone()), &Schemas::default())["spec"].take();
    written.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&spec[key], value));
}

#[test]
fn quantities_are_spelt_as_kubernetes_does() {
    let written = json!([8, 0.5, "1.5Gi", "1000m", "1e3", "15e2", "0.0001", "1.250", "1.2500", null, "lots"]);
    let expected = json!(["8", "500m", "1536Mi", "1", "1e3", "1500", "1m", "1.250", "1250m", "0", "lots"]);
    let spell =
        |cpu| decoded(pod(json!({"overhead": {"cpu": cpu}})), &Schemas::default())["spec"]["overhead"]["cpu"].take();
    assert_eq!(written.as_array().unwrap().iter().map(spell).collect::<Value>(), expected);
}

#[test]
fn validators_see_a_name_and_a_fresh_status() {
    let mut written = pod(json!({"containers": [{"resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}]}));
    written["status"] = json!({"phase": "Running"});
    let request = validated(written, None);
    assert_eq!(request.head.field("/name").and_then(Node::as_str), Some("web-xxxxx"));
    let pod = value(request.subject());
    assert_eq!(
        pod["metadata"],
        json!({"generateName": "web-", "name": "web-xxxxx", "namespace": "shop", "generation": 1})
    );
    assert_eq!(pod["status"], json!({"phase": "Pending", "qosClass": "Guaranteed"}));
}

#[test]
fn an_update_keeps_the_status_and_counts_only_a_new_spec() {
    let set = |replicas: u32| json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "a"}, "spec": {"replicas": replicas}});
    let mut old = set(1);
    (old["status"], old["metadata"]["generation"]) = (json!({"replicas": 1}), json!(4));
    let unchanged = validated(set(1), Some(old.clone()));
    assert_eq!(unchanged.object, unchanged.old_object);
    assert_eq!(value(validated(set(2), Some(old)).subject())["metadata"]["generation"], 5);
}

fn widgets() -> Schemas {
    let size = json!({"type": "integer", "default": 3});
    let spec = json!({"type": "object", "default": {}, "properties": {
        "size": size, "note": {"type": "string"}, "maybe": {"type": "string", "nullable": true, "default": "a"},
        "parts": {"type": "array", "items": {"type": "object", "properties": {"size": size}}},
        "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let version =
        json!({"name": "v1", "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}});
    let mut schemas = Schemas::default();
    let crd = json!({"spec": {"group": "example.com", "names": {"kind": "Pod"}, "versions": [version]}});
    schemas.add_crd(Doc::from(crd).root());
    schemas
}

fn widget(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Pod", "metadata": {"labels": {}}, "spec": spec})
}

#[test]
fn a_custom_resource_is_pruned_and_defaulted_by_its_schema_if_there_is_one() {
    let spec = json!({"size": null, "note": null, "maybe": null, "parts": [{}], "open": {"a": null}, "colour": 1});
    assert_eq!(
        decoded(widget(spec.clone()), &widgets())["spec"],
        json!({"size": 3, "maybe": null, "parts": [{"size": 3}], "open": {"a": null}})
    );
    assert_eq!(decoded(widget(Value::Null), &widgets())["spec"], json!({"size": 3, "maybe": "a"}));
    let unknown = decoded(widget(spec.clone()), &Schemas::default());
    assert_eq!([&unknown["spec"], &unknown["metadata"]], [&spec, &json!({})]);
}

#[test]
fn unknown_fields_are_told_apart() {
    let found = |object: Value| -> Vec<(String, Unknown)> {
        let fields = unknown_fields(Doc::from(object).root(), &widgets());
        let mut fields: Vec<_> = fields.into_iter().map(|field| (field.path, field.why)).collect();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields
    };
    let container = json!({"hostNetwork": true, "privileged": true, "securtyContext": {}});
    assert_eq!(
        found(pod(json!({"containers": [container], "host_pid": true, "warpDrive": {"nmae": 1}}))),
        [
            ("/spec/containers/0/hostNetwork".into(), Unknown::Misplaced("one level up".into())),
            ("/spec/containers/0/privileged".into(), Unknown::Misplaced("under securityContext".into())),
            ("/spec/containers/0/securtyContext".into(), Unknown::Misspelt("securityContext".into())),
            ("/spec/host_pid".into(), Unknown::Misspelt("hostPID".into())),
            ("/spec/warpDrive".into(), Unknown::Newer),
        ]
    );
    assert_eq!(
        found(widget(json!({"colour": 1, "open": {"sise": 1}, "sise": 1}))),
        [("/spec/colour".into(), Unknown::Pruned), ("/spec/sise".into(), Unknown::Misspelt("size".into()))]
    );
}

#[test]
fn a_kind_is_misspelt_only_where_no_custom_kind_could_have_its_name() {
    let intended = |api_version, kind| intended_kind(api_version, kind, &widgets());
    for (api_version, kind) in [("apps/v1", "Deploymnet"), ("v1", "Deployment"), ("app/v1", "deployment")] {
        assert_eq!(intended(api_version, kind), Some(("apps/v1", "Deployment")));
    }
    assert_eq!(intended("rbac.authorisation.k8s.io/v1", "Role"), Some(("rbac.authorization.k8s.io/v1", "Role")));
    for (api_version, kind) in [
        ("apps/v2", "Deployment"),
        ("apps/v1", "WarpSet"),
        ("example.com/v1", "Pod"),
        ("serving.knative.dev/v1", "Service"),
    ] {
        assert_eq!(intended(api_version, kind), None, "{kind}");
    }
}
