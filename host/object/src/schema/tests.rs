use serde_json::{Value, json};
use stile_values::Doc;

use super::*;

const POD: (&str, &str) = ("v1", "Pod");
const WIDGET: (&str, &str) = ("example.com/v1", "Widget");

fn write(schemas: &Schemas, (api_version, kind): (&str, &str), path: &str, value: Value) -> Result<(), String> {
    let patch = [PatchOp::Replace { path: path.to_owned(), value: value.into() }];
    schemas.check(api_version, kind, &patch).map_err(|mismatch| mismatch.to_string())
}

#[track_caller]
fn assert_verdicts(schemas: &Schemas, kind: (&str, &str), path: &str, good: Value, bad: Value) {
    for value in good.as_array().unwrap() {
        assert_eq!(write(schemas, kind, path, value.clone()), Ok(()), "{path} = {value}");
    }
    for value in bad.as_array().unwrap() {
        let message = write(schemas, kind, path, value.clone()).expect_err(&format!("{path} = {value}"));
        assert!(message.starts_with(path), "{message}");
    }
}

#[track_caller]
fn assert_built_in(kind: (&str, &str), path: &str, good: Value, bad: Value) {
    assert_verdicts(&Schemas::default(), kind, path, good, bad);
}

fn widget(spec: Value) -> Doc {
    let properties = json!({"metadata": {"type": "object"}, "spec": {"type": "object", "properties": spec}});
    let versions = json!([
        {"name": "v1", "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}}},
        {"name": "v2"},
    ]);
    json!({"spec": {"group": "example.com", "names": {"kind": "Widget"}, "versions": versions}}).into()
}

#[test]
fn a_mismatch_names_the_exact_place_and_both_types() {
    let containers = json!([{"name": "a"}, {"env": [{"name": "PORT", "value": 8080}]}]);
    assert_eq!(
        write(&Schemas::default(), POD, "/spec/containers", containers).unwrap_err(),
        "/spec/containers/1/env/0/value: expected a string, found a number"
    );
    assert_eq!(
        write(&Schemas::default(), POD, "/metadata", json!({"labels": {"a.io/b~": true}})).unwrap_err(),
        "/metadata/labels/a.io~1b~0: expected a string, found a boolean"
    );
}

#[test]
fn a_mismatch_does_not_quote_the_value() {
    assert_eq!(
        write(&Schemas::default(), ("v1", "Secret"), "/data/token", json!("hunter2!")).unwrap_err(),
        "/data/token: expected a base64 string, found a string that is not one"
    );
}

#[test]
fn every_operation_is_checked_and_a_removal_always_fits() {
    let remove = PatchOp::Remove { path: "/spec/containers".into() };
    let add = PatchOp::Add { path: "/spec/containers/-".into(), value: json!("web").into(), in_list: true };
    assert!(Schemas::default().check("v1", "Pod", std::slice::from_ref(&remove)).is_ok());
    assert_eq!(Schemas::default().check("v1", "Pod", &[remove, add]).unwrap_err().path, "/spec/containers/-");
}

#[test]
fn types_and_ranges() {
    let deployment = ("apps/v1", "Deployment");
    assert_built_in(deployment, "/spec/replicas", json!([0, i32::MAX, null]), json!([1_i64 << 31, 1.5, "1", []]));
    assert_built_in(POD, "/spec/securityContext/runAsUser", json!([i64::MAX]), json!([u64::MAX, 1.0, true]));
    assert_built_in(POD, "/spec/hostNetwork", json!([true, false]), json!(["true", 1]));
    assert_built_in(POD, "/spec/volumes", json!([[], [null, {}]]), json!([{}, ["a"]]));
    assert_built_in(POD, "/spec/nodeSelector", json!([{}, {"a": "b"}]), json!([[], {"a": 1}]));
    let port = "/spec/ports/0/targetPort";
    assert_built_in(("v1", "Service"), port, json!([80, "http"]), json!([1.5, 1_i64 << 31, {}]));
}

#[test]
fn quantities() {
    let cpu = "/spec/jobTemplate/spec/template/spec/containers/0/resources/limits/cpu";
    assert_built_in(("batch/v1", "CronJob"), cpu, json!(["500m", "1e3", 0.5, 2]), json!(["1K", "", "two", true]));
}

#[test]
fn times() {
    let good = json!(["2030-01-31T12:00:00Z", "2028-02-29T23:59:59.5-07:30"]);
    let bad = json!([
        "2030-01-31",
        "2030-01-31 12:00:00Z",
        "2030-01-31T12:00:00",
        "2030-02-30T12:00:00Z",
        "2030-01-31T12:00:60Z",
        "2030-01-31T12:00:00.Z",
        "2030-01-31T12:00:00+25:00",
        "2030-01-31T12:00:0é",
        0
    ]);
    assert_built_in(POD, "/metadata/creationTimestamp", good, bad);
    let (good, bad) = (json!(["2030-01-31T12:00:00.000001Z"]), json!(["2030-01-31T12:00:00Z"]));
    assert_built_in(("coordination.k8s.io/v1", "Lease"), "/spec/renewTime", good, bad);
}

#[test]
fn base64() {
    let (good, bad) = (json!(["", "YQ==", "YWI=", "YW\r\nJj\n"]), json!(["YQ", "Y===", "YQ==YQ==", "a-_b", "YW Jj"]));
    assert_built_in(("v1", "Secret"), "/data/key", good, bad);
}

#[test]
fn free_form_fields_of_built_in_kinds_take_any_value() {
    let crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let schema = json!({"default": 3, "enum": ["a"], "additionalProperties": true, "items": {"type": "string"}});
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/a/properties/b";
    assert_built_in(crd, path, json!([schema]), json!([{"type": 1}]));
}

#[test]
fn what_is_unknown_passes_but_metadata_is_always_known() {
    assert_built_in(POD, "/spec/newField/deep", json!([1, "a", {"b": []}]), json!([]));
    assert_built_in(WIDGET, "/spec/replicas", json!(["many"]), json!([]));
    assert_built_in(WIDGET, "/metadata/labels/a", json!(["1"]), json!([1]));
    assert_built_in(WIDGET, "/metadata", json!([{"newField": 1}]), json!(["name", {"finalizers": "a"}]));
}

#[test]
fn a_crd_gives_each_version_its_schema() {
    let quantity = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE])?$";
    let crd = widget(json!({
        "size": {"type": "integer"},
        "port": {"x-kubernetes-int-or-string": true},
        "memory": {"x-kubernetes-int-or-string": true, "pattern": quantity},
        "speed": {"type": "string", "enum": ["fast", "slow"]},
        "weights": {"type": "object", "additionalProperties": {"type": "number"}},
        "anything": {"x-kubernetes-preserve-unknown-fields": true},
        "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": {"type": "string"}}},
        "template": {"type": "object", "x-kubernetes-embedded-resource": true},
    }));
    let mut schemas = Schemas::default();
    schemas.add_crd(crd.root());
    let verdicts = |path, good, bad| assert_verdicts(&schemas, WIDGET, path, good, bad);
    verdicts("/spec/size", json!([i64::MAX]), json!(["1"]));
    verdicts("/spec/port", json!([1, "a"]), json!([0.5, []]));
    verdicts("/spec/memory", json!([1, "1.5Gi"]), json!([0.5, "lots"]));
    verdicts("/spec/weights", json!([{"a": 0.5}]), json!([{"a": "b"}]));
    verdicts("/spec/anything", json!([1, [], {}]), json!([]));
    verdicts("/spec/open", json!([{"a": "b", "c": 1}]), json!([1, {"a": 1}]));
    verdicts("/spec/template", json!([{"spec": 1}]), json!([{"kind": 1}, {"metadata": {"labels": []}}]));
    verdicts("/metadata/annotations/a", json!(["b"]), json!([false]));
    assert_eq!(write(&schemas, WIDGET, "/spec/speed", json!("slow")), Ok(()));
    assert_eq!(
        write(&schemas, WIDGET, "/spec/speed", json!("warp")).unwrap_err(),
        r#"/spec/speed: expected one of "fast", "slow", found a string that is not one"#
    );
    assert_eq!(write(&schemas, ("example.com/v2", "Widget"), "/spec/size", json!("1")), Ok(()));
}

