//! What `reconcile` hooks would write, and what they may not.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, documents, merged, namespace, policy, stile_config, team_policy, with_spec};
use stile_tests::{Output, WRITER, Workspace, assert_mentions};

use super::{FORMATS, column};

const PASSWORD: &str = "hunter2-hunter2";
const ENCODED: &str = "aHVudGVyMi1odW50ZXIy";

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

fn secret(namespace: &str, name: &str) -> Value {
    merged(object("Secret", namespace, name), json!({"stringData": {"password": PASSWORD}}))
}

/// A trigger in `shop`, for which the writer asks for what `script` lists.
fn scripted(script: Value) -> Value {
    merged(object("ConfigMap", "shop", "script"), json!({"data": {"script": script.to_string()}}))
}

fn writer() -> Value {
    let write = ["core/ConfigMap", "core/Secret", "core/Namespace"];
    policy("writer", json!({"module": "./writer.wasm", "capabilities": {"write": write}}))
}

fn copier(from: &str) -> Value {
    let copy = json!({"copy": [{"apiVersion": "v1", "kind": "Secret", "namespace": from, "name": "pull"}]});
    let capabilities = json!({"lookup": ["core/Secret"], "write": ["core/Secret"]});
    with_spec(builtin("copier", "generate", copy), json!({"capabilities": capabilities}))
}

fn check(config: &[Value], context: &[Value], inputs: &[Value], format: &str) -> Output {
    let workspace = Workspace::new();
    workspace.write("writer.wasm", WRITER);
    workspace.write("config.yaml", documents(config));
    workspace.write("context.yaml", documents(context.iter().chain([&namespace("shop", json!({}))])));
    workspace.write("input.yaml", documents(inputs));
    workspace.stile(&["check", "-c", "config.yaml", "--context", "context.yaml", "-o", format, "input.yaml"]).run()
}

fn error(result: &Value) -> &str {
    assert_eq!(result["writes"], json!([]), "{result}");
    result["errors"][0]["message"].as_str().unwrap_or_default()
}

#[test]
fn check_shows_what_would_be_made_changed_and_deleted() {
    let [new, edited, old, taken, adopted] =
        ["new", "edited", "old", "taken", "adopted"].map(|name| object("ConfigMap", "shop", name));
    let script = json!({"objects": [new, taken, adopted], "adopt": {"by": "peer"}, "edit": [edited], "delete": [old]});
    let context = [edited, old, taken, merged(adopted, json!({"metadata": {"labels": {"by": "peer"}}}))];
    let run = |mode: &str, format| {
        check(&[with_spec(writer(), json!({"mode": mode}))], &context, &[scripted(script.clone())], format)
            .expect_code(0)
    };

    let results = run("enforce", "json").results();
    let writes = results[0]["writes"].as_array().unwrap();
    assert_eq!(column(writes, "action"), json!(["apply", "apply", "patch", "delete"]));
    assert_eq!(writes[0], json!({"policy": "writer", "action": "apply", "object": new, "enforced": true}));
    assert_eq!(writes[2]["object"]["metadata"]["labels"], json!({"edited": "yes"}));
    assert_eq!(results[0]["violations"][0]["rule"], "conflict");
    assert_mentions(
        &run("audit", "text").stdout,
        &[
            "audited by writer/conflict: ConfigMap shop/taken is left alone",
            "patch ConfigMap shop/edited by writer, once it is enforced\n    + metadata.labels",
            "delete ConfigMap shop/old",
        ],
    );
}

