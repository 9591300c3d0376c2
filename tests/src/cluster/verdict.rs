//! What admission makes of an object, as the one who submits it learns.

use serde_json::Value;

use super::Api;
use crate::{assert_mentions, wait_for};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    /// A webhook answered no.
    Denied(String),
    /// A webhook that fails closed did not answer.
    Unanswered(String),
    /// The request failed for another reason.
    Failed(String),
}

impl Api {
    /// Asks to create `object`, as a dry run.
    pub fn verdict(&self, object: &Value) -> Verdict {
        match self.dry_run(object) {
            Ok(_) => Verdict::Allowed,
            Err(error) if error.contains("denied the request") => Verdict::Denied(error),
            Err(error) if error.contains("failed calling webhook") => Verdict::Unanswered(error),
            Err(error) => Verdict::Failed(error),
        }
    }

    #[track_caller]
    pub fn assert_allows(&self, object: &Value) {
        assert_eq!(self.verdict(object), Verdict::Allowed, "{object}");
    }

    /// Asserts a denial whose message holds every one of `parts`.
    #[track_caller]
    pub fn assert_denies(&self, object: &Value, parts: &[&str]) {
        match self.verdict(object) {
            Verdict::Denied(message) => assert_mentions(&message, parts),
            other => panic!("{other:?}, and not a denial, for {object}"),
        }
    }

    #[track_caller]
    pub fn wait_until_allowed(&self, object: &Value) {
        wait_for(&format!("{object} to be allowed"), || self.dry_run(object));
    }

    /// Waits for a denial whose message holds every one of `parts`.
    #[track_caller]
    pub fn wait_until_denied(&self, object: &Value, parts: &[&str]) {
        wait_for(&format!("{object} to be denied with {parts:?}"), || match self.verdict(object) {
            Verdict::Denied(message) if parts.iter().all(|part| message.contains(part)) => Ok(()),
            other => Err(format!("{other:?}")),
        });
    }
}
