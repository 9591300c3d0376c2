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