#[test]
fn a_crd_added_again_replaces_the_old_one_and_a_broken_one_is_harmless() {
    let mut schemas = Schemas::default();
    schemas.add_crd(widget(json!({"size": {"type": "integer"}})).root());
    schemas.add_crd(widget(json!({"size": {"type": "string"}, "odd": {"type": [], "$ref": "#/nowhere"}})).root());
    schemas.add_crd(Doc::from(json!({"spec": {"versions": [1, {"schema": []}]}})).root());
    assert_verdicts(&schemas, WIDGET, "/spec", json!([{"size": "a", "odd": 1}]), json!([{"size": 1}]));
}

#[test]
fn a_document_with_wrapped_references_wins_over_the_bundle() {
    let document = Doc::from(json!({"components": {"schemas": {
        "Pod": {
            "type": "object",
            "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "Pod"}],
            "properties": {"spec": {"allOf": [{"$ref": "#/components/schemas/PodSpec"}]}},
        },
        "PodSpec": {"type": "object", "properties": {"newField": {"type": "boolean"}}},
    }}}));
    let mut schemas = Schemas::default();
    schemas.add(convert::document(document.root()));
    assert_verdicts(&schemas, POD, "/spec/newField", json!([true]), json!(["yes"]));
}

#[test]
fn a_field_tells_how_it_is_merged() {
    let port = json!({"type": "object", "properties": {"id": {"type": "integer", "default": 1}}});
    let ports =
        json!({"type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]});
    let mut schemas = Schemas::default();
    schemas.add_crd(widget(json!({"ports": ports, "open": {"x-kubernetes-preserve-unknown-fields": true}})).root());
    let keyed = json!({
        "type": "list", "listType": "map", "listMapKeys": ["containerPort", "protocol"],
        "keyDefaults": {"protocol": "TCP"}, "patchStrategy": "merge", "patchMergeKey": "containerPort",
    });
    for ((api_version, kind), path, expected) in [
        (POD, "/spec/containers/7/ports", keyed),
        (POD, "/spec/nodeSelector", json!({"type": "map", "mapType": "atomic"})),
        (POD, "/spec/imagePullSecrets/0", json!({"type": "map", "mapType": "atomic"})),
        (POD, "/spec/nodeSelector/any", json!({"type": "string"})),
        (POD, "/spec/contaners/0", json!({"type": "unknown"})),
        (
            WIDGET,
            "/spec/ports",
            json!({"type": "list", "listType": "map", "listMapKeys": ["id"], "keyDefaults": {"id": 1}}),
        ),
        (WIDGET, "/metadata/finalizers", json!({"type": "list", "listType": "set", "patchStrategy": "merge"})),
        (WIDGET, "/spec/open/a/b", json!({"type": "any"})),
        (WIDGET, "/spec/port", json!({"type": "unknown"})),
    ] {
        assert_eq!(schemas.field(api_version, kind, path), Some(expected.into()), "{path}");
    }
    assert_eq!(schemas.field("example.com/v1", "Gadget", ""), None);
}
