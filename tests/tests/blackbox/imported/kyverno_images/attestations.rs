use serde_json::json;
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::merged;
use stile_tests::registry::Registry;

use super::{admit, admitted_image, cel_attestor, cel_policy, key_entry, serve, verify_images};

const SCAN: &str = "https://example.com/scan/v1";

#[test]
fn every_statement_of_the_type_must_meet_the_conditions() {
    let registry = Registry::start();
    let [clean, rescanned, other] = ["clean", "rescanned", "other"].map(|name| registry.push_image(name));
    let scanner = Cosign::generate().for_registry(&registry);
    scanner.attest_with(&clean, Format::Tag, SCAN, &json!({"critical": 0, "tool": "a", "of": "clean"}));
    for critical in [0, 3] {
        scanner.attest_with(&rescanned, Format::Bundle, SCAN, &json!({"critical": critical, "of": "rescanned"}));
    }
    scanner.attest_with(&other, Format::Bundle, "https://example.com/other/v1", &json!({"critical": 0}));

    let attestors = json!([{"entries": [key_entry(&scanner.public_key_pem())]}]);
    let scan = |more| json!([merged(json!({"name": "scan", "type": SCAN, "attestors": attestors}), more)]);
    let conditions = json!([{"all": [
        {"key": "{{ critical }}", "operator": "Equals", "value": 0, "message": "{{ critical }} critical findings"},
        {"key": "{{ of }}", "operator": "Equals", "value": "{{ image.name }}"},
    ]}]);
    let is_a = json!([{"any": [{"key": "{{ tool }}", "operator": "Equals", "value": "a"}]}]);
    let deny = json!({"conditions": {"any": [{"key": "{{ scan.tool }}", "operator": "Equals", "value": "a"}]}});
    let validate = json!({"message": "{{ scan.tool }} is retired", "deny": deny});
    let cel = |tool: &str| {
        json!({
            "variables": [{"name": "key", "expression": json!(scanner.public_key_pem()).to_string()}],
            "attestors": [merged(cel_attestor("scanner", &scanner), json!({"cosign": {"key": {"data": "", "expression": "variables.key"}}}))],
            "attestations": [{"name": "scan", "intoto": {"type": SCAN}}],
            "validations": [
                {"expression": "images.containers.all(it, verifyAttestationSignatures(it, attestations.scan, [attestors.scanner]) > 0)", "message": "no scan"},
                {"expression": format!("images.containers.all(it, extractPayload(it, attestations.scan).predicate.tool == '{tool}')"), "message": "another tool"},
            ],
        })
    };
    let policies = [
        verify_images("scanned", json!({"attestations": scan(json!({"conditions": conditions}))})),
        verify_images("tool", json!({"attestations": scan(json!({"conditions": is_a}))})),
        verify_images("retired", json!({"attestations": scan(json!({})), "validate": validate})),
        verify_images("signed", json!({"attestors": attestors})),
        verify_images("bundle", json!({"attestors": attestors, "type": "SigstoreBundle"})),
        cel_policy("ImageValidatingPolicy", "cel-a", cel("a")),
        cel_policy("ImageValidatingPolicy", "cel-b", cel("b")),
    ];
    let server = serve(&registry, &policies);

    assert_eq!(admitted_image(admit(&server, "scanned", &clean)), format!("{clean}@{}", registry.digest_of(&clean)));
    admit(&server, "scanned", &rescanned).expect_denied(&[SCAN, "3 critical findings"]);
    admit(&server, "scanned", &other).expect_denied(&["scanned.rule/signature", SCAN]);
    admit(&server, "tool", &rescanned).expect_denied(&["tool.rule/signature", "cannot be checked"]);
    admit(&server, "retired", &clean).expect_denied(&["a is retired"]);
    admit(&server, "signed", &other).expect_denied(&["unsigned"]);
    admit(&server, "bundle", &other).expect_allowed();
    admit(&server, "cel-a", &clean).expect_allowed();
    admit(&server, "cel-a", &other).expect_denied(&["no scan"]);
    admit(&server, "cel-b", &clean).expect_denied(&["another tool"]);

    // As in Kyverno, extractPayload gives the last statement, and validate.deny reads the first. Bundles have no order.
    let image = registry.push_image("twice");
    for tool in ["a", "b"] {
        scanner.attest_with(&image, Format::Tag, SCAN, &json!({"tool": tool}));
    }
    admit(&server, "cel-a", &image).expect_denied(&["another tool"]);
    admit(&server, "cel-b", &image).expect_allowed();
    admit(&server, "retired", &image).expect_denied(&["a is retired"]);
}
