//! A signature that the real `cosign` made, in a registry whose referrers API has pages.

use std::collections::HashMap;

use serde_json::{Value, json};
use stile_tests::cosign::{Cosign, Format};
use stile_tests::registry::digest;
use stile_tests::stub::{Stub, response};
use stile_tests::{Output, assert_mentions, hostile};

use super::user::empty_registry;

#[test]
fn a_signature_is_found_on_any_page_and_among_many_other_referrers() {
    let (real, user, reference) = empty_registry();
    user.push(&reference);
    let cosign = Cosign::generate().env("DOCKER_CONFIG", real.docker_config()).env("SSL_CERT_FILE", real.ca_file());
    cosign.sign(&reference, Format::Bundle);
    let copy = |what: &str, name: &str| {
        user.tool("crane", &[what, &format!("{}/team/policy{name}", real.address())]).stdout.into_bytes()
    };
    let parse = |json: &[u8]| serde_json::from_slice::<Value>(json).unwrap();
    let by_digest = |entry: &Value| format!("@{}", entry["digest"].as_str().unwrap());
    let module = copy("manifest", ":v1");
    let signature = parse(&copy("manifest", &format!(":{}", digest(&module).replace(':', "-"))))["manifests"][0].take();
    let manifest = copy("manifest", &by_digest(&signature));
    let bundle = copy("blob", &by_digest(&parse(&manifest)["layers"][0]));
    let mut stored: HashMap<String, Vec<u8>> =
        [module.clone(), manifest, bundle, hostile::MODULE.to_vec()].map(|bytes| (digest(&bytes), bytes)).into();
    stored.insert("v1".into(), module);

    // `next` gives the number of the page after one, if there is any.
    let inspect = |pages: Vec<Vec<Value>>, next: fn(usize) -> Option<usize>| -> Output {
        let stored = stored.clone();
        let registry = Stub::start(None, move |target, out| {
            if !target.contains("/referrers/") {
                let found = stored.get(target.rsplit('/').next().unwrap());
                return out.write_all(&found.map_or(response(404, "", b""), |bytes| response(200, "", bytes)));
            }
            let page = target.split_once("?page=").map_or(0, |(_, number)| number.parse().unwrap());
            let link = next(page).map(|next| format!("link: <?page={next}>; rel=\"next\"\r\n")).unwrap_or_default();
            out.write_all(&pages.get(page).map_or(response(403, "", b""), |listed| {
                response(200, &link, json!({"manifests": listed}).to_string().as_bytes())
            }))
        });
        let address = registry.address.to_string();
        let run = user.stile(&["inspect", "--plain-http", &address, &format!("oci://{address}/team/policy:v1")]);
        run.arg("--key").arg(cosign.public_key()).run()
    };
    let others = |fields: Value| -> Vec<Value> {
        let entry = |number: u16| json!({"digest": digest(&number.to_be_bytes()), "size": 2});
        (0..300).map(|number| stile_tests::objects::merged(entry(number), fields.clone())).collect()
    };
    let scans = others(json!({"artifactType": "application/sarif+json"}));
    let attestations =
        others(json!({"annotations": {"dev.sigstore.bundle.predicateType": "https://slsa.dev/provenance/v1"}}));
    let of_three = |page| (page < 2).then_some(page + 1);

    inspect(vec![scans.clone(), vec![signature.clone()], attestations.clone()], of_three).expect_code(0);
    inspect(vec![vec![], vec![], vec![signature]], of_three).expect_code(0);
    let refusal = |output: Output| {
        assert_ne!(output.code, 0, "{output:?}");
        output.stdout + &output.stderr
    };
    assert_mentions(&refusal(inspect(vec![scans, vec![], attestations], of_three)), &["unsigned"]);
    assert_mentions(&refusal(inspect(vec![vec![]], of_three)), &["403"]);
    assert_mentions(&refusal(inspect(vec![vec![]], |_| Some(0))), &["100 pages"]);
}
