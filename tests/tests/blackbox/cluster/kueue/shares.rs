//! A budget beside another budget, and beside `provisioning`.

use serde_json::{Value, json};
use stile_tests::kueue::{self, GPU, builtin_module};

use super::provisioning::{self, expect_no_objects, report, request_of};
use super::scene::Scene;

fn one_gpu() -> Value {
    builtin_module("budget", json!({"resource": GPU, "limit": 1}))
}

pub fn two_budgets_do_not_deadlock(scene: &Scene) {
    let both = ["fleet", "team"];
    both.iter().for_each(|name| scene.add_check(name, json!({"checks": [one_gpu()]})));
    let [holder, early, late] = ["holder", "both-early", "both-late"].map(kueue::workload);
    scene.kueue().submit(&holder, &["team"]);
    scene.expect(&holder, "team", "Ready", "");
    scene.kueue().submit(&early, &both);
    scene.expect(&early, "fleet", "Pending", "waiting for the check team");
    scene.kueue().finish(&holder);
    both.iter().for_each(|check| _ = scene.expect(&early, check, "Ready", ""));

    // However each came to hold one share, one of them gives way.
    scene.kueue().enqueue(&late, &both);
    scene.kueue().edit(&late, |status| status["admissionChecks"][1]["state"] = json!("Ready"));
    scene.kueue().reserve(&late);
    scene.expect(&late, "team", "Pending", "waiting for the check fleet");
    scene.kueue().finish(&early);
    both.iter().for_each(|check| _ = scene.expect(&late, check, "Ready", ""));
    scene.kueue().finish(&late);
}

pub fn nodes_are_bought_only_for_a_job_that_has_its_share(scene: &Scene) {
    scene.add_check("share", json!({"checks": [one_gpu()]}));
    scene.add_check("together", json!({"checks": [provisioning::module(), one_gpu()]}));
    for checks in [&["share", provisioning::CHECK][..], &["together"]] {
        let [first, second] = ["first", "second"].map(|name| kueue::workload(&format!("{}-{name}", checks[0])));
        scene.kueue().submit(&first, checks);
        let request = request_of(scene, &first);
        scene.kueue().submit(&second, checks);
        scene.expect(&second, checks[0], "Pending", "the budget of the cluster is 1");
        scene.settle();
        expect_no_objects(scene, &second);

        report(scene, &request, &["Provisioned"]);
        checks.iter().for_each(|check| _ = scene.expect(&first, check, "Ready", ""));
        scene.kueue().finish(&first);
        request_of(scene, &second);
        scene.cluster.delete(&second);
    }
}
