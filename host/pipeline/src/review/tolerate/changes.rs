//! What an UPDATE changes of the parts that a violation rests on.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use stile_object::{Head, pod};
use stile_values::{Kind, Node, pointer};

use crate::update::drops_finalizers;

/// Comparing more places than this would hold up the request, so the rest count as changed.
const MAX_COMPARISONS: usize = 1024;

const KEY_MAPS: [&str; 2] = ["/metadata/labels", "/metadata/annotations"];
pub(super) const FINALIZERS: &str = "/metadata/finalizers";
const COUNTS: [&str; 2] = ["/spec/replicas", "/spec/parallelism"];
/// What people and controllers change to run a workload, apart from keys, counts and a Pod's scheduling fields.
const CONTROLS: [&str; 4] = [FINALIZERS, "/metadata/ownerReferences", "/spec/paused", "/spec/suspend"];
/// What the API server and kubectl write by themselves.
const BOOKKEEPING: [&str; 9] = [
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
    "/metadata/creationTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/metadata/deletionTimestamp",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/namespace",
    "/metadata/resourceVersion",
    "/metadata/uid",
];

/// A change that may turn out to make a violation no worse.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Change {
    /// Labels or annotations that the rule does not name.
    Keys(&'static str),
    /// How many Pods there are to be.
    Count(&'static str),
    /// A field that controls the workload, and that the rule does not name.
    Control(String),
}

impl Change {
    pub fn place(&self) -> &str {
        match self {
            Self::Keys(place) | Self::Count(place) => place,
            Self::Control(place) => place,
        }
    }
}

/// The error is a place whose change nothing excuses.
pub(super) type Compared = Result<BTreeSet<Change>, String>;

pub(super) struct Changes<'a> {
    head: &'a Head,
    old: Node<'a>,
    new: Node<'a>,
    known: HashMap<(String, bool), Compared>,
}

impl<'a> Changes<'a> {
    pub fn new(head: &'a Head, old: Node<'a>, new: Node<'a>) -> Self {
        Self { head, old, new, known: HashMap::new() }
    }

    /// `read` points into the object. Unless `is_whole`, only the presence and type of what is there count.
    pub fn at(&mut self, read: &str, is_whole: bool) -> Compared {
        let key = (read.to_owned(), is_whole);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        if self.known.len() >= MAX_COMPARISONS {
            return Err(read.to_owned());
        }
        let steps: Vec<_> = pointer::segments(read).into_iter().flatten().collect();
        // What a rule forbids by its presence must not change either.
        let is_whole = is_whole || !(holds_known_fields(read) || read.ends_with("/*"));
        let mut places = Vec::new();
        differences(String::new(), &steps, is_whole, [self.old, self.new], &mut places);
        let compared: Compared =
            places.into_iter().filter_map(|place| self.classify(place, read).transpose()).collect();
        self.known.insert(key, compared.clone());
        compared
    }

    /// Whether the UPDATE leaves the object as it is.
    pub fn are_none(&mut self) -> bool {
        self.at("", true).is_ok_and(|changes| changes.is_empty()) && self.at(FINALIZERS, true).is_ok()
    }

    /// None for a change that does not count.
    fn classify(&self, place: String, read: &str) -> Result<Option<Change>, String> {
        let is_in = |field: &str| pointer::below(&place, field).is_some();
        let is_named = pointer::below(read, &place).is_some();
        let is_scheduling = self.head.is("", "Pod")
            && place.strip_prefix("/spec/").is_some_and(|field| pod::SCHEDULING_FIELDS.contains(&field));
        if let Some(count) = COUNTS.into_iter().find(|count| place == *count) {
            Ok(Some(Change::Count(count)))
        } else if let Some(map) = KEY_MAPS.into_iter().find(|map| place == *map) {
            Ok(Some(Change::Keys(map)))
        } else if is_named {
            Err(place)
        } else if is_bookkeeping(&place)
            || (place == "/status" && self.head.subresource.is_empty())
            || (place == FINALIZERS && drops_finalizers(self.old, self.new))
        {
            Ok(None)
        } else if let Some(map) = KEY_MAPS.into_iter().find(|map| is_in(map)) {
            Ok(Some(Change::Keys(map)))
        } else if is_scheduling || CONTROLS.contains(&&*place) {
            Ok(Some(Change::Control(place)))
        } else {
            Err(place)
        }
    }
}

fn holds_known_fields(place: &str) -> bool {
    ["", "/metadata", "/spec"].contains(&place) || KEY_MAPS.contains(&place)
}

pub(super) fn is_bookkeeping(place: &str) -> bool {
    BOOKKEEPING.contains(&place)
}

/// Adds the places at or below `steps` where the two differ, down to the fields that [`Changes::classify`] knows.
fn differences(place: String, steps: &[Cow<'_, str>], is_whole: bool, both: [Node<'_>; 2], found: &mut Vec<String>) {
    let [old, new] = both;
    if old.flat() == new.flat() {
        return;
    }
    // An item of a list is at fault as a whole: a forbidden subject must not be swapped for another.
    let (steps, is_whole) =
        if old.kind() == Kind::List { (&steps[..steps.len().min(1)], true) } else { (steps, is_whole) };
    let are_maps = both.iter().all(|node| matches!(node.kind(), Kind::Map | Kind::Null));
    let rest = match steps.split_first() {
        Some((step, rest)) if step != "*" => {
            let both = both.map(|node| node.child(step).unwrap_or(Node::NULL));
            return differences(pointer::join(&place, step), rest, is_whole, both, found);
        }
        Some((_, rest)) => rest,
        None if is_whole && are_maps && holds_known_fields(&place) => &[],
        None => {
            let is_same =
                if is_whole { old == new } else { (old.kind(), old.as_bool()) == (new.kind(), new.as_bool()) };
            return found.extend((!is_same).then_some(place));
        }
    };
    for (step, both) in children(old, new).into_iter().filter(|(_, [old, new])| old.flat() != new.flat()) {
        differences(pointer::join(&place, &step), rest, is_whole, both, found);
    }
}

/// Each key or index that either has, with the two values.
pub(super) fn children<'a>(old: Node<'a>, new: Node<'a>) -> BTreeMap<Cow<'a, str>, [Node<'a>; 2]> {
    let mut children = BTreeMap::new();
    for (side, parent) in [old, new].into_iter().enumerate() {
        let items = parent.items().enumerate().map(|(index, item)| (Cow::Owned(index.to_string()), item));
        for (step, child) in items.chain(parent.entries().map(|(key, value)| (key.into(), value))) {
            children.entry(step).or_insert([Node::NULL; 2])[side] = child;
        }
    }
    children
}
