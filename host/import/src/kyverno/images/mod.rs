//! `verifyImages` rules, and what they have in common with ImageValidatingPolicies.

pub mod rule;

use serde_json::Value;

use crate::Converted;

/// Kyverno verifies images after all mutations, which may add or rewrite them.
pub const AFTER_MUTATIONS: i32 = 10_000;
pub const NO_NOTARY: &str = "Notary signatures are not supported; Stile verifies those of cosign";
pub const NO_KMS: &str =
    "a key in a KMS is not supported; export it with `cosign public-key --key URI`, and give its text";
pub const NO_SHA224: &str = "sha224 is not supported";
pub const OWN_LOGINS: &str =
    "its registry credentials and allowInsecureRegistry have no effect, since Stile reads registries with its own";

/// Says what the operator must provide for the policies that read registries.
pub fn advise(converted: &mut Converted) {
    let needs = |capability: &str| converted.resources.iter().any(|it| it["spec"]["capabilities"][capability] == true);
    let (signatures, metadata) = (needs("imageSignatures"), needs("imageMetadata"));
    if signatures || metadata {
        converted
            .notes
            .push("Stile reads registries with its own logins, and not with a Pod's imagePullSecrets".into());
    }
    if signatures {
        let note = "keyless signers, and keys whose transparency log is not ignored, need Sigstore's trusted_root.json \
                    in the chart's sigstore.trustRoot, unless the policy brings its own roots and log keys";
        converted.notes.push(note.into());
    }
}

/// Whether a policy with this `spec` changes objects in any namespace.
pub fn ever_enforces(spec: &Value) -> bool {
    spec["modeOverrides"].as_array().into_iter().flatten().chain([spec]).any(|it| it["mode"] == "enforce")
}

/// A policy that only reports pins nothing, and so cannot hold the lack of a pin against an image.
pub fn without_pinning(settings: &mut Value) {
    if settings["mutateDigest"] != false {
        settings["mutateDigest"] = false.into();
        settings["verifyDigest"] = false.into();
    }
}
