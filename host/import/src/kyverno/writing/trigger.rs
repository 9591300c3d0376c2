//! A rule's `match` and `exclude`, for changes that a watch sees.

use stile_api::{Invalid, Operation};
use stile_object::schema;
use stile_values::Node;

use super::requester;
use crate::kyverno::filter::{Block, Filter};
use crate::kyverno::kind::KindSelector;
use crate::kyverno::wildcard;

pub struct Trigger {
    pub wanted: Block,
    pub excluded: Block,
    /// The setting `statusChanges`.
    pub status_changes: Option<&'static str>,
}

impl Trigger {
    pub fn read(policy: Node<'_>, rule: &str) -> Result<Self, Invalid> {
        let (mut wanted, mut excluded) = blocks(policy, rule)?;
        let refuse = |problem: String| Err(Invalid::new(format!("{rule}/match"), problem));
        let is_status = |kind: &KindSelector| kind.subresource == "status";
        if let Some(kind) = wanted.kinds().find(|kind| kind.reaches_subresources() && !is_status(kind)) {
            let kind = String::from(kind.clone());
            let kind = kind.trim_start_matches("*/");
            return refuse(format!("{kind} cannot be a trigger, since only a stored object and its status can"));
        }
        if wanted.filters.iter().any(|filter| filter.resources.operations == [Operation::Connect]) {
            return refuse("CONNECT cannot be a trigger, since it stores nothing".into());
        }
        let status_changes = match (wanted.kinds().any(is_status), wanted.kinds().all(is_status)) {
            (false, _) => Some("ignore"),
            (true, is_only) => is_only.then_some("only"),
        };
        for resources in wanted.filters.iter_mut().map(|filter| &mut filter.resources) {
            if !resources.kinds.is_empty() && resources.kinds.iter().all(is_status) && resources.operations.is_empty() {
                resources.operations = vec![Operation::Update];
            }
        }
        let is_only = status_changes == Some("only");
        let excluded_kinds = excluded.filters.iter_mut().flat_map(|filter| &mut filter.resources.kinds);
        let wanted_kinds = wanted.filters.iter_mut().flat_map(|filter| &mut filter.resources.kinds);
        for kind in wanted_kinds.chain(excluded_kinds.filter(|kind| is_only || kind.subresource.is_empty())) {
            if is_status(kind) {
                kind.subresource.clear();
            }
            // A webhook is sent the objects of every version, and a watch has just one.
            if !wildcard::is_in(&kind.group) {
                kind.version = "*".into();
            }
        }
        Ok(Self { wanted, excluded, status_changes })
    }

    /// Only then does a deletion set the rule off.
    pub fn lists_delete(&self) -> bool {
        self.wanted.filters.iter().any(|filter| filter.resources.operations.contains(&Operation::Delete))
    }

    /// Whether it tells changes apart, so that the stored object alone does not say if it matches.
    pub fn goes_by_change(&self) -> bool {
        let operations = |filter: &Filter| filter.resources.operations.clone();
        self.lists_delete()
            || self
                .wanted
                .filters
                .iter()
                .map(operations)
                .any(|all| !all.is_empty() && !all.contains(&Operation::Create))
            || self.excluded.filters.iter().map(operations).any(|all| all.contains(&Operation::Create))
    }
}

/// The `match` and `exclude` of what is at `path`, in which each filter that is enough to match names its kinds.
pub fn blocks(policy: Node<'_>, path: &str) -> Result<(Block, Block), Invalid> {
    let read = |key: &str| {
        let path = format!("{path}/{key}");
        Block::read(policy, &path).and_then(|block| requester::refuse_matching(&block, &path).map(|()| block))
    };
    let (mut wanted, excluded) = (read("match")?, read("exclude")?);
    let all: Vec<KindSelector> = wanted.kinds().cloned().collect();
    if all.is_empty() || all.iter().any(|kind| wildcard::is_in(&kind.kind)) {
        return Err(Invalid::new(
            format!("{path}/match"),
            "name each kind without a wildcard, since it must be watched",
        ));
    }
    // Kyverno, too, sees only the kinds that some filter names.
    for filter in wanted.filters.iter_mut().filter(|filter| !filter.is_empty() && filter.resources.kinds.is_empty()) {
        filter.resources.kinds = all.clone();
    }
    Ok((wanted, excluded))
}

/// The group that is written, or else that of Kubernetes' own kind of this name.
pub fn group_of(selector: &KindSelector) -> Option<String> {
    if !wildcard::is_in(&selector.group) {
        return Some(selector.group.clone());
    }
    // The core group comes first.
    schema::bundled_kinds().filter(|(_, kind)| *kind == selector.kind).map(|(group, _)| group.to_owned()).min()
}
