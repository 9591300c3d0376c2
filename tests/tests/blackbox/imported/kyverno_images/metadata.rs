use serde_json::json;
use stile_tests::registry::Registry;

use super::{admit, admitted_image, cel_policy, cluster_policy, serve};

#[test]
fn a_rule_reads_an_images_manifest_and_configuration() {
    let registry = Registry::start();
    let [root, plain] =
        [("root", "--user=0"), ("plain", "--user=7")].map(|(name, user)| registry.push_image_with(name, &[user]));
    let each = |path: &str| {
        let context =
            json!([{"name": "found", "imageRegistry": {"reference": "{{ element.image }}", "jmesPath": path}}]);
        json!({"list": "request.object.spec.containers", "context": context})
    };
    let (mut user, mut resolved) = (each("configData.config.User"), each("resolvedImage"));
    user["deny"] = json!({"conditions": [{"key": "{{ found }}", "operator": "Equals", "value": "0"}]});
    resolved["patchStrategicMerge"] =
        json!({"spec": {"containers": [{"name": "{{ element.name }}", "image": "{{ found }}"}]}});
    let expression = "object.spec.containers.all(it, cel.bind(found, image.GetMetadata(it.image), \
        found.config.config.User != '0' && found.manifest.layers.size() == 1 && found.tag == '1' \
        && found.resolvedImage == it.image + '@' + found.digest))";
    let policies = [
        cluster_policy("user", json!({"validate": {"message": "runs as root", "foreach": [user]}})),
        cluster_policy("resolve", json!({"mutate": {"foreach": [resolved]}})),
        cel_policy(
            "ValidatingPolicy",
            "cel",
            json!({"validations": [{"expression": expression, "message": "runs as root"}]}),
        ),
    ];
    let server = serve(&registry, &policies);
    for policy in ["user", "cel"] {
        admit(&server, policy, &plain).expect_unchanged();
        admit(&server, policy, &root).expect_denied(&["runs as root"]);
        admit(&server, policy, &format!("{}/absent:1", registry.address())).expect_denied(&["no such image"]);
    }
    let by_digest = format!("{}/plain@{}", registry.address(), registry.digest_of(&plain));
    assert_eq!(admitted_image(admit(&server, "resolve", &plain)), by_digest);
}
