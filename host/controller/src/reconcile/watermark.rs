//! Telling, in a list of triggers, the changes that a policy has yet to see. No clock but the API server's counts.

use std::collections::BTreeSet;

use stile_api::{Operation, Watermark};
use stile_kube::version_of;
use stile_values::Node;

/// Times have whole seconds, and objects are not stored in their order, so the newest triggers are listed by uid.
const MAX_LISTED: usize = 32;

fn created(object: Node<'_>) -> &str {
    object.str_at("/metadata/creationTimestamp").unwrap_or_default()
}

fn short_uid(object: Node<'_>) -> String {
    object.str_at("/metadata/uid").unwrap_or_default().chars().take(8).collect()
}

/// When a policy came to be.
#[derive(Clone, PartialEq)]
pub(super) struct Creation {
    pub time: String,
    /// It decides within that second.
    pub version: u64,
}

impl Creation {
    pub fn precedes(&self, trigger: Node<'_>) -> bool {
        (created(trigger), version_of(trigger)) > (self.time.as_str(), self.version)
    }
}

/// What has happened to a trigger since the watermark, if anything has.
pub(super) fn missed(watermark: &Watermark, trigger: Node<'_>) -> Option<Operation> {
    let is_new =
        created(trigger) >= watermark.created_before.as_str() && !watermark.created.contains(&short_uid(trigger));
    let has_changed = watermark.resource_version.parse().is_ok_and(|seen: u64| version_of(trigger) > seen);
    has_changed.then_some(if is_new { Operation::Create } else { Operation::Update })
}

/// The newest triggers of one kind.
#[derive(Default)]
pub(super) struct Newest {
    listed: BTreeSet<(String, String)>,
    /// No trigger that is left out is newer.
    floor: String,
}

impl Newest {
    pub fn add(&mut self, trigger: Node<'_>) {
        self.listed.insert((created(trigger).to_owned(), short_uid(trigger)));
        if self.listed.len() > MAX_LISTED
            && let Some((time, _)) = self.listed.pop_first().filter(|(time, _)| *time > self.floor)
        {
            self.floor = time;
        }
    }

    /// Leaves ahead of it the `unfinished` changes, and all that come after `reached`.
    pub fn watermark(&self, reached: u64, unfinished: &[(Operation, Node<'_>)]) -> Watermark {
        let version =
            unfinished.iter().map(|(_, trigger)| version_of(*trigger).saturating_sub(1)).fold(reached, u64::min);
        let creations = unfinished.iter().filter(|(operation, _)| *operation == Operation::Create);
        let (times, uids): (Vec<&str>, BTreeSet<String>) =
            creations.map(|(_, trigger)| (created(*trigger), short_uid(*trigger))).unzip();
        Watermark {
            resource_version: version.to_string(),
            created_before: times.into_iter().fold(self.floor.as_str(), Ord::min).to_owned(),
            created: self.listed.iter().map(|(_, uid)| uid.clone()).filter(|uid| !uids.contains(uid)).collect(),
            ..Watermark::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stile_values::Doc;

    use super::*;

    #[test]
    fn a_creation_in_the_same_second_is_told_from_an_update() {
        let trigger = |uid: &str, version: u64| {
            let time = "2026-01-01T00:00:00Z";
            Doc::from(
                json!({"metadata": {"uid": uid, "resourceVersion": version.to_string(), "creationTimestamp": time}}),
            )
        };
        let (done, unfinished, mut newest) = (trigger("a", 5), trigger("b", 7), Newest::default());
        newest.add(done.root());
        newest.add(unfinished.root());
        let watermark = newest.watermark(9, &[(Operation::Create, unfinished.root())]);

        assert_eq!(missed(&watermark, done.root()), None);
        assert_eq!(missed(&watermark, unfinished.root()), Some(Operation::Create));
        assert_eq!(missed(&watermark, trigger("a", 10).root()), Some(Operation::Update));
        assert_eq!(missed(&watermark, trigger("c", 11).root()), Some(Operation::Create));
    }
}
