use serde_json::{Value, json};
use stile_values::{Doc, Node};

use super::*;

/// A few fields of a container, at the top of the object.
fn schema(path: &str) -> Option<Doc> {
    let keyed = |keys| json!({"type": "list", "listType": "map", "listMapKeys": keys, "patchStrategy": "merge"});
    let mut field = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        [] | ["labels"] | ["env" | "ports", _] => json!({"type": "map"}),
        ["env"] => keyed(json!(["name"])),
        ["ports"] => keyed(json!(["port", "protocol"])),
        ["finalizers"] => json!({"type": "list", "listType": "set", "patchStrategy": "merge"}),
        ["args"] => json!({"type": "list"}),
        ["selector"] => json!({"type": "map", "mapType": "atomic"}),
        ["ports", _, "port"] => json!({"type": "integer"}),
        [_, _, ..] => json!({"type": "string"}),
        _ => json!({"type": "unknown"}),
    };
    field["keyDefaults"] = json!({"protocol": "TCP"});
    Some(field.into())
}

/// Each line is an object, a patch and the result, between bars. A result that is no JSON is part of an error.
#[track_caller]
fn assert_table(table: &str, merge: impl Fn(Node<'_>, Node<'_>) -> Result<Doc, String>) {
    for line in table.trim().lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [object, patch] = [cells[0], cells[1]].map(|json| Doc::parse(json).expect(line));
        match (merge(object.root(), patch.root()), Doc::parse(cells[2])) {
            (Err(error), Err(_)) => assert!(error.contains(cells[2]), "{line}: {error}"),
            (merged, expected) => assert_eq!(merged, Ok(expected.expect(line)), "{line}"),
        }
    }
}

#[test]
fn a_strategic_merge_is_kustomizes() {
    let table = r#"
        {"labels":{"a":"1","b":"2"}} | {"labels":{"a":null,"c":"3"}} | {"labels":{"b":"2","c":"3"}}
        {"labels":{"a":"1"}} | {"labels":{"a":true,"b":true}} | {"labels":{"a":"true","b":true}}
        {"labels":{"a":"1"}} | {"labels":{"$patch":"replace","b":"2"}} | {"labels":{"b":"2"}}
        {"labels":{"a":"1"},"x":null} | {"labels":{"$patch":"delete"}} | {"x":null}
        {} | {"labels":{"$patch":"drop"}} | labels: $patch must be
        {"labels":{}} | {"labels":[]} | labels: the patch has a list where the object has a map
        {"args":["a"]} | {"args":["b"]} | {"args":["b"]}
        {"finalizers":["a","b"]} | {"finalizers":["c","b"]} | {"finalizers":["c","b","a"]}
        {"env":[{"name":"a"},{"name":"b","x":1}]} | {"env":[{"name":"c"},{"name":"b","y":2}]} | {"env":[{"name":"c"},{"name":"b","x":1,"y":2},{"name":"a"}]}
        {"env":[{"name":"a"}]} | {"env":[{"name":"a","$patch":"delete"},{"name":"b","$patch":"delete"}]} | {"env":[]}
        {"env":[{"name":"a"}]} | {"env":[{"$patch":"replace"},{"name":"b"}]} | {"env":[{"name":"b"}]}
        {"env":[{"name":"a"}]} | {"env":[{"name":"a","x":1},{"name":"a","y":1}]} | {"env":[{"name":"a","x":1}]}
        {"env":[{"name":"a","x":1}]} | {"env":[{"name":"a","$patch":"replace"}]} | {"env":[{"name":"a","x":1}]}
        {"env":[{"name":"a"}]} | {"env":[{"x":1}]} | env[0]: it has no name
        {"ports":[{"port":1},{"port":2}]} | {"ports":[{"port":2,"x":1}]} | {"ports":[{"port":2,"x":1},{"port":1}]}
        {"ports":[{"port":1,"protocol":"TCP"}]} | {"ports":[{"port":1,"protocol":"TCP","x":1},{"port":1,"protocol":"UDP"}]} | {"ports":[{"port":1,"protocol":"UDP"},{"port":1,"protocol":"TCP","x":1}]}
    "#;
    assert_table(table, |object, patch| strategic(object, patch, &schema));
    let table = r#"{"env":[{"name":"a"}]} | {"env":[{"name":"b"}]} | {"env":[{"name":"b"}]}"#;
    assert_table(table, |object, patch| strategic(object, patch, &NoSchema));
}

