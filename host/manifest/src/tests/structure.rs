use super::{error, json, parse};

#[test]
fn empty_documents_and_comments_are_passed_over() {
    assert_eq!(
        json("%YAML 1.1\n---\n# a\n---\n\na: 1\n--- # b\nnull\n---\nb: 2\n...\n--- {c: 3}\n---"),
        r#"{"a":1} {"b":2} {"c":3}"#
    );
    assert_eq!(json(""), "");
}

#[test]
fn json_may_be_concatenated_indented_with_tabs_or_part_of_a_stream() {
    assert_eq!(
        json("{\n\t\"a\": 1.0\n}{\"b\": \"}\\\"\\/\"}\n---\n# c\n{\"c\": 3,}"),
        r#"{"a":1} {"b":"}\"/"} {"c":3}"#
    );
}

#[test]
fn json_numbers_keep_their_spelling_unless_they_are_whole() {
    assert_eq!(json("[80.0, 1e3, 1.50, 1e400, 9007199254740993.0]"), "[80,1000,1.50,1e400,9007199254740993.0]");
}

#[test]
fn a_no_break_space_is_named_as_the_likely_cause() {
    assert!(error("a:\u{a0}1\nb: 2").ends_with("line 1 has a no-break space (U+00A0) where YAML needs a plain one"));
    assert!(!error("a: b\u{a0}c\nd: e: f").contains("no-break"));
}

#[test]
fn broken_json_is_reported_as_json() {
    assert_eq!(error("{}\n{\n\"a\" 1}"), "test.yaml:3: invalid JSON: expected ':'");
    assert_eq!(error("{\n\"a\": 1\n"), "test.yaml:2: invalid JSON: expected ',' or '}', but the JSON ends");
    assert!(error("{a: 1\n").contains("invalid YAML"));
}

#[test]
fn encodings_and_line_endings_make_no_difference() {
    for clean in ["a: |\n  é😀\n  b\n---\nc: 1\n", "{\n\"a\": \"é😀\"\n}\n"] {
        let marked = format!("\u{feff}{clean}");
        let mut variants =
            vec![marked.clone().into_bytes(), clean.replace('\n', "\r\n").into(), clean.replace('\n', "\r").into()];
        variants.push(marked.encode_utf16().flat_map(u16::to_le_bytes).collect());
        variants.push(marked.encode_utf16().flat_map(u16::to_be_bytes).collect());
        variants.iter().for_each(|variant| assert_eq!(json(variant), json(clean), "{variant:?}"));
    }
    assert_eq!(json("a: 1\n\u{feff}---\n\u{feff}b: 2"), r#"{"a":1} {"b":2}"#);
    assert_eq!(error(b"a: 1\nb: \xe9\n"), "test.yaml:2: the text is not valid UTF-8; save the file as UTF-8");
}

#[test]
fn lists_give_way_to_their_items() {
    let nested = "kind: List\nitems:\n- kind: A\n- {apiVersion: v1, kind: PodList, items: [{spec: {}}]}\n- {kind: List, items: ~}";
    assert_eq!(json(nested), r#"{"kind":"A"} {"apiVersion":"v1","kind":"Pod","spec":{}}"#);
    assert_eq!(json("kind: ConfigMap\nitems: [{kind: Pod}]"), r#"{"kind":"Pod"}"#);
    assert_eq!(json("kind: AllowList"), r#"{"kind":"AllowList"}"#);
    assert_eq!(error("kind: List\nitems: 3"), "test.yaml:2: the `items` of a List must be a list");
}

#[test]
fn fields_know_their_lines() {
    let yaml = "---\n# Source: chart/a.yaml\nbase: &base\n  a: 1\n  b: 2\nlist:\n- one\n- name: two\n  <<: *base\n  a/b: 3\nbase2: *base\n---\nz: 1";
    let manifests = parse("-", yaml.as_bytes()).unwrap();
    let lines = ["", "/base/b", "/list", "/list/1", "/list/1/b", "/list/1/a~1b", "/list/1/none/more", "/base2/b"];
    assert_eq!(lines.map(|pointer| manifests[0].line_of(pointer)), [3, 5, 6, 8, 9, 10, 8, 11]);
    assert_eq!((manifests[0].line, manifests[0].origin.as_deref()), (3, Some("chart/a.yaml")));
    assert_eq!((manifests[1].line, manifests[1].origin.as_deref()), (13, None));
}

#[test]
fn items_of_a_json_list_know_their_lines() {
    let text = "{}\n{\"kind\": \"List\", \"items\": [\n{\"a\": 1,\n\"a\":\n[{},\n\"x\"]}\n]}";
    let item = &parse("-", text.as_bytes()).unwrap()[1];
    assert_eq!([item.line, item.line_of("/a"), item.line_of("/a/1")], [3, 4, 6]);
}
