//! An interpreter's instance serves many evaluations, and none finds anything of an earlier one.

use std::collections::HashSet;

use serde_json::{Value, json};
use stile_tests::objects::{create, merged, pod};

use super::modules::{JS, PYTHON, serve};

/// How an evaluation ends, and what the denial then says.
const ENDINGS: [(&str, Option<&str>); 7] = [
    ("return", None),
    ("large", None),
    ("raise", Some("on purpose")),
    ("print", None),
    ("grow", None),
    ("exhaust", Some("memory limit")),
    ("loop", Some("time limit")),
];

fn keeps_nothing(module: &[u8]) {
    let server = serve(module);
    let hide = |ending: &str| {
        let annotations = json!({"secret": format!("psst-{ending}"), "ending": ending});
        server.mutate(&create(&merged(pod("hide"), json!({"metadata": {"annotations": annotations}}))))
    };
    let (mut random, mut configured, mut evaluations) = (HashSet::new(), HashSet::new(), 0);
    let mut assert_nothing_is_found = |after: &str| {
        let object = hide("return").expect_allowed().object;
        let saw: Value = serde_json::from_str(object["metadata"]["annotations"]["saw"].as_str().unwrap()).unwrap();
        assert_eq!(saw["found"], json!([]), "after {after}");
        for number in saw["random"].as_array().unwrap() {
            assert!(random.insert(number.to_string()), "{number} is repeated after {after}");
        }
        configured.insert(saw["configured"].to_string());
        evaluations += 1;
    };
    for (ending, denial) in ENDINGS {
        match denial {
            Some(text) => _ = hide(ending).expect_denied(&[text]),
            None => _ = hide(ending).expect_allowed(),
        }
        (0..4).for_each(|_| assert_nothing_is_found(ending));
    }
    // On a busy machine, an instance is now and then discarded for overrunning its slice.
    let instances = configured.len();
    assert!((2..evaluations * 3 / 4).contains(&instances), "{instances} instances for {evaluations} evaluations");
}

#[test]
fn a_python_policy_finds_nothing_of_an_earlier_secret() {
    keeps_nothing(&PYTHON);
}

#[test]
fn a_js_policy_finds_nothing_of_an_earlier_secret() {
    keeps_nothing(&JS);
}
