//! Kubewarden's other execution modes, with the guest in `tests/policies/wasi-guest` and with Rego that OPA compiles.

use serde_json::{Value, json};
use stile_tests::cluster::program;
use stile_tests::objects::{documents, labelled, merged, pod};
use stile_tests::{Output, Run, Workspace};

use super::kubewarden::{CHECK, annotated, expect, files, policy};

const COMMAND: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/wasi-guest.wasm"));

fn command() -> Vec<u8> {
    annotated(COMMAND, &json!({"executionMode": "wasi"}))
}

fn check(module: &[u8], settings: Value, changes: Value, input: &Value) -> Output {
    files(module, &policy(settings, changes), input).stile(&CHECK).run()
}

fn reading(api_version: &str, kind: &str) -> Value {
    json!({"contextAwareResources": [{"apiVersion": api_version, "kind": kind}]})
}

fn opa(folder: &Workspace, args: &[&str]) -> Output {
    Run::new(program("opa")).args(args).current_dir(folder.root()).run().expect_code(0)
}

/// The rule `main` of `rules`, as OPA compiles it.
fn compiled(mode: &str, rules: &str) -> Vec<u8> {
    let folder = Workspace::new();
    folder.write("policy.rego", format!("package policy\n{rules}"));
    opa(&folder, &["build", "--target=wasm", "--entrypoint=policy/main", "policy.rego"]);
    Run::new(program("tar")).args(["-xzf", "bundle.tar.gz"]).current_dir(folder.root()).run().expect_code(0);
    annotated(&std::fs::read(folder.path("policy.wasm")).unwrap(), &json!({"executionMode": mode}))
}

