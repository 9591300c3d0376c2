//! Limits where images come from, and how they are pinned.

use std::fmt::Display;

use stile_policy::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// Registries or repositories, each with all below it. Unset allows all, and `[]` allows none.
    allow: Option<Vec<ImagePrefix>>,
    /// Refuses the tag `latest`, written or implied, unless a digest pins the image.
    forbid_latest: bool,
    /// Refuses an image without a digest.
    require_digest: bool,
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let pod = review.pod()?;
    for container in pod.containers()? {
        check(settings, review, &container, &container.get("image"))?;
    }
    for volume in pod.spec().get("volumes").items()? {
        let reference = volume.get("image").get("reference");
        if reference.is_set()? {
            let name = volume.get("name").str()?.unwrap_or_default();
            check(settings, review, &format_args!("volume \"{name}\""), &reference)?;
        }
    }
    Ok(())
}

fn check(settings: &Settings, review: &Review, owner: &dyn Display, field: &Field) -> Result {
    let text = field.str()?.unwrap_or_default();
    let image: Image = match text.parse() {
        Ok(image) => image,
        Err(error) => {
            review.violation("registry", field, format!("{owner}: {error}"));
            return Ok(());
        }
    };
    let report = |rule, advice: &str| review.violation(rule, field, format!("{owner} uses \"{text}\"; {advice}"));
    match settings.allow.as_deref() {
        Some([]) => report("registry", "no image is allowed here"),
        Some(allow) if !allow.iter().any(|prefix| prefix.matches(&image)) => {
            let allowed: Vec<String> = allow.iter().map(ToString::to_string).collect();
            report("registry", &format!("use an image from {}", allowed.join(" or ")));
        }
        _ => {}
    }
    if settings.forbid_latest && image.is_latest() {
        report("latest", "name a tag other than latest, or a digest");
    }
    if settings.require_digest && image.digest().is_none() {
        report("digest", "pin it by adding @sha256:<digest>");
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    rules: [
        ("registry", "Every image has a valid name, under a prefix in `allow`"),
        ("latest", "With `forbidLatest`, no image follows the tag latest"),
        ("digest", "With `requireDigest`, every image has a digest"),
    ],
    validate: validate,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(settings: &Value, image: &str) -> Vec<String> {
        let pod = json!({"spec": {"containers": [{"name": "app", "image": image}]}});
        let violations = POLICY.with_settings(settings.clone()).unwrap().validate(pod).unwrap();
        violations.into_iter().map(|violation| violation.rule).collect()
    }

    #[test]
    fn prefixes_match_whole_segments_of_the_normal_name() {
        let settings = json!({"allow": ["example.com/team", "docker.io/nginx"]});
        for image in ["example.com/team/a:1", "nginx", "docker.io/nginx", "index.docker.io/library/nginx"] {
            assert!(rules(&settings, image).is_empty(), "{image}");
        }
        for image in ["example.com/team-x/a", "example.com.other.test/team/a", "example.com/team/../a", ""] {
            assert_eq!(rules(&settings, image), ["registry"], "{image}");
        }
    }

    #[test]
    fn unset_allows_all_and_empty_allows_none() {
        assert!(rules(&json!({}), "nginx").is_empty());
        assert_eq!(rules(&json!({"allow": []}), "nginx"), ["registry"]);
    }

    #[test]
    fn a_port_is_not_a_tag_and_a_digest_wins() {
        let settings = json!({"forbidLatest": true, "requireDigest": true});
        assert_eq!(rules(&settings, "host:5000/app"), ["latest", "digest"]);
        assert_eq!(rules(&settings, "host:5000/app:1"), ["digest"]);
        assert!(rules(&settings, &format!("host:5000/app:latest@sha256:{}", "a".repeat(64))).is_empty());
    }

    #[test]
    fn every_container_and_image_volume_counts() {
        let list = json!([{"name": "a", "image": "nginx"}]);
        let volumes = json!([{"name": "plain"}, {"name": "model", "image": {"reference": "nginx"}}]);
        let spec = json!({"initContainers": list, "containers": list, "ephemeralContainers": list, "volumes": volumes});
        let policy = POLICY.with_settings(json!({"allow": ["example.com"]})).unwrap();
        let violations = policy.validate(json!({"spec": spec})).unwrap();
        assert_eq!(violations.len(), 4);
        assert_eq!(violations[0].message, r#"init container "a" uses "nginx"; use an image from example.com"#);
        assert_eq!(violations[2].path, "/spec/ephemeralContainers/0/image");
        assert_eq!(violations[3].path, "/spec/volumes/1/image/reference");
    }

    #[test]
    fn a_wildcard_is_refused_at_load() {
        let error = POLICY.with_settings(json!({"allow": ["example.com/*"]})).err().unwrap();
        assert!(error.to_string().contains("example.com/*"));
    }
}
