//! Which validators need the writes of a kind in order, and what they see.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use fixedbitset::FixedBitSet;
use stile_api::{Hook, Mode, Operation};
use stile_object::{Key, Request};

use super::view::{Seen, View};
use crate::ledger::Ledger;
use crate::{Context, LoadedPolicy, Pipeline};

/// Policies choose the pointers, so past this many bytes of them for one kind its objects are shared whole.
const MAX_PARTS_BYTES: usize = 4096;

/// The validators of a pipeline that may look anything up.
pub(crate) struct OrderedPolicies {
    places: FixedBitSet,
    /// For each group and kind, pointers to what their lookups have asked for so far.
    parts: Mutex<HashMap<(String, String), BTreeSet<String>>>,
}

impl OrderedPolicies {
    pub fn among(policies: &[LoadedPolicy]) -> Self {
        let looks_up = |loaded: &LoadedPolicy| {
            loaded.has(Hook::Validate)
                && loaded.team.is_none()
                && !loaded.spec.capabilities.lookup.is_empty()
                && loaded.policy.load_error().is_none()
        };
        let places = (0..policies.len()).filter(|&place| looks_up(&policies[place])).collect();
        Self { places, parts: Mutex::default() }
    }

    /// All that lookups of the request's kind have asked for. Before the first, that may be anything.
    pub(super) fn wanted_parts(&self, request: &Request, seen: &Seen) -> BTreeSet<String> {
        let mut kinds = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let parts = kinds.entry((request.head.group.clone(), request.head.kind.clone())).or_default();
        parts.extend(seen.parts.iter().cloned());
        if parts.contains("") || parts.iter().map(String::len).sum::<usize>() > MAX_PARTS_BYTES {
            *parts = everything();
        }
        if parts.is_empty() { everything() } else { parts.clone() }
    }
}

pub(super) fn everything() -> BTreeSet<String> {
    BTreeSet::from([String::new()])
}

/// Which validators a review runs at present, and what they see.
#[derive(Default)]
pub(crate) struct Validators(Selection);

#[derive(Default)]
enum Selection {
    #[default]
    All,
    Except(Arc<[usize]>),
    Only(Arc<[usize]>, Arc<View>),
}

impl Validators {
    /// Those that need no order.
    pub fn outside(order: Option<&Order>) -> Self {
        Self(order.map_or(Selection::All, |order| Selection::Except(Arc::clone(&order.policies))))
    }

    pub(super) fn within(order: &Order, view: &Arc<View>) -> Self {
        Self(Selection::Only(Arc::clone(&order.policies), Arc::clone(view)))
    }

    pub fn include(&self, policy: usize) -> bool {
        match &self.0 {
            Selection::All => true,
            Selection::Except(policies) => !policies.contains(&policy),
            Selection::Only(policies, _) => policies.contains(&policy),
        }
    }

    /// None if the policy sees the cluster as it is stored.
    pub fn context_of(&self, policy: usize) -> Option<Arc<dyn Context>> {
        match &self.0 {
            Selection::Only(_, view) => Some(view.for_policy(policy)),
            Selection::All | Selection::Except(_) => None,
        }
    }
}

/// A write that some enforcing validators judge by other objects of its kind.
pub(crate) struct Order {
    policies: Arc<[usize]>,
    pub(super) ledger: Arc<dyn Ledger>,
    pub(super) key: Key,
}

impl Pipeline {
    /// None for nearly every request.
    pub(crate) fn order_of(&self, request: &Request) -> Option<Order> {
        let head = &request.head;
        if self.ordered.places.is_clear() || head.operation == Operation::Connect {
            return None;
        }
        let resource = head.field("/resource/resource").and_then(|name| name.as_str()).unwrap_or_default();
        let needs_order = |place: &usize| {
            let loaded = &self.policies()[*place];
            let mut allowed = loaded.spec.capabilities.lookup.iter();
            allowed.any(|pattern| pattern.matches_resource(&head.group, &head.kind, resource))
                && loaded.mode_for(request, self.context()).is_some_and(|applies| applies.mode == Mode::Enforce)
        };
        let selected = self.policies.select(Hook::Validate, request, self.context());
        let policies: Arc<[usize]> = selected.intersection(&self.ordered.places).filter(needs_order).collect();
        if policies.is_empty() {
            return None;
        }
        let ledger = self.context.ledger(&head.group, &head.kind)?;
        let namespace = if ledger.is_namespaced() { head.namespace.clone() } else { String::new() };
        // By now the API server has generated the name. Only a review written by hand lacks one.
        let name = request.name().map_or_else(|| format!("{}{}", request.display_name(), head.uid), str::to_owned);
        Some(Order { policies, ledger, key: (namespace, name) })
    }
}
