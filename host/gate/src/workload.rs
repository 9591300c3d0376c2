//! Reading a Kueue Workload.

use stile_values::Node;

use crate::State;

#[derive(Clone, Copy)]
pub struct Workload<'a>(pub Node<'a>);

/// Empty unless there is a list at `path`.
pub fn items<'a>(node: Node<'a>, path: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.at(path).unwrap_or(Node::NULL).items()
}

/// Empty unless there is a string at `path`.
pub fn text<'a>(node: Node<'a>, path: &str) -> &'a str {
    node.str_at(path).unwrap_or_default()
}

impl<'a> Workload<'a> {
    pub fn name(self) -> &'a str {
        text(self.0, "/metadata/name")
    }

    pub fn namespace(self) -> &'a str {
        text(self.0, "/metadata/namespace")
    }

    pub fn uid(self) -> &'a str {
        text(self.0, "/metadata/uid")
    }

    fn condition(self, r#type: &str) -> Option<Node<'a>> {
        items(self.0, "/status/conditions")
            .find(|entry| text(*entry, "/type") == r#type && text(*entry, "/status") == "True")
    }

    /// When it got its quota, while it holds that and is neither finished nor evicted. Kueue acts on no verdict
    /// at any other time, and one given early would strand it.
    pub fn reserved_since(self) -> Option<&'a str> {
        let reserved = self
            .condition("QuotaReserved")
            .filter(|_| self.condition("Finished").or(self.condition("Evicted")).is_none());
        Some(text(reserved?, "/lastTransitionTime"))
    }

    pub fn is_admitted(self) -> bool {
        self.condition("Admitted").is_some()
    }

    /// Its entries in `status.admissionChecks`.
    pub fn checks(self) -> impl Iterator<Item = Node<'a>> {
        items(self.0, "/status/admissionChecks")
    }

    pub fn check(self, name: &str) -> Option<Node<'a>> {
        self.checks().find(|entry| text(*entry, "/name") == name)
    }

    pub fn state(self, check: &str) -> State {
        let written = self.check(check).map(|entry| text(entry, "/state"));
        State::ALL.into_iter().find(|state| Some(state.as_str()) == written).unwrap_or(State::Pending)
    }

    /// How many times in a row the check has sent it back. Kueue keeps the count.
    pub(crate) fn retries(self, check: &str) -> u32 {
        self.check(check).and_then(|entry| u32::try_from(entry.get("retryCount")?.as_i64()?).ok()).unwrap_or_default()
    }

    pub(crate) fn pod_sets(self) -> impl Iterator<Item = Node<'a>> {
        items(self.0, "/spec/podSets")
    }

    pub(crate) fn assignment(self, pod_set: &str) -> Option<Node<'a>> {
        items(self.0, "/status/admission/podSetAssignments").find(|entry| text(*entry, "/name") == pod_set)
    }
}

/// Kueue's default is `main`.
pub(crate) fn pod_set_name(pod_set: Node<'_>) -> &str {
    pod_set.str_at("/name").unwrap_or("main")
}
