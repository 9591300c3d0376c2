//! What a review comes to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stile_api::{Hook, Mode};
use stile_values::{Doc, PatchOp};

use crate::FailureKind;

#[derive(Debug, Default)]
pub struct Decision {
    /// Why no policy was asked.
    pub skipped: Option<String>,
    /// By policy name, then as each policy reported them.
    pub violations: Vec<Violation>,
    /// By policy name.
    pub errors: Vec<PolicyError>,
    /// The mutators that changed the object, in order. Each patch applies to the result of the last.
    pub mutations: Vec<Mutation>,
    /// All the changes as one patch to the request's object.
    pub patch: Vec<PatchOp>,
    /// The request's object with `patch` applied.
    pub object: Option<Arc<Doc>>,
    /// Every evaluation that was made.
    pub runs: Vec<Run>,
}

impl Decision {
    pub fn allowed(&self) -> bool {
        !self.has(Effect::Denied)
    }

    /// Whether any violation or error has `effect`.
    pub fn has(&self, effect: Effect) -> bool {
        self.violations.iter().any(|violation| violation.effect == effect)
            || self.errors.iter().any(|error| error.effect == effect)
    }
}

/// What a violation or an error did to the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Denied,
    Warned,
    Audited,
    /// The old object had it too.
    Tolerated,
}

impl Effect {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Warned => "warned",
            Self::Audited => "audited",
            Self::Tolerated => "tolerated",
        }
    }
}

impl From<Mode> for Effect {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Enforce => Self::Denied,
            Mode::Warn => Self::Warned,
            Mode::Audit => Self::Audited,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    pub policy: Arc<str>,
    /// One of the module's rule ids, or `mutation` for a change that a `warn` or `audit` mutator
    /// would have made.
    pub rule: String,
    /// A JSON Pointer into the request's object; none for something that a mutator added.
    pub path: Option<String>,
    pub message: String,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PolicyError {
    pub policy: Arc<str>,
    pub kind: FailureKind,
    pub message: String,
    pub effect: Effect,
}

#[derive(Clone, Debug)]
pub struct Mutation {
    pub policy: Arc<str>,
    pub patch: Vec<PatchOp>,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub policy: Arc<str>,
    /// The policy's place in [`Pipeline::policies`](crate::Pipeline::policies).
    pub index: usize,
    pub hook: Hook,
    pub started: Instant,
    /// The policy's own running time.
    pub elapsed: Duration,
}
