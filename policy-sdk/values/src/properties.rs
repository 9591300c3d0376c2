//! Seeded comparisons with independent implementations of JSON and JSON Patch.

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Doc, Edit, Node, PatchOp, Revision, apply, diff, pointer};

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

/// A pointer that mostly follows what is in `node`.
fn random_path(rng: &mut Rng, mut node: Node<'_>) -> String {
    let mut path = String::new();
    while rng.usize(..5) > 0 {
        let indices = (0..node.items().count()).map(|index| index.to_string());
        let mut segments: Vec<String> = indices.chain(node.entries().map(|(key, _)| key.to_owned())).collect();
        segments.push((*rng.choice(&["-", "new", "é"]).unwrap()).to_owned());
        let segment = rng.choice(&segments).unwrap();
        pointer::push(&mut path, segment);
        node = node.child(segment).unwrap_or(Node::NULL);
    }
    path
}

#[test]
fn a_revision_of_a_part_is_the_same_as_editing_the_whole() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..10_000 {
        let old = json!({"a": [random_value(&mut rng, 3), random_value(&mut rng, 2)], "z": 1});
        let before = Doc::from(&old);
        let base = random_path(&mut rng, before.root());
        let edit = |_| {
            let path = base.clone() + &random_path(&mut rng, before.root().at(&base).unwrap_or(Node::NULL));
            let value = Doc::from(random_value(&mut rng, 1));
            match rng.usize(..5) {
                0 => Edit::Remove { path },
                1 => Edit::Insert { path, value },
                _ => Edit::Set { path, value },
            }
        };
        let edits: Vec<Edit> = (0..1 + base.len() % 3).map(edit).collect();
        let revision = || Revision::of(before.root(), &edits);
        let expected = apply(before.root(), &edits);
        assert_eq!(revision().err().as_ref(), expected.as_ref().err());
        let Ok(expected) = expected else { continue };

        let mut in_place = before.clone();
        revision().unwrap().apply_to(&mut in_place);
        assert_eq!(in_place.root().flat(), expected.root().flat());
        assert_eq!(revision().unwrap().into_copy(before.root()).root().flat(), expected.root().flat());

        let patch = PatchOp::to_json(&revision().unwrap().patch(before.root()));
        let mut patched = old;
        json_patch::patch(&mut patched, &serde_json::from_str::<json_patch::Patch>(&patch).unwrap()).unwrap();
        assert_eq!(Doc::from(patched), expected);
    }
}

#[test]
fn every_byte_of_a_key_or_a_string_counts() {
    for length in 1..40 {
        let key = "k".repeat(length);
        let map = Doc::build(|out| out.map(|out| out.key(&key).string(&key)));
        let value = map.root().get(&key).unwrap();
        assert_eq!(value.as_str(), Some(&*key));
        for at in 0..length {
            let mut other = key.clone();
            other.replace_range(at..=at, "x");
            assert!(map.root().get(&other).is_none(), "{other}");
            let mut damaged = value.flat().to_vec();
            damaged[5 + at] = 0x80;
            assert_eq!(Node::from_flat(&damaged).as_str(), None);
        }
    }
}