#[test]
fn an_apply_configuration_is_the_api_servers() {
    let table = r#"
        {"labels":{"a":"1","b":"2"}} | {"labels":{"a":null,"c":"3"}} | {"labels":{"b":"2","c":"3"}}
        {"labels":{"a":"1"}} | {"labels":null} | {"labels":{"a":"1"}}
        {"finalizers":["a","b"]} | {"finalizers":["c"]} | {"finalizers":["a","b","c"]}
        {"finalizers":["a","b","c"]} | {"finalizers":["n","b"]} | {"finalizers":["a","n","b","c"]}
        {"finalizers":["a","x","b","y"]} | {"finalizers":["b","a"]} | {"finalizers":["x","b","y","a"]}
        {"ports":[{"port":1,"protocol":"TCP"}]} | {"ports":[{"port":1,"name":"a"}]} | {"ports":[{"port":1,"protocol":"TCP","name":"a"}]}
        {"env":[{"name":"a","x":"1"},{"name":"a"}]} | {"env":[{"name":"a","y":"2"}]} | {"env":[{"name":"a","y":"2"}]}
        {} | {"env":[{"name":"a"},{"name":"a"}]} | env: item 1 has the key of an earlier one
        {} | {"env":[{"value":"a"}]} | env: item 0 has no name
        {} | {"args":[],"selector":{}} | may not mutate atomic arrays, maps or structs: .args, .selector
        {} | {"lables":{}} | lables: field not declared in schema
        {} | {"labels":{"a":1}} | labels.a: expected a string, found a number
    "#;
    assert_table(table, |object, patch| apply_configuration(object, patch, &schema));
    let table = r#"{"args":["a"],"selector":{"a":"1"}} | {"args":["b"],"selector":{}} | {"args":["b"],"selector":{}}"#;
    assert_table(table, |object, patch| server_side_apply(object, patch, &schema));
}

#[test]
fn each_dialect_of_json_patch_takes_its_own_liberties() {
    let strict = r#"
        {"a":[1,2]} | [{"op":"add","path":"/a/1","value":3},{"op":"remove","path":"/a/0"}] | {"a":[3,2]}
        {"a":{"b":1}} | [{"op":"copy","from":"/a","path":"/c"},{"op":"move","from":"/a/b","path":"/d~1e"}] | {"a":{},"c":{"b":1},"d/e":1}
        {"a":{}} | [{"op":"move","from":"/a","path":"/a/b"}] | into itself
        {} | [{"op":"add","path":"/a/b","value":1}] | operation 0 (add /a/b): its parent is missing
        {} | [{"op":"replace","path":"/a","value":1}] | nothing at that path
        {"a":[1]} | [{"op":"remove","path":"/a/-1"}] | nothing at that path
        {"a":1} | [{"op":"test","path":"/a","value":2}] | the test failed
    "#;
    let kubernetes = r#"
        {"a":[1]} | [{"op":"remove","path":"/a/-1"},{"op":"replace","path":"/b","value":1}] | {"a":[],"b":1}
        {"a":1} | [{"op":"remove","path":"/a"},{"op":"test","path":"/a","value":2}] | {"a":1}
        {} | [{"op":"add","path":"/a/b","value":1}] | its parent is missing
        {} | [{"op":"remove","path":"/a"}] | nothing at that path
    "#;
    let kyverno = r#"
        {"a":null} | [{"op":"add","path":"/a/b/-","value":1},{"op":"add","path":"/a/b/-1","value":2}] | {"a":{"b":[1,2]}}
        {} | [{"op":"add","path":"/a/1/b","value":1}] | {"a":[null,{"b":1}]}
        {} | [{"op":"add","path":"/a/999999999/b","value":1}] | past the end
        {"a":[]} | [{"op":"remove","path":"/a/3"},{"op":"remove","path":"/b/c"}] | {"a":[]}
        {} | [{"op":"replace","path":"/a","value":1}] | nothing at that path
    "#;
    for (table, dialect) in [(strict, Dialect::Strict), (kubernetes, Dialect::Kubernetes), (kyverno, Dialect::Kyverno)]
    {
        assert_table(table, |object, patch| json_patch(object, patch, dialect));
    }
}

#[test]
fn a_json_patch_cannot_grow_without_bound() {
    let refusal = |object: Value, operation: Value| {
        let (object, patch) = (Doc::from(object), Doc::from(Value::from(vec![operation; 200])));
        json_patch(object.root(), patch.root(), Dialect::Strict).unwrap_err()
    };
    let doubling = json!({"op": "copy", "from": "/a", "path": "/a/-"});
    assert!(refusal(json!({"a": ["x".repeat(100_000)]}), doubling).contains("16 MiB"));
    assert!(refusal(json!({}), json!({"op": "copy", "from": "", "path": "/a"})).contains("limit of 100"));
}
