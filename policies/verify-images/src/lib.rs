//! Requires cosign signatures on container images, and pins their tags to what was signed.

use serde::Serialize;
use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// The registries or repositories whose images must be signed. No other registry is contacted, and other images pass.
    images: Vec<ImagePrefix>,
    /// Public keys in PEM. Any one signer, here or in `keyless`, suffices.
    #[serde(default)]
    keys: Vec<String>,
    /// Identities that sign with a Sigstore certificate.
    #[serde(default)]
    keyless: Vec<Keyless>,
    /// Adds the verified digest to each tag, so that the tag cannot move before the node pulls it.
    #[serde(default)]
    pin_digests: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Keyless {
    /// The URL of the OIDC issuer.
    issuer: String,
    /// The signer's email address or URI.
    subject: Option<String>,
    /// In place of `subject`: a pattern for the whole of it.
    subject_regex: Option<String>,
    /// The text of Sigstore's `trusted_root.json`.
    trust_root: String,
}

fn check_settings(settings: &Settings) -> Result {
    if settings.images.is_empty() || (settings.keys.is_empty() && settings.keyless.is_empty()) {
        return Err(Error::new("give images, and keys or keyless"));
    }
    match settings.keys.iter().position(|key| !key.contains("-----BEGIN PUBLIC KEY-----")) {
        Some(index) => Err(Error::new(format!("keys[{index}] is not the text of a public key in PEM"))),
        None => Ok(()),
    }
}

/// The images of the containers and of the image volumes.
fn images<'r>(pod: &Pod<'r>) -> Result<Vec<(Field<'r>, &'r str)>> {
    let of_containers = pod.containers()?.into_iter().map(|container| container.get("image"));
    let of_volumes = pod.spec().get("volumes").items()?.map(|volume| volume.get("image").get("reference"));
    of_containers
        .chain(of_volumes)
        .filter_map(|field| field.str().map(|text| Some((field, text?))).transpose())
        .collect()
}

/// Calls `visit` with each image that must be signed: its field, its text, and its signed digest or the refusal.
fn verify_each(
    settings: &Settings,
    review: &Review,
    visit: impl Fn(&Field, &str, Result<String, String>) -> Result,
) -> Result {
    let new = images(&review.pod()?)?;
    // An UPDATE that changes no image asks no registry, so an outage there does not stop a label from changing.
    if review.operation()? == Operation::Update {
        let old = images(&Pod::of(review.old_object())?)?;
        if old.iter().map(|(_, text)| text).eq(new.iter().map(|(_, text)| text)) {
            return Ok(());
        }
    }
    for (field, text) in new {
        let verdict = match text.parse::<Image>() {
            Ok(image) if !settings.images.iter().any(|prefix| prefix.matches(&image)) => continue,
            Ok(image) => review.verify_image(&image, json!({"keys": settings.keys, "keyless": settings.keyless}))?,
            Err(error) => Err(error.to_string()),
        };
        visit(&field, text, verdict)?;
    }
    Ok(())
}

fn mutate(settings: &Settings, review: &Review) -> Result {
    if !settings.pin_digests {
        return Ok(());
    }
    verify_each(settings, review, |field, text, verdict| match verdict {
        Ok(digest) if !text.contains('@') => review.set(field, format!("{text}@{digest}")),
        _ => Ok(()),
    })
}

fn validate(settings: &Settings, review: &Review) -> Result {
    verify_each(settings, review, |field, text, verdict| {
        if let Err(reason) = verdict {
            review.violation(
                "signature",
                field,
                format!("\"{text}\" is refused: {reason}; use an image that a trusted signer has signed"),
            );
        }
        Ok(())
    })
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    subresources: ["ephemeralcontainers"],
    capabilities: ["imageSignatures"],
    rules: [("signature", "Each image under `images` is signed by one of the signers")],
    check_settings: check_settings,
    mutate: mutate,
    validate: validate,
}
