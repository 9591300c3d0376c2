//! The cluster as it would be with the assumed writes, and what policies looked up in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use futures::future::BoxFuture;
use stile_object::catalog::Catalog;
use stile_object::schema::Schemas;
use stile_object::{Key, Query, WorkloadRef, key_of};
use stile_values::{Doc, Projection, Quantity};

use crate::ledger::Assumed;
use crate::{AccessReview, Context, Patience};

/// Past this many different lookups, a policy is asked again without checking whether it need be.
const MAX_RECORDED_QUERIES: usize = 256;
/// Up to this many ways in which the pending updates could end, each is tried.
const MAX_OUTCOMES: usize = 8;

/// For some objects, which of their [versions](View::versions) lookups show. For any other it is the first.
pub(super) type Choice = BTreeMap<Key, usize>;

pub(super) struct View {
    context: Arc<dyn Context>,
    /// The group and kind that is being written.
    kind: (String, String),
    assumed: BTreeMap<Key, Vec<Assumed>>,
    choice: Choice,
    seen: Mutex<Seen>,
}

/// The lookups of the kind that is being written.
#[derive(Default)]
pub(super) struct Seen {
    /// The policies that made any.
    pub readers: BTreeSet<usize>,
    /// Pointers to what they read of each object.
    pub parts: BTreeSet<String>,
    /// When the latest of the assumed writes that they found became known.
    pub latest: Option<Instant>,
    /// Whether one may have missed a write of which too little is shared.
    pub is_incomplete: bool,
    answers: HashMap<Query, Answer>,
    /// The objects whose versions give different answers, each with one version for each answer.
    differing: BTreeMap<Key, BTreeSet<usize>>,
}

enum Answer {
    Objects(Vec<Arc<Doc>>),
    Sums(Vec<Quantity>),
}

impl View {
    pub fn new(context: &Arc<dyn Context>, kind: (&str, &str), assumed: &[Assumed], choice: Choice) -> Self {
        let mut by_key = BTreeMap::<Key, Vec<Assumed>>::new();
        assumed.iter().for_each(|each| by_key.entry(each.write.key.clone()).or_default().push(each.clone()));
        let kind = (kind.0.to_owned(), kind.1.to_owned());
        Self { context: Arc::clone(context), kind, assumed: by_key, choice, seen: Mutex::default() }
    }

    /// The context of the policy at this place in the pipeline.
    pub fn for_policy(self: &Arc<Self>, policy: usize) -> Arc<dyn Context> {
        Arc::new(PolicyView { view: Arc::clone(self), policy })
    }

    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut self.seen())
    }

    /// Whether these lookups would get the same answers here, so that the verdict would be the same.
    pub fn confirms(&self, earlier: &Seen) -> bool {
        let is_plain = |seen: &Seen| !seen.is_incomplete && seen.differing.is_empty();
        let is_same = |(query, answer): (&Query, &Answer)| match answer {
            Answer::Objects(found) => {
                self.find(query).is_ok_and(|now| now.iter().map(Arc::as_ptr).eq(found.iter().map(Arc::as_ptr)))
            }
            Answer::Sums(sums) => self.sum(query).is_ok_and(|now| now == *sums),
        };
        is_plain(earlier)
            && earlier.answers.len() < MAX_RECORDED_QUERIES
            && earlier.answers.iter().all(is_same)
            && is_plain(&self.seen())
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String> {
        let mut found = self.context.lookup(query)?;
        for (key, assumed) in self.assumed.iter().filter(|(key, _)| query.may_name(key)) {
            let place = found.binary_search_by(|object| key_of(object.root()).cmp(key));
            match (place, self.chosen_version(query, key, assumed)?) {
                (Ok(place), Some(object)) => found[place] = object,
                (Ok(place), None) => _ = found.remove(place),
                (Err(place), Some(object)) => found.insert(place, object),
                (Err(_), None) => {}
            }
        }
        Ok(found)
    }

    /// The running sums without the objects that have assumed writes, and then those as they would be.
    fn sum(&self, query: &Query) -> Result<Vec<Quantity>, String> {
        let (mut of_the_rest, mut changed) = (query.clone(), Vec::new());
        for (key, assumed) in self.assumed.iter().filter(|(key, _)| query.may_name(key)) {
            of_the_rest.except.insert(key.clone());
            changed.extend(self.chosen_version(query, key, assumed)?);
        }
        let both = self.context.sum(&of_the_rest)?.into_iter().zip(query.sum_over(&changed)?);
        Ok(both.map(|(rest, changed)| rest.saturating_add(changed)).collect())
    }

    fn chosen_version(&self, query: &Query, key: &Key, assumed: &[Assumed]) -> Result<Option<Arc<Doc>>, String> {
        let mut versions = self.versions(query, key, assumed)?;
        self.note_differences(query, key, &versions);
        let chosen = self.choice.get(key).map_or(0, |&chosen| chosen.min(versions.len() - 1));
        Ok(versions.swap_remove(chosen))
    }

    /// What the query finds of one object after each of its assumed writes, and then as it is stored, if it is.
    /// Any of those writes may yet be refused, so none of these can be ruled out.
    fn versions(&self, query: &Query, key: &Key, assumed: &[Assumed]) -> Result<Vec<Option<Arc<Doc>>>, String> {
        let stored = self.context.lookup(&Query::by_name(&query.kind, Some(&key.0), &key.1))?.pop();
        let mut seen = self.seen();
        let mut after = |Assumed { write, since, .. }: &Assumed| {
            let object = write.object.as_ref()?;
            if query.filters().all(|part| write.has(part)) && !query.matches(key, object.root()) {
                return None;
            }
            if !query.parts().all(|part| write.has(part)) {
                seen.is_incomplete = true;
                return None;
            }
            seen.latest = seen.latest.max(Some(*since));
            Some(Arc::clone(object))
        };
        let mut versions: Vec<_> = assumed.iter().map(&mut after).collect();
        if let Some(stored) = stored {
            let stored = Some(stored).filter(|stored| query.matches(key, stored.root()));
            if stored.is_some() {
                seen.latest = seen.latest.max(assumed.iter().map(|each| each.since).max());
            }
            versions.push(stored);
        }
        Ok(versions)
    }

    fn note_differences(&self, query: &Query, key: &Key, versions: &[Option<Arc<Doc>>]) {
        let Some(projection) = Projection::new(&query.fields).filter(|_| versions.len() > 1) else { return };
        let mut distinct = HashMap::<Option<Vec<u8>>, usize>::new();
        for (number, version) in versions.iter().enumerate() {
            let given = version.as_ref().map(|object| Doc::build(|out| projection.write(object.root(), out)));
            distinct.entry(given.map(|given| given.root().flat().to_vec())).or_insert(number);
        }
        if distinct.len() > 1 {
            self.seen().differing.entry(key.clone()).or_default().extend(distinct.into_values());
        }
    }
}

