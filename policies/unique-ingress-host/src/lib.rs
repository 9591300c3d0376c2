//! Keeps two Ingresses from claiming one host.

use stile_policy::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// Lets the Ingresses of one namespace share a host, as a canary does.
    allow_same_namespace: bool,
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let (namespace, name) = (review.namespace()?, review.object().get("metadata").get("name").str()?);
    for rule in review.object().get("spec").get("rules").items()? {
        let field = rule.get("host");
        // An UPDATE answers only for the hosts that it adds, wherever in the list the others move.
        let Some(host) = field.str()?.filter(|host| !host.is_empty()) else { continue };
        if had_host(review, host)? {
            continue;
        }
        let query = Query::of("networking.k8s.io/Ingress").having("/spec/rules/*/host", host);
        for other in review.lookup(&query.fields(&["/metadata/namespace", "/metadata/name"]))? {
            let (its_namespace, its_name) =
                (other.get("metadata").get("namespace").str()?, other.get("metadata").get("name").str()?);
            if its_namespace != namespace || !(settings.allow_same_namespace || its_name == name) {
                let owner = [its_namespace, its_name].map(Option::unwrap_or_default).join("/");
                review.violation(
                    "host",
                    &field,
                    format!("the Ingress {owner} has the host \"{host}\"; choose another"),
                );
                break;
            }
        }
    }
    Ok(())
}

fn had_host(review: &Review, host: &str) -> Result<bool> {
    for rule in review.old_object().get("spec").get("rules").items()? {
        if rule.get("host").str()? == Some(host) {
            return Ok(true);
        }
    }
    Ok(false)
}

policy! {
    settings: Settings,
    kinds: ["networking.k8s.io/Ingress"],
    capabilities: ["lookup:networking.k8s.io/Ingress"],
    rules: [("host", "No other Ingress has a rule for the same host")],
    validate: validate,
}
