//! `stile explain -f`.

use serde_json::{Value, json};
use stile_tests::objects::{documents, label_policy, pod, privileged_pod, with_spec, workload};
use stile_tests::{Output, Workspace, assert_mentions, hostile, stile};

use crate::records::{EXPIRES, PASSWORD, anas_exemption, baseline, leaky_policies, secret, sidecar};

fn explain(resources: &[Value], object: &Value, flags: &[&str]) -> Output {
    let files = Workspace::new();
    files.write(hostile::FILE, hostile::MODULE);
    files.write("config.yaml", documents(resources));
    files.stile(&["explain", "-c", "config.yaml", "-f", "-"]).args(flags).stdin(object.to_string()).run()
}

#[test]
fn a_workload_is_followed_through_its_grant_to_its_pod() {
    let resources = [baseline(), sidecar("proxy:1"), anas_exemption(EXPIRES)];
    let deployment = workload("Deployment", &privileged_pod("meshed"));
    let expected = r#"-:1: Deployment default/meshed: CREATE by ana
  Mutate the Deployment
    mesh: not run: it is for other kinds
  Grant: issued to ana for Deployment/meshed, under the Exemption agents
  Validate the Deployment
    baseline: not run: it is for other kinds
  Mutate the Pod built from spec.template
    mesh (enforce): changed
      + spec.containers[1]: {"name":"proxy","image":"proxy:1"}
  Validate the Pod built from spec.template
    baseline (enforce): 1 violation
      -:1: waived by baseline/privileged: spec.template.spec.containers[0].securityContext.privileged: container "app" must not set securityContext.privileged to true (Exemption agents, owner sre@example.com, expires 2999-01-01T00:00:00Z)
  Verdict: allowed
"#;
    assert_eq!(explain(&resources, &deployment, &["--as", "ana"]).expect_code(0).stdout, expected);
    let refused = explain(&resources, &deployment, &["--as", "bob"]).expect_code(1).stdout;
    assert_mentions(&refused, &["Grant: none is issued", "denied by baseline/privileged", "Verdict: denied"]);
}

#[test]
fn each_policy_that_does_not_run_says_why() {
    let resources = [
        label_policy("elsewhere", "a", json!({"kinds": ["Pod"], "namespaces": ["shop"]})),
        label_policy("updates", "a", json!({"kinds": ["Pod"], "operations": ["UPDATE"]})),
        with_spec(baseline(), json!({"podTemplates": "ignore"})),
        with_spec(label_policy("owners", "owner", json!({"kinds": ["Job"]})), json!({"mode": "warn"})),
        sidecar("proxy:1"),
    ];
    assert_mentions(
        &explain(&resources, &workload("Job", &pod("plain")), &[]).expect_code(0).stdout,
        &[
            "elsewhere: not run: it is for other namespaces",
            "updates: not run: it is for other operations",
            "baseline: not run: its podTemplates is ignore",
            "mesh: not run: its objectSelector does not match",
            "owners (warn): 1 violation",
            "Verdict: allowed with warnings",
        ],
    );
}

#[test]
fn a_secrets_data_is_not_shown() {
    let text = explain(&leaky_policies(), &secret(), &[]).expect_code(0).stdout;
    assert_mentions(&text, &["fill (enforce): changed", "audited by quote/", "[redacted]"]);
    assert!(PASSWORD.iter().all(|spelling| !text.contains(spelling)), "{text}");
}

#[test]
fn bad_usage_is_named() {
    for (args, cause) in [
        (&["pod.yaml"][..], "pass -f"),
        (&["pod/web", "-f", "pod.yaml"], "cannot be used with"),
        (&["-f", "missing.yaml"], "missing.yaml"),
        (&["-f", "-"], "no object"),
    ] {
        assert_mentions(&stile(&["explain"]).args(args).run().expect_code(2).stderr, &[cause]);
    }
}
