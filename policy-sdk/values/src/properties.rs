//! Seeded comparisons with independent implementations of JSON and JSON Patch.

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Doc, Edit, PatchOp, apply, diff};

fn random_value(rng: &mut Rng, depth: usize) -> Value {
    let word = |rng: &mut Rng| {
        *rng.choice(&["name", "a", "-", "0", "", "x/y~z", "é\"\\\n\u{1}😀", "a longer run of text"]).unwrap()
    };
    match rng.usize(..if depth == 0 { 4 } else { 8 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.i64(-2..3)),
        3 => json!(word(rng)),
        4 | 5 => (0..rng.usize(..5)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..5)).map(|_| (word(rng), random_value(rng, depth - 1))).collect(),
    }
}

#[test]
fn the_parser_agrees_with_serde_json_on_sound_and_damaged_text() {
    let mut rng = Rng::with_seed(1);
    for round in 0..20_000 {
        let mut text = serde_json::to_vec_pretty(&random_value(&mut rng, 3)).unwrap();
        for _ in 0..round % 3 {
            let at = rng.usize(..text.len());
            text[at] = *rng.choice(b"{}[]\",:\\u0-.e+ \n\xc3").unwrap();
        }
        let ours = Doc::parse(&text).ok();
        let theirs = serde_json::from_slice::<Value>(&text).ok();
        let shown = String::from_utf8_lossy(&text);
        assert_eq!(
            ours.as_ref().map(|doc| Value::deserialize(doc.root()).unwrap()).is_some(),
            theirs.is_some(),
            "{shown}"
        );
        assert_eq!(ours.map(|doc| serde_json::from_str::<Value>(&doc.to_string()).unwrap()), theirs, "{shown}");
    }
}

#[test]
fn a_diff_turns_the_old_document_into_the_new() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..20_000 {
        let (mut old, new) = (json!([random_value(&mut rng, 3)]), json!([random_value(&mut rng, 3)]));
        let (old_doc, new_doc) = (Doc::from(&old), Doc::from(&new));
        let patch = diff(old_doc.root(), new_doc.root());

        let theirs: json_patch::Patch = serde_json::from_str(&PatchOp::to_json(&patch)).unwrap();
        json_patch::patch(&mut old, &theirs).unwrap();
        assert_eq!(old, new);

        let edits: Vec<Edit> = patch.into_iter().map(Edit::from).collect();
        assert_eq!(apply(old_doc.root(), &edits).unwrap(), new_doc);
    }
}
