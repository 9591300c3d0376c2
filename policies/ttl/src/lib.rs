//! Deletes an object when the time in its label has passed.

mod expiry;

use jiff::Timestamp;
use stile_policy::prelude::*;

const PROPAGATION: &str = "cleanup.kyverno.io/propagation-policy";

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The label that holds a duration, such as `2h` or `7d`, or a date.
    label: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { label: "cleanup.kyverno.io/ttl".into() }
    }
}

fn reconcile(settings: &Settings, review: &Review) -> Result<Writes> {
    let (metadata, mut writes) = (review.object().get("metadata"), Writes::default());
    let label = metadata.get("labels").get(&*settings.label);
    let Some(ttl) = label.str()? else { return Ok(writes) };
    if metadata.get("deletionTimestamp").is_set()? {
        return Ok(writes);
    }
    let now: Timestamp = review.request().get("now").parse()?.ok_or_else(|| Error::new("the time is unknown"))?;
    // A manifest that is not stored yet has no creation time.
    let created = metadata.get("creationTimestamp").parse()?.unwrap_or(now);
    let end = expiry::expiry(ttl, created).ok_or_else(|| {
        label.error(format!("{ttl:?} is not a duration such as 7d, or a date such as 2030-06-30 or 2030-06-30T153000Z"))
    })?;
    let propagation = propagation(&metadata)?;
    if now < end {
        writes.ask_again_after(now.duration_until(end).as_secs_f64().ceil() as u64);
    } else {
        writes.delete(Target::of(review.object().raw()?), propagation);
    }
    Ok(writes)
}

/// A misspelt `Orphan` is an error, since the default would delete the dependents that it was meant to keep.
fn propagation<'r>(metadata: &Field<'r>) -> Result<Option<&'r str>> {
    let annotation = metadata.get("annotations").get(PROPAGATION);
    match annotation.str()?.filter(|value| !value.is_empty()) {
        known @ (None | Some("Background" | "Foreground" | "Orphan")) => Ok(known),
        Some(_) => Err(annotation.error("it must be Background, Foreground or Orphan")),
    }
}

policy! {
    settings: Settings,
    capabilities: ["write:*"],
    reconcile: reconcile,
}

#[cfg(test)]
mod tests {
    use stile_policy::testing::Request;

    use super::*;

    fn at(now: &str, mut metadata: Value) -> Result<Value> {
        metadata["creationTimestamp"] = json!("2030-01-01T00:00:00Z");
        metadata["uid"] = json!("u");
        let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
        POLICY.with_settings(json!({}))?.reconcile(Request::from(object).with("now", now.into()))
    }

    fn for_an_hour() -> Value {
        json!({"labels": {"cleanup.kyverno.io/ttl": "1h"}})
    }

    #[test]
    fn it_waits_until_the_end_and_then_deletes() -> Result {
        let early = at("2030-01-01T00:59:59.5Z", for_an_hour())?;
        assert_eq!((&early["deletions"], &early["afterSeconds"]), (&json!([]), &json!(1)));
        assert_eq!(at("2030-01-01T01:00:00Z", for_an_hour())?["deletions"][0]["target"]["uid"], "u");
        Ok(())
    }

    #[test]
    fn it_leaves_what_has_no_label_or_is_going() -> Result {
        let mut going = for_an_hour();
        going["deletionTimestamp"] = json!("2030-01-01T02:00:00Z");
        for metadata in [json!({}), going] {
            assert_eq!(at("2031-01-01T00:00:00Z", metadata)?, json!({"objects": [], "edits": [], "deletions": []}));
        }
        Ok(())
    }

    #[test]
    fn the_propagation_policy_must_be_a_known_one() -> Result {
        let with = |policy: &str| {
            let mut metadata = for_an_hour();
            metadata["annotations"] = json!({PROPAGATION: policy});
            at("2031-01-01T00:00:00Z", metadata)
        };
        assert_eq!(with("Orphan")?["deletions"][0]["propagationPolicy"], "Orphan");
        assert!(with("orphan").unwrap_err().to_string().contains("must be Background"));
        Ok(())
    }
}