#[test]
fn one_write_that_is_not_allowed_stops_them_all() {
    let good = object("ConfigMap", "shop", "good");
    let faults = [
        (object("Pod", "shop", "web"), "capabilities.write does not list core/Pod"),
        (object("ConfigMap", "", "a"), "needs a namespace"),
        (object("Namespace", "shop", "a"), "has no namespace"),
        (object("ConfigMap", "shop", "../secrets/a"), "cannot be an object's name"),
        (object("ConfigMap", "shop/secrets", "a"), "cannot be an object's namespace"),
        (object("ConfigMap", "shop", ""), "has no name"),
        (json!("text"), "has no apiVersion"),
        (merged(good.clone(), json!({"data": {"a": "b"}})), "two different writes"),
    ];
    let inputs: Vec<Value> = faults.iter().map(|(bad, _)| scripted(json!({"objects": [good, bad]}))).collect();
    let results = check(&[writer()], &[], &inputs, "json").expect_code(0).results();
    for (result, (_, problem)) in results.iter().zip(&faults) {
        assert_mentions(error(result), &[problem]);
    }
    let both = scripted(json!({"objects": [good], "delete": [good]}));
    assert_mentions(error(&check(&[writer()], &[], &[both], "json").results()[0]), &["both makes and deletes"]);
}

#[test]
fn no_format_shows_the_data_of_a_secret_that_is_written() {
    let quoting = merged(object("ConfigMap", "shop", "url"), json!({"data": {"url": format!("db://a:{PASSWORD}@db")}}));
    let settings = json!({"settings": {"objects": [merged(quoting, json!({"metadata": {"namespace": null}}))]}});
    let write = json!({"capabilities": {"write": ["core/Secret", "core/ConfigMap"]}});
    let config = [with_spec(with_spec(copier("platform"), settings), write)];
    for format in FORMATS {
        let output = check(&config, &[secret("platform", "pull")], &[namespace("a", json!({}))], format).expect_code(0);
        let text = format!("{}{}", output.stdout, output.stderr);
        assert!(!text.contains(PASSWORD) && !text.contains(ENCODED), "{text}");
        if format == "json" {
            let data = [0, 1].map(|at| output.results()[0]["writes"][at]["object"]["data"].clone());
            assert_eq!(data, [json!({"url": "[redacted]"}), json!({"password": "[redacted]"})]);
        }
    }
}

#[test]
fn a_team_reads_and_writes_only_the_open_kinds_in_its_namespace() {
    let of_team = |policy| team_policy(with_spec(policy, json!({"match": {"kinds": ["core/ConfigMap"]}})), "shop");
    let open = stile_config(json!({"teamWritableKinds": ["core/Secret", "core/ConfigMap", "core/Namespace"]}));
    let context = [secret("bank", "pull")];
    let run = |policy, inputs: &[Value]| check(&[open.clone(), of_team(policy)], &context, inputs, "json").results();

    let closed = check(&[of_team(copier("bank"))], &context, &[scripted(json!({}))], "json").expect_code(2);
    assert_mentions(&closed.stderr, &["spec.capabilities.write", "teamWritableKinds"]);
    assert_mentions(error(&run(copier("bank"), &[scripted(json!({}))])[0]), &["looked up core/Secret outside shop"]);

    let inputs = [
        scripted(json!({"objects": [object("ConfigMap", "shop", "own")]})),
        scripted(json!({"objects": [object("ConfigMap", "bank", "a")]})),
        scripted(json!({"edit": [object("Secret", "bank", "pull")]})),
        scripted(json!({"delete": [namespace("shop", json!({}))]})),
    ];
    let results = run(writer(), &inputs);
    assert_eq!(results[0]["writes"][0]["policy"], "shop/writer");
    results[1..].iter().for_each(|result| assert_mentions(error(result), &["writes only in shop"]));
}

#[test]
fn a_team_looks_nothing_up_during_admission() {
    let hosts = builtin("hosts", "unique-ingress-host", json!({}));
    let kinds = json!(["networking.k8s.io/Ingress"]);
    let hosts = team_policy(with_spec(hosts, json!({"capabilities": {"lookup": kinds}})), "shop");
    let ingress = stile_tests::objects::in_namespace(stile_tests::objects::ingress("a", "a.test"), "shop");
    let results = check(&[stile_config(json!({"teamWritableKinds": kinds})), hosts], &[], &[ingress], "json").results();
    assert_mentions(error(&results[0]), &["it looked up networking.k8s.io/Ingress"]);
}

