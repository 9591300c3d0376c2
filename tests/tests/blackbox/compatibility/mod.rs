//! What earlier releases compiled, stored and signed. The files here are never changed, only added to.

use std::path::Path;

use serde_json::{Value, json};
use stile_tests::objects::{create, documents, merged, pod, policy, with_request};
use stile_tests::{Run, Workspace, assert_mentions, stile};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/blackbox/compatibility");

fn check(args: &[&str], input: &Value) -> Run {
    let check = stile(&["check", "-o", "json", "-c", "resources-v1.yaml", "--grant-key", "grant-keys-v1.txt"]);
    check.args(args).arg("-").current_dir(Path::new(FOLDER)).stdin(input.to_string())
}

/// It is `tests/policies/hostile` as that was for `stile:policy@1.0.0`, with its source paths blanked.
#[test]
fn a_policy_compiled_for_the_first_wit_still_runs() {
    let (files, module) = (Workspace::new(), format!("{FOLDER}/policy-1.0.0.wasm"));
    let of = |during: &str, behaviour: Value| json!({"module": module, "settings": {"during": during, "behaviour": behaviour}});
    let labelling = of("mutate", json!({"set": {"keys": ["metadata", "labels", "old"], "value": "yes"}}));
    files.write(
        "policies.yaml",
        documents(&[policy("labels", labelling), policy("echo", of("validate", json!({"echo": "operation"})))]),
    );
    let checked = files.stile(&["check", "-o", "json", "-c", "policies.yaml", "-"]).stdin(pod("web").to_string());
    let result = &checked.run().expect_code(1).results()[0];
    assert_eq!(result["object"]["metadata"]["labels"]["old"], "yes");
    assert_eq!(result["violations"][0]["message"], "\"CREATE\"");
    assert_mentions(&stile(&["inspect", &module]).run().expect_code(0).stdout, &["mutate", "validate", "check"]);
}

#[test]
fn stored_resources_still_load_and_apply() {
    let unlabelled = merged(pod("web"), json!({"metadata": {"namespace": "shop"}}));
    let result = &check(&[], &unlabelled).run().expect_code(1).results()[0];
    assert_eq!(result["violations"][0]["policy"], "shop/labels");
}

#[test]
fn a_stored_grant_still_reaches_pods_and_is_still_what_would_be_issued() {
    let stored: Value = serde_json::from_str(include_str!("granted-v1.json")).unwrap();
    let template = &stored["spec"]["template"];
    let pod = merged(merged(pod("agent-1"), template.clone()), json!({"metadata": {"namespace": "default"}}));
    let controller =
        json!({"userInfo": {"username": "system:serviceaccount:kube-system:replicaset-controller"}, "dryRun": false});
    let result = &check(&[], &with_request(create(&pod), controller)).run().expect_code(0).results()[0];
    assert_eq!(result["violations"][0]["exemption"]["requester"], "ana");

    // Another text would start a rollout of every such workload.
    let bare = merged(stored.clone(), json!({"spec": {"template": {"metadata": {"annotations": null}}}}));
    let result = &check(&["--as", "ana"], &bare).run().expect_code(0).results()[0];
    assert_eq!(result["object"]["spec"]["template"], *template);
}

/// Its workload has no history of its grants, and its past revisions are in none.
#[test]
fn a_stored_grant_still_survives_anyones_restart_and_undo() {
    let stored: Value = serde_json::from_str(include_str!("granted-v1.json")).unwrap();
    let files = Workspace::new();
    let updates = |user: &str, old: &Value, template: &Value| {
        let mut new = old.clone();
        new["spec"]["template"] = template.clone();
        let old = files.write("old.json", old.to_string());
        let checked = check(&["--as", user, "--old", old.to_str().unwrap()], &new).run().expect_code(0);
        checked.results()[0]["object"].clone()
    };
    let template = &stored["spec"]["template"];
    let annotated = |key: &str| merged(template.clone(), json!({"metadata": {"annotations": {key: "1"}}}));
    let restarted = annotated("kubectl.kubernetes.io/restartedAt");
    assert_eq!(updates("bob", &stored, &restarted), merged(stored.clone(), json!({"spec": {"template": restarted}})));

    let edited = updates("ana", &stored, &annotated("version"));
    let edited_earlier = merged(edited.clone(), json!({"metadata": {"annotations": null}}));
    let edited_twice = updates("ana", &edited_earlier, &annotated("release"));
    for later in [edited, edited_earlier, edited_twice] {
        assert_ne!(later["spec"]["template"], *template);
        assert_eq!(updates("bob", &later, template)["spec"]["template"], *template);
    }
}

#[test]
fn stored_decision_records_still_replay() {
    let replay = stile(&["replay", "-c", "resources-v1.yaml", "--grant-key", "grant-keys-v1.txt", "records-v1.jsonl"]);
    let output = replay.current_dir(Path::new(FOLDER)).run().expect_code(0);
    assert_eq!(output.stdout, "3 replayed: 0 would change; 0 not replayed\n");
}

/// A built-in that rewords a message turns the entries for it into new violations, and so fails this too.
#[test]
fn a_stored_baseline_still_knows_its_violations() {
    let check = stile(&["check", "--baseline", "baseline-v1.yaml", "baselined-v1.yaml"]);
    assert_eq!(check.current_dir(Path::new(FOLDER)).run().expect_code(0).stderr, "");
}