impl Seen {
    /// The other ways in which the writes that these lookups met could end. If there are many, it is only enough of
    /// them to show each version of each object once.
    pub fn other_outcomes(&self) -> Vec<Choice> {
        let counts = || self.differing.values().map(BTreeSet::len);
        let all = counts().try_fold(1, usize::checked_mul).filter(|all| *all <= MAX_OUTCOMES);
        let outcome = |mut number: usize| {
            let choose = |(key, versions): (&Key, &BTreeSet<usize>)| {
                let chosen = versions.iter().nth(number % versions.len()).copied().unwrap_or_default();
                number /= if all.is_some() { versions.len() } else { 1 };
                (key.clone(), chosen)
            };
            self.differing.iter().map(choose).collect()
        };
        (1..all.or(counts().max()).unwrap_or_default()).map(outcome).collect()
    }

    /// Adds what was looked up in another outcome.
    pub fn add(&mut self, other: Self) {
        self.readers.extend(other.readers);
        self.parts.extend(other.parts);
        self.latest = self.latest.max(other.latest);
        self.is_incomplete |= other.is_incomplete;
    }
}

struct PolicyView {
    view: Arc<View>,
    policy: usize,
}

impl PolicyView {
    fn is_of_written_kind(&self, query: &Query) -> bool {
        query.group_and_kind() == (&*self.view.kind.0, &*self.view.kind.1)
    }

    fn record(&self, query: &Query, answer: Answer) {
        let mut seen = self.view.seen();
        seen.readers.insert(self.policy);
        if seen.answers.len() < MAX_RECORDED_QUERIES && !seen.answers.contains_key(query) {
            seen.parts.extend(query.parts().map(str::to_owned));
            seen.answers.insert(query.clone(), answer);
        }
    }
}

impl Context for PolicyView {
    fn lookup(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String> {
        if !self.is_of_written_kind(query) {
            return self.view.context.lookup(query);
        }
        self.view.find(query).inspect(|found| self.record(query, Answer::Objects(found.clone())))
    }

    fn sum(&self, query: &Query) -> Result<Vec<Quantity>, String> {
        if !self.is_of_written_kind(query) {
            return self.view.context.sum(query);
        }
        self.view.sum(query).inspect(|sums| self.record(query, Answer::Sums(sums.clone())))
    }

    fn namespace(&self, name: &str) -> Option<Arc<Doc>> {
        self.view.context.namespace(name)
    }

    fn schemas(&self) -> Arc<Schemas> {
        self.view.context.schemas()
    }

    fn authorize(&self, review: &AccessReview, patience: Patience<'_>) -> Option<Result<Doc, String>> {
        self.view.context.authorize(review, patience)
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.view.context.catalog()
    }

    fn kind_of(&self, group: &str, resource: &str) -> Option<String> {
        self.view.context.kind_of(group, resource)
    }

    fn controller_of<'a>(
        &'a self,
        namespace: &'a str,
        object: &'a WorkloadRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Option<Option<WorkloadRef>>> {
        self.view.context.controller_of(namespace, object, uid)
    }
}