#[test]
fn exempted_bypassed_and_unselected_objects_trigger_nothing() {
    let spec = json!({"policies": [{"name": "copier"}], "namespaces": ["lab"], "owner": "sre", "reason": "it has its own", "expires": "never"});
    let exemption =
        json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": "lab"}, "spec": spec});
    let conditions = json!([{"name": "not-test", "expression": "object.metadata.name != 'test'"}]);
    let config = [with_spec(copier("platform"), json!({"match": {"conditions": conditions}})), exemption];
    let inputs = ["a", "lab", "kube-system", "test"].map(|name| namespace(name, json!({})));
    let results = check(&config, &[secret("platform", "pull")], &inputs, "json").expect_code(0).results();
    let counts: Vec<usize> = results.iter().map(|result| result["writes"].as_array().unwrap().len()).collect();
    assert_eq!(counts, [1, 0, 0, 0]);
    assert_mentions(&results[1]["notes"].to_string(), &["Exemption lab"]);
}

#[test]
fn a_policy_that_could_not_work_is_refused() {
    let change = |fields| with_spec(writer(), fields);
    for (refused, mentions) in [
        (change(json!({"reconcile": {"schedule": "daily"}})), ["spec.reconcile.schedule", "five fields"]),
        (change(json!({"reconcile": {"schedule": "0 0 30 2 *"}})), ["spec.reconcile.schedule", "no day"]),
        (change(json!({"match": {"kinds": ["*"]}})), ["spec.match.kinds", "wildcard"]),
        (change(json!({"capabilities": {"write": []}})), ["spec.capabilities.write", "list the kinds"]),
        (
            with_spec(copier("a"), json!({"capabilities": {"lookup": []}})),
            ["spec.settings.copy[0]", "capabilities.lookup"],
        ),
        (
            with_spec(builtin("a", "pod-security", json!({})), json!({"reconcile": {"when": "onChange"}})),
            ["spec.reconcile", "no reconcile hook"],
        ),
    ] {
        assert_mentions(&check(&[refused], &[], &[scripted(json!({}))], "text").expect_code(2).stderr, &mentions);
    }
}

#[test]
fn explain_and_lint_know_a_policy_that_only_writes() {
    let workspace = Workspace::new();
    workspace.write("config.yaml", with_spec(copier("bank"), json!({"match": {"operations": ["DELETE"]}})).to_string());
    workspace.write("input.yaml", documents(&[secret("bank", "pull"), namespace("shop", json!({}))]));
    let explained = workspace.stile(&["explain", "-c", "config.yaml", "-f", "input.yaml"]).run().expect_code(0);
    assert_mentions(&explained.stdout, &["Once it is stored\n    apply Secret shop/pull by copier"]);
    let linted = workspace.stile(&["lint", "config.yaml", "-o", "json"]).run().expect_code(0).json();
    assert_eq!(linted["findings"][0]["check"], "unused-operations");
}

#[test]
fn a_suite_fails_on_a_write_that_is_missing_extra_or_different() {
    let [kept, extra, missing] = ["kept", "extra", "missing"].map(|name| secret("shop", name));
    let other = merged(object("Secret", "shop", "kept"), json!({"data": {"password": "b3RoZXI="}}));
    let writes = json!([{"action": "apply", "object": other}, {"action": "delete", "object": missing}]);
    let case = json!({"name": "a", "object": scripted(json!({"objects": [kept, extra]})), "expect": {"verdict": "allowed", "writes": writes}});
    let workspace = Workspace::new();
    workspace.write("policy.wasm", WRITER);
    workspace.write("a.test.yaml", json!({"capabilities": {"write": ["Secret"]}, "cases": [case]}).to_string());
    let stdout = workspace.stile(&["test"]).run().expect_code(1).stdout;
    assert_mentions(
        &stdout,
        &["data differs, and is not shown", "- delete Secret shop/missing", "+ apply Secret shop/extra"],
    );
    assert!(!stdout.contains(ENCODED), "{stdout}");
}
