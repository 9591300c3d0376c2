//! One policy: the version that is declared, how its loading goes, and what serves meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stile_api::ModuleRef;
use stile_object::text::printable;

use super::attempt::{AUTHORIZER_PATH, Failure, Job, LOOKUP_PATH};
use super::fault::Fault;
use super::resources::Declared;
use super::stamps::Stamp;
use super::version::{Version, with_scope_of};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub struct Entry {
    pub declared: Arc<Declared>,
    /// Tells this version's attempts from an older one's.
    ticket: Arc<()>,
    /// Of a module that is a file, from before it was read.
    pub module_stamp: Option<Stamp>,
    /// When this version was declared. The policies of one edit have the same time.
    pub edited: Instant,
    /// Whether more than its scope is new, so that it may be taking over the work of a policy that is removed.
    pub has_new_rules: bool,
    /// This version, the last good one, or a stand-in. None for a new policy until it is tried, and after
    /// that if its resource was refused.
    pub serving: Option<Version>,
    pub state: State,
}

pub enum State {
    Loading,
    /// Loaded, and waiting for the other policies of its edit.
    Staged(Box<Version>),
    Loaded,
    /// `retry_at` is none while a retry is under way, and for a fault that no retry would mend.
    Failed {
        failed: Failed,
        retry_at: Option<Instant>,
        waited: Duration,
    },
}

/// A policy that did not load.
#[derive(Clone)]
pub struct Failed {
    pub declared: Arc<Declared>,
    pub fault: Fault,
    /// What stands in its place.
    pub consequence: &'static str,
}

impl Failed {
    pub fn message(&self) -> String {
        printable(&self.declared.explain(&self.fault.invalid))
    }

    pub fn log(&self) {
        tracing::error!("{}; {}", self.message(), self.consequence);
    }
}

impl Entry {
    /// What served for `old` goes on, within the new scope.
    pub fn new(declared: Arc<Declared>, module_stamp: Option<Stamp>, edited: Instant, old: Option<Self>) -> Self {
        let has_new_rules = old.as_ref().is_none_or(|old| {
            old.module_stamp != module_stamp
                || with_scope_of(&old.declared.spec, &declared.spec) != *declared.spec
                || (old.has_new_rules && old.is_untried())
        });
        let mut serving = old.and_then(|old| old.serving);
        serving.iter_mut().for_each(|version| version.take_scope_of(&declared.spec));
        Self { declared, ticket: Arc::default(), module_stamp, edited, has_new_rules, serving, state: State::Loading }
    }

    pub fn is_untried(&self) -> bool {
        matches!(self.state, State::Loading)
    }

    pub fn has_good_version(&self) -> bool {
        self.serving.as_ref().is_some_and(Version::is_good)
    }

    pub fn job(&self) -> Job {
        let (declared, ticket) = (Arc::clone(&self.declared), Arc::downgrade(&self.ticket));
        Job { declared, ticket, needs_fallback: !self.has_good_version() }
    }

    pub fn succeed(&mut self, version: Version) {
        let replaces_stand_in = self.serving.is_some() && !self.has_good_version();
        let must_wait = self.declared.is_from_file() && self.is_untried() && !replaces_stand_in;
        self.state = State::Staged(Box::new(version));
        if !must_wait {
            self.commit();
        }
    }

    /// Serves the staged version, if there is one.
    pub fn commit(&mut self) {
        match std::mem::replace(&mut self.state, State::Loaded) {
            State::Staged(version) => self.serving = Some(*version),
            other => self.state = other,
        }
    }

    pub fn fail(&mut self, Failure { fault, fallback }: Failure) -> Failed {
        let declared = Arc::clone(&self.declared);
        let is_pulled = matches!(declared.spec.module, ModuleRef::Oci(_));
        // A mistake that would have been refused at start, or at `kubectl apply`, blocks no request.
        let is_refused = fault.in_resource && declared.spec.fails_closed() && (declared.is_from_file() || !is_pulled);
        if !self.has_good_version() {
            let was_in_force = self.serving.as_ref().is_some_and(|version| !version.loaded.is_loading());
            self.serving =
                fallback.map(|boxed| *boxed).filter(|version| version.is_good() || was_in_force || !is_refused);
        }
        let consequence = match &self.serving {
            _ if self.has_good_version() => "it keeps its last good version",
            Some(_) => "it follows its mode and onError",
            None => "it is not applied",
        };
        let waited = match self.state {
            State::Failed { waited, .. } => (waited * 2).min(LONGEST_RETRY),
            _ => FIRST_RETRY,
        };
        // The process that compiles a file's module may have been killed, or not started.
        let is_file_fault = !fault.in_resource && matches!(declared.spec.module, ModuleRef::File(_));
        // A CRD may gain the field that a patch sets.
        let may_fit_later = declared.spec.module.is_builtin("patch") && !declared.is_from_file();
        let is_ungranted = [LOOKUP_PATH, AUTHORIZER_PATH].contains(&&*fault.invalid.path);
        let retry_at = (is_pulled || is_file_fault || is_ungranted || may_fit_later).then(|| Instant::now() + waited);
        let failed = Failed { declared, fault, consequence };
        self.state = State::Failed { failed: failed.clone(), retry_at, waited };
        failed
    }
}
