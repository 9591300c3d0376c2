//! Keeping objects manageable that are older than a policy.

use std::collections::HashSet;

use stile_api::Operation;
use stile_object::workload::Workloads;
use stile_object::{Request, pod};
use stile_values::{Node, diff, pointer};

use crate::Finding;
use crate::paths::Lookup;

/// What a request does to a stored object.
pub(crate) enum Update {
    /// It is no UPDATE.
    None,
    /// It takes finalizers off an object that is being deleted, and does nothing else.
    FinalizerRemoval,
    Other,
}

impl Update {
    pub fn of(request: &Request) -> Self {
        match &request.old_object {
            Some(old) if request.head.operation == Operation::Update => {
                if only_removes_finalizers(old.root(), request.subject()) {
                    Self::FinalizerRemoval
                } else {
                    Self::Other
                }
            }
            _ => Self::None,
        }
    }
}

fn only_removes_finalizers(old: Node<'_>, new: Node<'_>) -> bool {
    const MAY_DIFFER: [&str; 4] =
        ["/metadata/finalizers", "/metadata/generation", "/metadata/managedFields", "/metadata/resourceVersion"];
    if old.str_at("/metadata/deletionTimestamp").is_none() {
        return false;
    }
    let [before, after] = [old, new].map(|object| -> HashSet<&[u8]> {
        object.at("/metadata/finalizers").unwrap_or(Node::NULL).items().map(Node::flat).collect()
    });
    after.len() < before.len()
        && after.is_subset(&before)
        && diff(old, new).iter().all(|op| MAY_DIFFER.iter().any(|place| pointer::below(op.path(), place).is_some()))
}

/// Which old violations an UPDATE may keep.
pub(crate) struct Tolerance<'a> {
    old: Node<'a>,
    new: Node<'a>,
    only_finalizers: bool,
    /// New Pods would come of these, and be refused.
    changed_templates: HashSet<String>,
}

impl<'a> Tolerance<'a> {
    /// None if the request is judged in full.
    pub fn of(request: &'a Request, update: &Update, workloads: &Workloads) -> Option<Self> {
        let (old, new) = (request.old_object.as_ref()?.root(), request.subject());
        if matches!(update, Update::None) || (request.head.is("", "Pod") && pod::runs_differently(old, new)) {
            return None;
        }
        let templates = workloads.templates(&request.head.group, &request.head.kind, new).into_iter();
        let mut before = Lookup::new(old);
        let changed = templates.filter(|template| before.at(&template.path) != Some(template.node));
        Some(Self {
            old,
            new,
            only_finalizers: matches!(update, Update::FinalizerRemoval),
            changed_templates: changed.map(|template| template.path).collect(),
        })
    }

    fn is_in_changed_template(&self, path: &str) -> bool {
        let mut ends = path.match_indices('/').map(|(index, _)| index).chain([path.len()]);
        ends.any(|end| self.changed_templates.contains(&path[..end]))
    }

    /// The numbers of the `new` findings that the old object had with the same rule, path and value.
    pub fn shared(&self, old: &[Finding], new: &[Finding]) -> Vec<usize> {
        // The whole object always differs, so there the message stands in for the value.
        fn key(finding: &Finding) -> (&str, &str, &str) {
            (&finding.rule, &finding.path, if finding.path.is_empty() { &finding.message } else { "" })
        }
        let had: HashSet<_> = old.iter().map(key).collect();
        let (mut before, mut after) = (Lookup::new(self.old), Lookup::new(self.new));
        let mut is_shared = |finding: &Finding| {
            had.contains(&key(finding))
                && !self.is_in_changed_template(&finding.path)
                && (self.only_finalizers
                    || finding.path.is_empty()
                    || before.at(&finding.path) == after.at(&finding.path))
        };
        (0..new.len()).filter(|&number| is_shared(&new[number])).collect()
    }
}
