//! Requires labels and annotations, on objects of any kind.

use std::collections::BTreeMap;

use regex_lite::Regex;
use stile_policy::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Each required label, with a regex for its whole value, or null for any value.
    labels: Requirements,
    /// Each required annotation, with a regex for its whole value, or null for any value.
    annotations: Requirements,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Option<String>>")]
#[schemars(with = "BTreeMap<String, Option<String>>")]
struct Requirements(Vec<(String, Option<Pattern>)>);

struct Pattern {
    text: String,
    whole: Regex,
}

impl TryFrom<BTreeMap<String, Option<String>>> for Requirements {
    type Error = String;

    fn try_from(written: BTreeMap<String, Option<String>>) -> Result<Self, String> {
        let compiled = written.into_iter().map(|(key, text)| match text.map(Pattern::new).transpose() {
            Ok(pattern) => Ok((key, pattern)),
            Err(error) => Err(format!("the regex for \"{key}\" is not valid: {error}")),
        });
        compiled.collect::<Result<_, _>>().map(Self)
    }
}

impl Pattern {
    fn new(text: String) -> Result<Self, regex_lite::Error> {
        // Alone first, or `a)|(b` would break out of the anchors.
        Regex::new(&text)?;
        let whole = Regex::new(&format!(r"\A(?:{text})\z"))?;
        // The first search sets up the memory that later ones use, and so belongs here.
        _ = whole.find("");
        Ok(Self { whole, text })
    }
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let metadata = review.object().get("metadata");
    let maps = [("labels", "label", &settings.labels), ("annotations", "annotation", &settings.annotations)];
    for (rule, noun, Requirements(required)) in maps {
        for (key, pattern) in required {
            let field = metadata.get(rule).get(key);
            let message = match (field.str()?, pattern) {
                (None, None) => format!("add the {noun} \"{key}\""),
                (None, Some(Pattern { text, .. })) => {
                    format!("add the {noun} \"{key}\", with a value that matches {text}")
                }
                (Some(value), Some(Pattern { text, whole })) if !whole.is_match(value) => {
                    format!("change the {noun} \"{key}\" to a value that matches {text}")
                }
                _ => continue,
            };
            review.violation(rule, &field, message);
        }
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    rules: [
        ("labels", "Each key in `labels` is a label, with a matching value"),
        ("annotations", "Each key in `annotations` is an annotation, with a matching value"),
    ],
    validate: validate,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(settings: &Value, metadata: Value) -> Vec<String> {
        let object = json!({"kind": "ConfigMap", "metadata": metadata});
        let violations = POLICY.with_settings(settings.clone()).unwrap().validate(object).unwrap();
        violations.into_iter().map(|violation| violation.path).collect()
    }

    #[test]
    fn null_asks_for_the_key_with_any_value() {
        let settings = json!({"labels": {"team": null}, "annotations": {"example.com/owner": null}});
        let present = json!({"labels": {"team": ""}, "annotations": {"example.com/owner": "x"}});
        assert!(paths(&settings, present).is_empty());
        assert_eq!(paths(&settings, json!({})), ["/metadata/labels/team", "/metadata/annotations/example.com~1owner"]);
    }

    #[test]
    fn a_regex_matches_the_whole_value() {
        let settings = json!({"labels": {"env": "dev|prod|production"}});
        for (value, violations) in [("dev", 0), ("production", 0), ("devil", 1), ("preprod", 1), ("dev\n", 1), ("", 1)]
        {
            assert_eq!(paths(&settings, json!({"labels": {"env": value}})).len(), violations, "{value}");
        }
    }

    #[test]
    fn a_bad_regex_is_refused_with_its_key() {
        for regex in ["[a-", "a)|(b"] {
            let error = POLICY.with_settings(json!({"labels": {"env": regex}})).err().unwrap();
            assert!(error.to_string().starts_with(r#"the regex for "env" is not valid"#), "{error}");
        }
    }
}
