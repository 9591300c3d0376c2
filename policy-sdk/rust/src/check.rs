use std::fmt;

use serde::{Deserialize, Serialize};
use stile_values::usage::Measure;
use stile_values::{Quantity, pointer};

use crate::review::Host;
use crate::{Field, Image, Query, Result, Review};

/// A Kueue Workload that has its quota, before one admission check.
///
/// The hook is asked again whenever anything that it read has changed, also after it said ready.
pub struct Check<'h>(Review<'h>);

impl<'h> Check<'h> {
    pub(crate) fn new(host: &'h dyn Host) -> Self {
        Self(Review::new(host))
    }

    fn field(&self, key: &'static str) -> Field<'_> {
        self.0.request().get(key)
    }

    /// The Workload.
    pub fn workload(&self) -> Field<'_> {
        self.0.object()
    }

    /// Its pod sets, as they would start.
    pub fn pod_sets(&self) -> Result<Vec<PodSet<'_>>> {
        let read = |field| Ok(PodSet { name: required(&field, "name")?, count: required(&field, "count")?, field });
        self.field("podSets").items()?.map(read).collect()
    }

    /// The ClusterQueue in which it has its quota.
    pub fn cluster_queue(&self) -> Field<'_> {
        self.field("clusterQueue")
    }

    /// The LocalQueue that it was sent to.
    pub fn local_queue(&self) -> Field<'_> {
        self.field("localQueue")
    }

    /// The ResourceFlavors that it was assigned, by name.
    pub fn flavors(&self) -> Field<'_> {
        self.field("flavors")
    }

    /// The time in UTC, as in `2030-01-31T22:00:00Z`.
    pub fn now(&self) -> Result<&str> {
        required(&self.0.request(), "now")
    }

    /// 1, and one more for each retry.
    pub fn attempt(&self) -> Result<u32> {
        required(&self.0.request(), "attempt")
    }

    /// Whether the check says ready so far; if not, it says pending.
    pub fn is_ready(&self) -> Result<bool> {
        Ok(self.field("state").str()? == Some("ready"))
    }

    /// Whether the job has been let start.
    pub fn is_admitted(&self) -> Result<bool> {
        Ok(self.field("admitted").bool()? == Some(true))
    }

    /// The name of the AdmissionCheck.
    pub fn name(&self) -> Result<&str> {
        required(&self.0.request(), "check")
    }

    /// The names of all the AdmissionChecks with the same WorkloadCheck, this one included.
    pub fn siblings(&self) -> Result<Vec<&str>> {
        self.field("siblings").strings()
    }

    /// Those that exist of the [objects](crate::Answer::objects) that it asked for, with their status.
    pub fn objects(&self) -> Result<Vec<Field<'_>>> {
        Ok(self.field("objects").items()?.collect())
    }

    /// As [`Review::lookup`].
    pub fn lookup(&self, query: &Query<'_>) -> Result<Vec<Field<'_>>> {
        self.0.lookup(query)
    }

    /// As [`Review::sum`].
    pub fn sum(&self, query: &Query<'_>, measures: &[Measure]) -> Result<Vec<Quantity>> {
        self.0.sum(query, measures)
    }

    /// As [`Review::verify_image`].
    pub fn verify_image(&self, image: &Image, signers: impl Serialize) -> Result<Result<String, String>> {
        self.0.verify_image(image, signers)
    }

    /// Writes a line to the host's log.
    pub fn log(&self, message: impl AsRef<str>) {
        self.0.log(message);
    }
}

fn required<'r, T: Deserialize<'r>>(holder: &Field<'r>, key: &'static str) -> Result<T> {
    let field = holder.get(key);
    field.parse()?.ok_or_else(|| field.error("it is missing"))
}

/// A Workload's Pods of one shape.
#[derive(Clone)]
pub struct PodSet<'r> {
    field: Field<'r>,
    name: &'r str,
    count: u32,
}

impl<'r> PodSet<'r> {
    /// The pod set's name.
    pub fn name(&self) -> &'r str {
        self.name
    }

    /// How many Pods have quota. It can be 0.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The pod template, with the node labels and tolerations of its flavors. [`Pod::of`](crate::Pod::of) reads it.
    pub fn template(&self) -> Field<'r> {
        self.field.get("template")
    }

    /// Why the ordinary policies would deny its Pods. This needs the capability `podPolicies`, and is an error
    /// once the job [is admitted](Check::is_admitted).
    pub fn refusals(&self) -> Result<Vec<Refusal<'r>>> {
        let field = self.field.get("refusals");
        field.parse()?.ok_or_else(|| field.error("it needs the capability podPolicies, and a job that has not started"))
    }
}

/// A violation for which a Pod would be denied.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Refusal<'r> {
    /// The policy's name.
    pub policy: &'r str,
    /// The rule's id.
    pub rule: &'r str,
    /// A JSON Pointer into the Pod.
    pub path: &'r str,
    /// What the policy said.
    pub message: &'r str,
}

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}: ", self.policy, self.rule)?;
        if !self.path.is_empty() {
            write!(f, "{}: ", pointer::field_path(self.path))?;
        }
        f.write_str(self.message)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::prelude::*;
    use crate::testing::Request;

    fn place(_: &NoSettings, check: &Check<'_>) -> Result<Answer> {
        let Some(zone) = check.flavors().get("spot").get("spec").get("nodeLabels").get("zone").str()? else {
            return Ok(
                Answer::retry(format!("no zone in attempt {}", check.attempt()?)).after(Duration::from_millis(1500))
            );
        };
        let mut answer = Answer::ready().objects(Vec::new());
        for pod_set in check.pod_sets()? {
            let update = PodSetUpdate::of(pod_set.name()).label("count", pod_set.count().to_string());
            let update = update.annotation("since", check.now()?).node_selector("zone", zone);
            answer = answer.update(update.toleration(json!({"key": "spot"})));
        }
        Ok(answer)
    }

    policy! { settings: NoSettings, check: place }

    #[test]
    fn answers_are_written_as_the_interface_specifies() -> Result {
        let policy = POLICY.with_settings(json!({}))?;
        let request = Request::from(json!({"spec": {"podSets": [{"count": 2}]}}));
        let retry = json!({"state": "retry", "message": "no zone in attempt 3", "afterSeconds": 2});
        assert_eq!(policy.check(request.clone().with("attempt", 3.into()))?, retry);

        let update = json!({
            "name": "main",
            "labels": {"count": "2"},
            "annotations": {"since": "2030-01-01T00:00:00Z"},
            "nodeSelector": {"zone": "a"},
            "tolerations": [{"key": "spot"}],
        });
        let answer = policy.check(request.with("flavors", json!({"spot": {"spec": {"nodeLabels": {"zone": "a"}}}})))?;
        assert_eq!(answer, json!({"state": "ready", "message": "", "podSetUpdates": [update], "objects": []}));
        Ok(())
    }
}
