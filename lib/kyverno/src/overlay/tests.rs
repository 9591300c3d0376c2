use serde_json::json;

use super::*;

fn schema(path: &str) -> Option<Doc> {
    let keyed = json!({"type": "list", "patchStrategy": "merge", "patchMergeKey": "name"});
    (path == "/c").then(|| keyed.into())
}

/// Each line is an object, a patch and the result, between bars. `=` is the object as it was.
#[test]
fn anchors_resolve_as_in_kyverno() {
    let table = r#"
        {"m":{"a":false}} | {"m":{"+(a)":1,"+(b)":2},"n":{"+(a)":3}} | {"m":{"a":false,"b":2},"n":{"a":3}}
        {"m":{"a":2}} | {"m":{"(a)":">1"},"b":1} | {"m":{"a":2},"b":1}
        {"m":{"a":0}} | {"m":{"(a)":">1"},"b":1} | =
        {"m":{}} | {"m":{"(a)":"*"},"b":1} | =
        {"m":{"a":{"b":1}}} | {"m":{"(a)":{"+(b)":2,"+(c)":3}}} | {"m":{"a":{"b":1,"c":3}}}
        {} | {"a":{},"b":[]} | {"b":[]}
        {"c":[{"name":"a","i":"x:1"},{"name":"b","i":"x:new"}]} | {"c":[{"(i)":"*:new","p":1}]} | {"c":[{"name":"b","i":"x:new","p":1},{"name":"a","i":"x:1"}]}
        {"c":[{"name":"a"}]} | {"c":[{"(name)":"b","p":1}],"d":1} | {"c":[{"name":"a"}],"d":1}
        {"c":[{"name":"a"},{"name":"b"}]} | {"c":[{"<(name)":"b"}],"d":1} | {"c":[{"name":"a"},{"name":"b"}],"d":1}
        {"c":[{"name":"a"}]} | {"c":[{"<(name)":"b"}],"d":1} | =
        {} | {"c":[{"<(name)":"b"}],"d":1} | =
        {"c":[{"name":"a","p":0},{"name":"b"}]} | {"c":[{"(name)":"*","+(p)":1}]} | =
        {"apiVersion":"a.io/v1","c":[{"name":"a"}]} | {"c":[{"name":"b"}]} | {"apiVersion":"a.io/v1","c":[{"name":"b"}]}
    "#;
    for line in table.trim().lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let expected = if cells[2] == "=" { cells[0] } else { cells[2] };
        let [object, patch, expected] = [cells[0], cells[1], expected].map(|json| Doc::parse(json).expect(line));
        let prepared = Overlay::of(patch.root()).unwrap().apply(object.root(), &schema);
        assert_eq!(prepared.as_ref(), Ok(&expected), "{line}");
        assert_eq!(overlay(object.root(), patch.root(), &schema), Ok(expected), "{line}");
    }
}
