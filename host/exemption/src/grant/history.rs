//! Which grants a workload has held, so that an undo can be told from the replay of a deleted namesake's grant.
//!
//! A grant cannot name its workload's uid: the API server picks that after the mutators have run.

use std::collections::HashSet;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::json;
use stile_object::{Request, WorkloadRef};
use stile_values::{Edit, Node};

use super::check::verify;
use super::template::{GRANT_PATH, grant_in};
use super::{GRANT_ANNOTATION, Grant, GrantRefusal, HISTORY_ANNOTATION, HISTORY_PATH};
use crate::Identity;
use crate::controllers::{Trust, is_kubernetes};

/// Stands for the revisions from before the workload had a history, which may hold any grant for its name.
const UNRECORDED: &str = "*";
/// Ten times as many as Kubernetes keeps revisions by default.
const MAX_PAST_GRANTS: usize = 100;
const FINGERPRINT_BYTES: usize = 12;

/// The fingerprints of the grants that the stored workload holds or has held.
#[derive(Default)]
pub(super) struct History {
    oldest_first: Vec<String>,
    all: HashSet<String>,
    /// Those in its templates.
    current: Vec<String>,
}

impl History {
    pub fn has(&self, grant: &str) -> bool {
        self.all.contains(UNRECORDED) || self.all.contains(&fingerprint(grant))
    }

    /// The annotation for a workload that goes on to hold `next`.
    fn text_with(&self, next: &[String]) -> String {
        let held: HashSet<&String> = next.iter().collect();
        let past: Vec<&String> = self.oldest_first.iter().filter(|entry| !held.contains(entry)).collect();
        let mut seen = HashSet::new();
        let entries = past[past.len().saturating_sub(MAX_PAST_GRANTS)..].iter().copied().chain(next);
        entries.map(String::as_str).filter(|entry| seen.insert(*entry)).collect::<Vec<_>>().join(",")
    }
}

/// Of the claims alone, so that it stays the same under a new key.
fn fingerprint(grant: &str) -> String {
    let claims = grant.split('.').nth(2).unwrap_or_default();
    BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, claims.as_bytes()).as_ref()[..FINGERPRINT_BYTES])
}

fn stored_text(request: &Request) -> Option<&str> {
    request.old_object.as_ref()?.root().str_at(HISTORY_PATH)
}

/// Jobs and ReplicaSets have no revisions to go back to, and controllers copy other objects' annotations onto them.
pub fn has_history(group: &str, kind: &str) -> bool {
    !matches!((group, kind), ("batch", "Job") | ("apps", "ReplicaSet"))
}

pub(super) fn history_of(identity: &Identity<'_>, request: &Request) -> History {
    let Some(old) = &request.old_object else { return History::default() };
    let current = fingerprints(identity, request, old.root());
    let past = match stored_text(request) {
        _ if !has_history(&request.head.group, &request.head.kind) => "",
        None if !current.is_empty() => UNRECORDED,
        text => text.unwrap_or_default(),
    };
    let mut all = HashSet::new();
    let entries = past.split_terminator(',').map(str::to_owned).chain(current.iter().cloned());
    History { oldest_first: entries.filter(|entry| all.insert(entry.clone())).collect(), all, current }
}

/// What brings the annotation in line with the grants that `request` now has. It changes only when they do.
pub(super) fn history_edit(identity: &Identity<'_>, request: &Request, history: &History) -> Option<Edit> {
    if !keeps_history(identity, request) {
        return None;
    }
    let next = fingerprints(identity, request, request.subject());
    let wanted =
        if next == history.current { stored_text(request).map(str::to_owned) } else { Some(history.text_with(&next)) };
    (wanted.as_deref() != request.subject().str_at(HISTORY_PATH)).then(|| match wanted {
        Some(text) => Edit::set(HISTORY_PATH, json!(text)),
        None => Edit::Remove { path: HISTORY_PATH.into() },
    })
}

/// Refuses what the mutating call would have undone: another workload's grant, or a history that was written by hand.
pub(super) fn guard_history(identity: &Identity<'_>, request: &Request) -> Vec<GrantRefusal> {
    let mut refusals = Vec::new();
    let head = &request.head;
    if identity.is_stored || request.object.is_none() || identity.env.workloads.get(&head.group, &head.kind).is_none() {
        return refusals;
    }
    let (before, after) = (stored_text(request), request.subject().str_at(HISTORY_PATH));
    let is_true = if head.subresource.is_empty() {
        let history = history_of(identity, request);
        let held = named_grants(identity, request, request.subject());
        // Its holder would be given the same text.
        let foreign = held.iter().filter(|(_, text, grant)| grant.user != head.username() && !history.has(text));
        for (path, ..) in foreign.filter(|_| request.old_object.is_some()) {
            let message = format!(
                "this grant was issued for another workload of this name; \
                     remove the annotation {GRANT_ANNOTATION} from the template"
            );
            refusals.push(GrantRefusal { path: format!("{path}{GRANT_PATH}"), message });
        }
        let next: HashSet<String> = held.iter().map(|(_, text, _)| fingerprint(text)).collect();
        after.map_or(before.is_none(), |text| {
            text.split_terminator(',').all(|entry| history.all.contains(entry) || next.contains(entry))
        })
    } else {
        before == after
    };
    if !is_true && keeps_history(identity, request) {
        let message = format!("only Stile may set, change or remove the annotation {HISTORY_ANNOTATION}");
        refusals.push(GrantRefusal { path: HISTORY_PATH.into(), message });
    }
    refusals
}

fn keeps_history(identity: &Identity<'_>, request: &Request) -> bool {
    let head = &request.head;
    // An operator would go on putting back the annotations that it copies from the owner.
    let is_copy = identity.trust != Trust::None && !is_kubernetes(head.username()) && identity.lineage.len() > 1;
    has_history(&head.group, &head.kind) && !is_copy && !identity.env.exemption_set.keys.is_empty()
}

fn fingerprints(identity: &Identity<'_>, request: &Request, workload: Node<'_>) -> Vec<String> {
    named_grants(identity, request, workload).into_iter().map(|(_, text, _)| fingerprint(text)).collect()
}

/// The grants in `workload` that were issued for its kind and name, each with its template's path and its text.
fn named_grants<'w>(identity: &Identity<'_>, request: &Request, workload: Node<'w>) -> Vec<(String, &'w str, Grant)> {
    let own = WorkloadRef::of(request);
    let templates = identity.env.workloads.templates(&own.group, &own.kind, workload).into_iter();
    let grants = templates.filter_map(|template| {
        let text = grant_in(template.node)?;
        Some((template.path, text, verify(identity, text, request)?))
    });
    grants.filter(|(.., grant)| !grant.is_generated && grant.workload == own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grants_that_were_held_longest_ago_are_forgotten() {
        let history = History { oldest_first: (0..150).map(|n| n.to_string()).collect(), ..History::default() };
        let expected: Vec<String> = (50..150).chain([7]).map(|n| n.to_string()).collect();
        assert_eq!(history.text_with(&["7".into(), "7".into()]), expected.join(","));
    }
}
