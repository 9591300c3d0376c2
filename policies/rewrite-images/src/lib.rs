//! Points images at another registry, such as a mirror.

use serde::Serialize;
use stile_policy::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// The rule with the longest matching `from` applies. An image under any `to` is left as it is.
    rules: Vec<Rule>,
    /// Secrets for Pods that use an image under a `to`, each as a name or as `{name: …}`.
    image_pull_secrets: Vec<Secret>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rule {
    /// A registry or repository, with all below it.
    from: ImagePrefix,
    /// What replaces that prefix.
    to: ImagePrefix,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "imagePullSecrets: an entry is a name, or a map with the key name")]
enum Secret {
    Name(String),
    Reference(Reference<String>),
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
struct Reference<Name> {
    name: Name,
}

impl Secret {
    fn name(&self) -> &str {
        let (Self::Name(name) | Self::Reference(Reference { name })) = self;
        name
    }
}

fn check_settings(settings: &Settings) -> Result {
    for (index, Rule { from, .. }) in settings.rules.iter().enumerate() {
        let refuse = |problem: &str| Err(Error::new(format!("rules[{index}].from: {from} {problem}")));
        if settings.rules[..index].iter().any(|earlier| earlier.from == *from) {
            return refuse("has an earlier rule");
        }
        if let Some(other) = settings.rules.iter().find(|other| from.to_string().starts_with(&format!("{}/", other.to)))
        {
            return refuse(&format!(
                "would never apply, since images under the target {} are left as they are",
                other.to
            ));
        }
    }
    if settings.image_pull_secrets.iter().any(|secret| secret.name().is_empty()) {
        return Err(Error::new("imagePullSecrets: an entry has an empty name"));
    }
    Ok(())
}

fn mutate(settings: &Settings, review: &Review) -> Result {
    let pod = review.pod()?;
    let in_containers = pod.containers()?.into_iter().map(|container| container.get("image"));
    let in_volumes = pod.spec().get("volumes").items()?.map(|volume| volume.get("image").get("reference"));
    let mut uses_a_target = false;
    for field in in_containers.chain(in_volumes) {
        // A malformed name is for a validator to report.
        let Some(Ok(image)) = field.str()?.map(str::parse::<Image>) else { continue };
        if settings.rules.iter().any(|rule| rule.to.matches(&image)) {
            uses_a_target = true;
        } else if let Some(rewritten) = rewrite(&settings.rules, &image) {
            review.set(&field, rewritten)?;
            uses_a_target = true;
        }
    }
    if uses_a_target { add_secrets(settings, review, &pod.spec().get("imagePullSecrets")) } else { Ok(()) }
}

fn rewrite(rules: &[Rule], image: &Image) -> Option<String> {
    let matching = rules.iter().filter_map(|rule| Some((rule, rule.from.remainder(image)?)));
    let (rule, mut remainder) = matching.min_by_key(|(_, remainder)| remainder.len())?;
    let target = rule.to.to_string();
    // A bare registry is no image, so a repository that moves to one keeps its last segment.
    if remainder.is_empty() && !target.contains('/') {
        remainder = ["/", image.path().rsplit('/').next()?].concat();
    }
    Some([target, remainder, image.version_suffix()].concat())
}

fn add_secrets(settings: &Settings, review: &Review, list: &Field) -> Result {
    let mut present: Vec<_> = list.items()?.map(|item| item.get("name").str()).collect::<Result<_>>()?;
    for name in settings.image_pull_secrets.iter().map(Secret::name) {
        if !present.contains(&Some(name)) {
            review.append(list, Reference { name })?;
            present.push(Some(name));
        }
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    subresources: ["ephemeralcontainers"],
    check_settings: check_settings,
    mutate: mutate,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(rules: &[(&str, &str)]) -> Value {
        json!({"rules": rules.iter().map(|(from, to)| json!({"from": from, "to": to})).collect::<Value>()})
    }

    /// The spec after the policy, which must then have nothing left to change.
    fn mutated(settings: Value, spec: Value) -> Value {
        let policy = POLICY.with_settings(settings).unwrap();
        let once = policy.mutate(json!({"spec": spec})).unwrap();
        assert_eq!(policy.mutate(once.clone()).unwrap(), once);
        once["spec"].clone()
    }

    fn rewritten(rules: &[(&str, &str)], image: &str) -> Value {
        mutated(settings(rules), json!({"containers": [{"image": image}]}))["containers"][0]["image"].clone()
    }

    #[test]
    fn the_longest_prefix_wins_on_whole_segments() {
        let rules = [("docker.io", "m.test/hub"), ("docker.io/team", "m.test/team"), ("redis", "r.test")];
        for image in ["nginx", "docker.io/nginx", "index.docker.io/library/nginx"] {
            assert_eq!(rewritten(&rules, image), "m.test/hub/library/nginx");
        }
        assert_eq!(rewritten(&rules, "team/a:1"), "m.test/team/a:1");
        assert_eq!(rewritten(&rules, "team-x/a"), "m.test/hub/team-x/a");
        assert_eq!(rewritten(&rules, "redis:7"), "r.test/redis:7");
        for image in ["docker.io.other.test/a", "Not An Image"] {
            assert_eq!(rewritten(&rules, image), image);
        }
    }

    #[test]
    fn tag_and_digest_are_kept() {
        for version in ["", ":1", &format!(":1@sha256:{}", "a".repeat(64))] {
            let image = rewritten(&[("host:5000", "m.test:443")], &format!("host:5000/app{version}"));
            assert_eq!(image, format!("m.test:443/app{version}"));
        }
    }

    #[test]
    fn an_image_is_rewritten_once() {
        assert_eq!(rewritten(&[("a.test", "a.test/cache")], "a.test/app"), "a.test/cache/app");
        let chain = [("a.test", "b.test/a"), ("b.test", "c.test")];
        assert_eq!(rewritten(&chain, "a.test/app"), "b.test/a/app");
        assert_eq!(rewritten(&chain, "b.test/app"), "c.test/app");
    }

    #[test]
    fn every_container_and_image_volume_counts() {
        let spec = |image| {
            let (list, volumes) = (json!([{"image": image}]), json!([{"image": {"reference": image}}, {}]));
            json!({"initContainers": list, "containers": list, "ephemeralContainers": list, "volumes": volumes})
        };
        assert_eq!(mutated(settings(&[("a.test", "b.test")]), spec("a.test/app")), spec("b.test/app"));
    }

    #[test]
    fn secrets_go_to_pods_that_use_a_target() {
        let secrets = |image| {
            let mut settings = settings(&[("a.test", "b.test")]);
            settings["imagePullSecrets"] = json!(["own", "x", {"name": "y"}, "x"]);
            let spec = json!({"containers": [{"image": image}], "imagePullSecrets": [{"name": "own"}]});
            mutated(settings, spec)["imagePullSecrets"].clone()
        };
        for image in ["a.test/app", "b.test/app"] {
            assert_eq!(secrets(image), json!([{"name": "own"}, {"name": "x"}, {"name": "y"}]));
        }
        assert_eq!(secrets("c.test/app"), json!([{"name": "own"}]));
    }

    #[test]
    fn a_rule_that_cannot_apply_is_refused() {
        let error = |rules| POLICY.with_settings(settings(rules)).err().unwrap().to_string();
        assert_eq!(error(&[("a.test", "b.test"), ("a.test/", "c.test")]), "rules[1].from: a.test has an earlier rule");
        assert!(error(&[("a.test/old", "a.test")]).starts_with("rules[0].from: a.test/old would never apply"));
    }
}
