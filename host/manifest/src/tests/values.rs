//! The expected values are those of kubectl 1.34, which only differs by rounding large integers.

use stile_object::text::inert;

use super::{error, json};

fn assert_reads(cases: &[(&str, &str)]) {
    for (yaml, expected) in cases {
        assert_eq!(json(yaml), *expected, "{yaml}");
    }
}

#[test]
fn booleans_are_those_of_yaml_1_1() {
    assert_reads(&[
        ("[y, Yes, ON, n, no, Off, yEs, 'yes']", r#"[true,true,true,false,false,false,"yEs","yes"]"#),
        ("[~, Null, nULL]", r#"[null,null,"nULL"]"#),
    ]);
}

#[test]
fn numbers_follow_go() {
    assert_reads(&[
        ("[0644, 0o644, 089, 0x1F, -0X1f, 0b101, +12, 1_000, -0, 00]", "[420,420,89,31,-31,5,12,1000,0,0]"),
        ("[1e3, 1.0, 1.50, .5, 5., +.5e-3, 1_0.5, -0.0, 1e21, 1e-7]", "[1000,1,1.5,0.5,5,0.0005,10.5,0,1e21,1e-7]"),
        ("[_1, 1:30, 0x, 1e, 1e400, 1.2.3, -inf, 0x+1]", r#"["_1","1:30","0x","1e","1e400","1.2.3","-inf","0x+1"]"#),
        ("a: 123456789012345678901234567890", r#"{"a":123456789012345678901234567890}"#),
        ("[2001-01-01, 2001-12-14T21:59:43Z]", r#"["2001-01-01","2001-12-14T21:59:43Z"]"#),
    ]);
    assert!(error("a: 1\nb: .inf").starts_with("test.yaml:2: infinity"));
}

#[test]
fn keys_become_strings() {
    assert_reads(&[
        (
            "{on: a, 0x10: b, 1e3: c, 1.23456789: d, 1e7: e}",
            r#"{"true":"a","16":"b","1000":"c","1.2345679":"d","1e+07":"e"}"#,
        ),
        ("&k a: 1\nb: {*k : 2}", r#"{"a":1,"b":{"a":2}}"#),
    ]);
    for yaml in ["~: a", "[a]: b", "image: {{ .Values.image }}"] {
        assert!(error(yaml).contains("a key must be"), "{yaml}");
    }
}

#[test]
fn tags_decide_the_type() {
    assert_reads(&[(
        r#"[!!str 1, !!int "3", !!float 3, !!bool "yes", !!null "", !own 1, ! 1, !!binary aGk=, !own [1]]"#,
        r#"["1",3,3,true,null,"1","1","hi",[1]]"#,
    )]);
    assert_eq!(error("a: !!int b"), "test.yaml:1: the value does not fit its tag !!int");
}

#[test]
fn merged_keys_override_those_above_and_yield_to_those_below() {
    let merged = |map: &str| json(format!("- &a {{p: 1, q: 1}}\n- &b {{p: 2, r: 2}}\n- {map}")).split_off(29);
    assert_eq!(merged("{p: 0, <<: *a, q: 3}"), r#"{"p":1,"q":3}]"#);
    assert_eq!(merged("{<<: [*a, *b]}"), r#"{"p":1,"r":2,"q":1}]"#);
    assert_eq!(merged("{'<<': 1, <<: {s: 4}}"), r#"{"<<":1,"s":4}]"#);
    assert!(error("<<: 3").contains("must be a map"));
}

#[test]
fn an_alias_needs_a_finished_anchor_in_its_own_document() {
    assert!(error("a: &a [*a]").contains("refers to the value that holds it"));
    assert!(error("a: &a 1\n---\nb: *a").starts_with("test.yaml:3: invalid YAML"));
}

#[test]
fn the_last_of_a_repeated_key_wins() {
    assert_reads(&[
        ("a: {b: 1}\nc: 2\na: {d: 1, d: 2}", r#"{"a":{"d":2},"c":2}"#),
        (r#"{"a":[{"b":1,"\u0062":2}]}"#, r#"{"a":[{"b":2}]}"#),
    ]);
}

#[test]
fn what_kubectl_forgives_is_forgiven() {
    assert_reads(&[
        ("s:\n  v: [\n    \"a\",\n  b, 'c'\n  ]\n  w: 1", r#"{"s":{"v":["a","b","c"],"w":1}}"#),
        ("s:\n- v: {\n\"a\": 1\n}", r#"{"s":[{"v":{"a":1}}]}"#),
        ("s:\n  v: \"a\n\n  b\nc\"", r#"{"s":{"v":"a\nb c"}}"#),
        ("a: \"it\\'s\"#c\nb: [cat, -]", r#"{"a":"it's","b":["cat","-"]}"#),
        ("a: |\n  \"[\n  x\nb: it's\n  \"so\nc: [\n'd'\n]", r#"{"a":"\"[\nx\n","b":"it's \"so","c":["d"]}"#),
        ("a:\tb", r#"{"a":"b"}"#),
    ]);
}

#[test]
fn block_scalars_end_as_in_kubectl() {
    assert_reads(&[
        ("a: |\n  b", r#"{"a":"b\n"}"#),
        ("a: |\nb: |\n", r#"{"a":"","b":""}"#),
        ("a: |+\n  b\n\n---\n", r#"{"a":"b\n\n"}"#),
    ]);
}

#[test]
fn a_line_break_that_only_kubectl_sees_is_refused() {
    assert!(
        error("a: 1\nb: 2 # note\u{2028}hostNetwork: true")
            .starts_with("test.yaml:2: YAML does not allow the character U+2028")
    );
    assert!(
        error("# note\u{85}hostNetwork: true\na: 1")
            .starts_with("test.yaml:1: YAML does not allow the character U+0085")
    );
    assert_eq!(json("{\"a\": \"\u{2028}\"}"), "{\"a\":\"\u{2028}\"}");
}

#[test]
fn errors_do_not_quote_the_text() {
    for value in [
        "@hunter2",
        "\"hunter2",
        "*hunter2",
        "!!int hunter2",
        "!hunter2!x y",
        "hunter2: x",
        "\"\\qhunter2\"",
        "{{hunter2}}",
    ] {
        let message = error(format!("kind: Secret\nstringData:\n  password: {value}\n"));
        assert!(
            message.starts_with("test.yaml:3: ") && !message.contains("hunter2") && !message.contains('@'),
            "{message}"
        );
    }
}

#[test]
fn json_and_yaml_keep_their_values_when_made_inert() {
    for text in ["a\n::b\n", "a\n##[b\n", "a\n\u{202e}b", "\\##vso[\u{7f}\u{9b}\u{61c}", "::a"] {
        let doc = stile_values::Doc::from(serde_json::json!({"a": [text], text: 1}));
        for written in [doc.to_string(), crate::to_yaml(doc.root())] {
            assert_eq!(crate::parse("-", inert(&written).as_bytes()).unwrap()[0].doc, doc, "{written}");
        }
    }
}