#[test]
fn a_wasi_command_judges_mutates_and_calls_the_host() {
    let (none, act) = (json!({}), |what: &str| json!({"do": what}));
    let get = |name| {
        let query = json!({"api_version": "v1", "kind": "ConfigMap", "namespace": "a", "name": name});
        json!({"do": "call", "name": "get_resource", "with": query})
    };
    for (settings, changes, code, words) in [
        (act("label"), json!({"mutating": true}), 0, "seen"),
        (act("label"), none.clone(), 1, "not declared as mutating"),
        (get("two"), reading("v1", "ConfigMap"), 1, r#"status 0: {"apiVersion":"v1""#),
        (get("nine"), reading("v1", "ConfigMap"), 1, "status 1"),
        (act("loop"), json!({"timeoutEvalSeconds": 1}), 1, "time limit of 1s"),
        (act("flood"), none.clone(), 1, "limit of 4 MiB"),
        (act("exit"), none.clone(), 1, "exited with status 3, after it logged: last words"),
        (none.clone(), none, 2, "say what to do"),
    ] {
        expect(check(&command(), settings, changes, &pod("web")), code, words);
    }
}

#[test]
fn can_i_is_answered_by_the_roles_in_the_context() {
    let rbac = |kind: &str, name: &str, rest: Value| {
        merged(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": name}}), rest)
    };
    let rule = json!({"apiGroups": [""], "resources": ["*/log"], "verbs": ["get"]});
    let gathering = json!({"clusterRoleSelectors": [{"matchLabels": {"part-of": "debug"}}]});
    let binding = json!({
        "metadata": {"namespace": "a"},
        "roleRef": {"kind": "ClusterRole", "name": "debug"},
        "subjects": [{"kind": "ServiceAccount", "name": "robot"}],
    });
    let context = documents(&[
        labelled(rbac("ClusterRole", "logs", json!({"rules": [rule]})), json!({"part-of": "debug"})),
        rbac("ClusterRole", "debug", json!({"aggregationRule": gathering})),
        rbac("RoleBinding", "robots", binding),
    ]);
    for (home, namespace, subresource, allowed) in
        [("a", "a", "log", true), ("b", "a", "log", false), ("a", "b", "log", false), ("a", "a", "", false)]
    {
        let attributes = json!({"namespace": namespace, "verb": "get", "resource": "pods", "subresource": subresource});
        let review = json!({"user": format!("system:serviceaccount:{home}:robot"), "resource_attributes": attributes});
        let settings = json!({"do": "call", "name": "can_i", "with": {"subject_access_review": review}});
        let asking = policy(settings, reading("authorization.k8s.io/v1", "SubjectAccessReview"));
        let files = files(&command(), &asking, &pod("web"));
        files.write("cluster.yaml", &context);
        expect(files.stile(&CHECK).run(), 1, &format!(r#"status 0: {{"allowed":{allowed}"#));
    }
}

#[test]
fn gatekeepers_rego_gets_parameters_and_an_inventory_within_limits() {
    let module = compiled(
        "gatekeeper",
        r#"main contains {"msg": sprintf("it lacks %v", [missing])} if {
            missing := {key | some key in input.parameters.labels; not input.review.object.metadata.labels[key]}
            count(missing) > 0
        }
        main contains {"msg": sprintf("%s is taken in %s", [input.review.name, home])} if {
            data.inventory.namespace[home].v1.ConfigMap[input.review.name]
        }
        main contains {"msg": "counted"} if count(numbers.range(1, input.parameters.upTo)) > 0
        main contains {"msg": "searched"} if {
            all := numbers.range(1, input.parameters.cube)
            some a in all; some b in all; some c in all
            [a, b, c] == [b, c, 0]
        }"#,
    );
    let labels = json!({"labels": ["tier", "owner"]});
    expect(check(&module, labels, json!({}), &pod("web")), 1, r#"it lacks {"owner", "tier"}"#);
    expect(check(&module, json!({}), reading("v1", "ConfigMap"), &pod("three")), 1, "three is taken in b");
    check(&module, json!({}), reading("v1", "ConfigMap"), &pod("web")).expect_code(0);
    check(&module, json!({}), json!({}), &pod("three")).expect_code(0);
    let patient = json!({"timeoutEvalSeconds": 25});
    expect(check(&module, json!({"upTo": 100_000_000}), patient, &pod("web")), 1, "memory limit");
    let output = check(&module, json!({"cube": 3000}), json!({"timeoutEvalSeconds": 1}), &pod("web"));
    expect(output, 1, "limit of");
}

#[test]
fn opas_rego_answers_with_a_review_and_its_functions_agree_with_opa() {
    const CALLS: &str = r#"[
        sprintf("%s|%5d|%-4s|%.2f|%q|%x|%v|%v|%03d|%%|%v", ["a", 7, "b", 1.5, "c", 255, {"k": [1, null]}, {10, 9}, -4, set()]),
        base64url.encode_no_pad("a?b"), hex.encode("hi"), hex.decode("6869"), json.is_valid("{"), glob.quote_meta("*.a"),
        urlquery.encode("a b*~&"), urlquery.decode("a+b%26&"), urlquery.encode_object({"b": ["1", "2"], "a": " "}),
        urlquery.decode_object("a=1&a=2"), semver.compare("1.2.0-rc.1", "1.2.0"), semver.is_valid("v1"),
        regex.split(", *", "a, b,"), regex.split("", "ab"), regex.find_n("[0-9]+", "1 22 3", 2),
        regex.template_match("urn:{[a-z]{2}}.x", "urn:ab.x", "{", "}"), time.now_ns() > 0,
        time.date([time.parse_rfc3339_ns("2030-01-01T02:00:00Z"), "America/New_York"]),
        json.patch({"a": [1]}, [{"op": "add", "path": "a/-", "value": 2}, {"op": "copy", "from": ["a", 0], "path": "/b"}]),
        [undefined | undefined := hex.decode("z")],
    ]"#;
    let rules = format!(
        r#"message := "it differs from OPA" if {CALLS} != data.expected
        else := sprintf("%s is taken", [input.request.name]) if data.kubernetes.configmaps.a[input.request.name]
        else := ""
        main := {{"response": {{"allowed": message == "", "status": {{"message": message}}, "warnings": ["mind"]}}}}"#
    );
    let module = compiled("opa", &rules);
    let expected = opa(&Workspace::new(), &["eval", "--format=raw", CALLS]).json();
    assert_eq!(expected.as_array().map(Vec::len), Some(20));
    let run =
        |expected: &Value, name| check(&module, json!({"expected": expected}), reading("v1", "ConfigMap"), &pod(name));
    expect(run(&expected, "web"), 0, "mind");
    expect(run(&expected, "two"), 1, "two is taken");
    expect(run(&json!([]), "web"), 1, "it differs from OPA");
}

#[test]
fn a_function_that_the_host_lacks_is_refused_by_name() {
    let module = compiled("gatekeeper", r#"main contains {"msg": crypto.md5(input.review.name)}"#);
    expect(check(&module, json!({}), json!({}), &pod("web")), 2, "not supported: crypto.md5");
}
