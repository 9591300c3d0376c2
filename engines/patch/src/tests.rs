use fastrand::Rng;

use super::*;

fn schema(path: &str) -> Option<Doc> {
    let is_keyed = path.ends_with("/containers") || path.ends_with("/env");
    is_keyed.then(|| json!({"type": "list", "listType": "map", "listMapKeys": ["name"]}).into())
}

fn run(settings: &Value, object: &Doc) -> Result<Doc, String> {
    patched(&Settings::deserialize(settings).unwrap(), object.root(), &schema)
}

/// Part of an object, from so few names that the parts meet. Some keys have `*` if `is_wild`.
fn part(rng: &mut Rng, is_wild: bool, lists: &[&str]) -> Value {
    let mut part = json!({});
    for (key, value) in [("a", json!(rng.u8(..2))), ("m", json!({"b": rng.bool()})), ("args", json!([rng.u8(..3)]))] {
        if rng.bool() {
            part[key] = value;
        }
    }
    if let Some((list, inner)) = lists.split_first().filter(|_| rng.u8(..4) > 0) {
        let names = &["x", "y", "xy", "*", "x*"][..if is_wild { 5 } else { 3 }];
        let entry = |_| {
            let mut entry = self::part(rng, is_wild, inner);
            entry["name"] = names[rng.usize(..names.len())].into();
            entry
        };
        part[*list] = (0..2).map(entry).collect();
    }
    part
}

#[test]
fn a_second_run_changes_nothing_and_no_pattern_is_written() {
    let (mut rng, mut changed) = (Rng::with_seed(1), 0);
    for _ in 0..500 {
        let mut part = |is_wild| part(&mut rng, is_wild, &["containers", "env"]);
        let object = Doc::from(part(false));
        let mut settings = json!({"defaults": part(true), "set": part(true), "append": part(true)});
        settings["remove"] = json!([rng.choice(["/a", "/m/b", "/args", "/containers/*/a", "/containers/*/env"])]);
        let once = run(&settings, &object).unwrap_or_else(|error| panic!("{error}: {settings} on {object}"));
        assert_eq!(run(&settings, &once).as_ref(), Ok(&once), "{settings} on {object}");
        assert!(!once.to_string().contains('*'), "{settings} on {object}");
        changed += usize::from(once != object);
    }
    assert!(changed > 450, "{changed}");
}

#[test]
fn what_could_not_be_repeated_is_an_error() {
    let object = Doc::from(json!({"list": [{"a": 1}]}));
    for (settings, expected) in [
        (json!({"remove": ["/list/0"]}), "write * for every entry"),
        (json!({"remove": ["/list/*/a"], "append": {"list": [{"a": 1}]}}), "never settle"),
        (json!({"set": {"list": [{"name": "*"}]}}), "list has no merge key"),
    ] {
        assert!(run(&settings, &object).unwrap_err().contains(expected), "{settings}");
    }
}
