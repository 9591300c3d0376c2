use stile_values::MAX_REVIEW_BYTES;

use super::{error, json};

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn an_object_nests_100_deep_inside_any_wrapper() {
    for (before, after) in [
        ("", ""),
        ("---\n- ", ""),
        (r#"{"kind": "List", "items": ["#, "]}"),
        ("kind: AdmissionReview\nrequest:\n  object: ", ""),
        (r#"{"kind": {}, "object": "#, "}"),
    ] {
        let room = if before.ends_with("- ") { 99 } else { 100 };
        assert!(json(format!("{before}{}{after}", nested(room))).contains(&nested(room)));
        for depth in [room + 1, 1 << 20] {
            assert!(error(format!("{before}{}{after}", nested(depth))).contains("limit of 100"), "{before} {depth}");
        }
    }
}

#[test]
fn depth_counts_however_it_is_written() {
    let by_alias = format!("a: &a {}\nb: {}", nested(60), nested(60).replace("[]", "[*a]"));
    for yaml in ["- ".repeat(1 << 20), "a: ".to_owned() + &"{<<: ".repeat(200) + &"}".repeat(200), by_alias] {
        assert!(error(yaml).contains("limit of 100"));
    }
}

#[test]
fn a_large_document_or_file_is_refused() {
    let filler = "x".repeat(MAX_REVIEW_BYTES);
    assert_eq!(
        error(format!("a: 1\n---\na: {filler}")),
        "test.yaml:3: the document is larger than the limit of 32 MiB"
    );
    assert!(error(format!("{{\"a\": \"{filler}\"}}")).contains("limit of 32 MiB"));
    assert!(error(filler.repeat(2) + "x").contains("64 MiB for a file"));
    assert!(error("{}".repeat(250_001)).contains("limit of 250000 objects"));
    assert!(error(format!("- [{}]", "a,".repeat(300_000))).contains("limit of 500000 tokens"));
}

#[test]
fn aliases_share_one_limit_across_a_file() {
    let bomb = |levels: usize| {
        let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(10));
        format!("---\nl0: &l0 {}\n{}", "x".repeat(1000), (1..=levels).map(level).collect::<String>())
    };
    assert!(json(bomb(3)).len() > 1_000_000);
    for yaml in [bomb(30), bomb(4).repeat(4)] {
        assert!(error(yaml).contains("aliases expand past the limit of 32 MiB"));
    }
}

#[test]
fn the_items_of_a_list_repeat_nothing_long() {
    let list =
        |source: &str, kind: &str| format!("# Source: {source}\napiVersion: v1\nkind: {kind}List\nitems: [{{}}, {{}}]");
    let origins = |source: &str| {
        let items = crate::parse("test.yaml", list(source, "Pod").as_bytes()).unwrap();
        [0, 1].map(|item| items[item].origin.clone())
    };
    let [first, second] = origins("shop/templates/pods.yaml").map(Option::unwrap);
    assert!(std::sync::Arc::ptr_eq(&first, &second) && &*first == "shop/templates/pods.yaml");
    assert_eq!(origins(&"a".repeat(2000)), [None, None]);
    assert!(error(list("a", &"A".repeat(400))).starts_with("test.yaml:2: the `apiVersion` and `kind` of this List"));
}

#[test]
fn lines_are_found_in_long_lists_and_maps() {
    let items: String = (0..100).map(|number| format!("- name: n{number}\n  image: a\n")).collect();
    let entries: String = (0..100).map(|number| format!("  a/{number}: b\n")).collect();
    let text = format!("list:\n{items}map:\n{entries}");
    let found = crate::parse("test.yaml", text.as_bytes()).unwrap();
    let paths = ["/list/0", "/list/99/image", "/list/99/absent", "/list/100", "/map/a~199", "/map/absent"];
    assert_eq!(paths.map(|path| found[0].line_of(path)), [2, 201, 200, 1, 302, 202]);
}
