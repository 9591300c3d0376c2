//! Running sums over the objects of a kind, so that a quota costs the same however many there are.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use stile_values::usage::{Measure, pod};
use stile_values::{Doc, Node, Quantity};

use crate::query::{Key, Objects, Query, in_namespace, key_of, strings};

/// In billionths. No number of amounts below this overflows, so each can be taken out of a sum again.
const MAX_RUNNING_AMOUNT: u128 = 1 << 96;

impl Query {
    /// Each of `sum`, over objects that are known to match.
    pub fn sum_over(&self, objects: &[Arc<Doc>]) -> Result<Vec<Quantity>, String> {
        let total = |measure: &Measure| -> Result<Quantity, String> {
            let mut amounts = objects.iter().map(|object| amount_at(self.now, measure, object.root()));
            amounts.try_fold(Quantity::ZERO, |sum, amount| Ok(sum.saturating_add(amount?)))
        };
        self.sum.iter().map(total).collect()
    }
}

fn amount_at(now: i64, measure: &Measure, object: Node<'_>) -> Result<Quantity, String> {
    let amount = || -> Result<Quantity, String> {
        if let Some((deleted, grace)) = termination(measure, object)? {
            let deleted: Timestamp = deleted.parse().map_err(|_| "its deletionTimestamp is no time as in RFC 3339")?;
            if now - deleted.as_second() > grace {
                return Ok(Quantity::ZERO);
            }
        }
        measure.of(&object)
    };
    amount().map_err(|problem| {
        let (namespace, name) = key_of(object);
        format!("it cannot count {namespace}/{name}: {problem}")
    })
}

fn termination<'a>(measure: &Measure, object: Node<'a>) -> Result<Option<(&'a str, i64)>, String> {
    if measure.is_of_pods() { pod::termination(&object) } else { Ok(None) }
}

/// One measure of the objects of a kind. A namespace is read when it is first asked for, so that the first lookup in a
/// large cluster does not hold up all others.
#[derive(Clone)]
pub(crate) struct RunningSum {
    measure: Measure,
    /// That of the `having` which it answers.
    path: Option<String>,
    /// Each of these has all its objects counted.
    namespaces: HashMap<String, Namespace>,
    has_every_namespace: bool,
}

#[derive(Clone, Default)]
struct Namespace {
    objects: usize,
    /// By the string at `path`.
    groups: HashMap<String, Group>,
}

#[derive(Clone, Default)]
struct Group {
    total: Total,
    /// The names of those that are read at each lookup: terminating Pods, and what is malformed or huge.
    unsummed: BTreeSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Total {
    nanos: i128,
    objects: i64,
    /// How many of them have an amount in powers of 1024.
    binary: i64,
}

impl Total {
    /// `sign` is 1 or -1.
    fn add(&mut self, amount: Quantity, sign: i64) {
        self.nanos += amount.nanos() * i128::from(sign);
        self.objects += sign;
        self.binary += i64::from(amount.is_binary()) * sign;
    }
}

impl RunningSum {
    pub fn new(measure: &Measure, query: &Query) -> Self {
        let path = query.having.as_ref().map(|having| having.path.clone());
        Self { measure: measure.clone(), path, namespaces: HashMap::new(), has_every_namespace: false }
    }

    pub fn answers(&self, measure: &Measure, query: &Query) -> bool {
        self.measure == *measure && self.path.as_ref() == query.having.as_ref().map(|having| &having.path)
    }

    /// Whether it has counted every namespace that the query names.
    pub fn has_counted(&self, query: &Query, objects: &Objects) -> bool {
        let has = |name: &String| self.namespaces.contains_key(name) || in_namespace(objects, name).next().is_none();
        self.has_every_namespace || query.named_namespaces().is_some_and(|names| names.iter().all(has))
    }

    /// Reads the namespaces that it lacks for the query.
    pub fn count(&mut self, query: &Query, objects: &Objects) {
        if let Some(names) = query.named_namespaces() {
            for name in names {
                if !self.namespaces.contains_key(name) {
                    in_namespace(objects, name).for_each(|(key, object)| self.add(key, object.root()));
                }
            }
        } else if !self.has_every_namespace {
            self.namespaces.clear();
            objects.iter().for_each(|(key, object)| self.add(key, object.root()));
            self.has_every_namespace = true;
        }
    }

    fn values<'a>(&self, object: Node<'a>) -> BTreeSet<&'a str> {
        self.path.as_ref().map_or_else(|| BTreeSet::from([""]), |path| strings(object, path).collect())
    }

    /// None for an object that must be read at each lookup.
    fn fixed_amount(&self, object: Node<'_>) -> Option<Quantity> {
        let is_lasting = matches!(termination(&self.measure, object), Ok(None));
        self.measure.of(&object).ok().filter(|amount| is_lasting && amount.nanos().unsigned_abs() < MAX_RUNNING_AMOUNT)
    }

    pub fn insert(&mut self, key: &Key, object: Node<'_>) {
        if self.has_every_namespace || self.namespaces.contains_key(&key.0) {
            self.add(key, object);
        }
    }

    fn add(&mut self, (namespace, name): &Key, object: Node<'_>) {
        let (amount, values) = (self.fixed_amount(object), self.values(object));
        let counted = self.namespaces.entry(namespace.clone()).or_default();
        counted.objects += 1;
        for value in values {
            let group = counted.groups.entry(value.to_owned()).or_default();
            match amount {
                Some(amount) => group.total.add(amount, 1),
                None => _ = group.unsummed.insert(name.clone()),
            }
        }
    }

    pub fn remove(&mut self, (namespace, name): &Key, object: Node<'_>) {
        let Some((namespace, mut counted)) = self.namespaces.remove_entry(namespace) else { return };
        let amount = self.fixed_amount(object);
        for value in self.values(object) {
            let Some(group) = counted.groups.get_mut(value) else { continue };
            match amount {
                Some(amount) => group.total.add(amount, -1),
                None => _ = group.unsummed.remove(name),
            }
            if group.total.objects == 0 && group.unsummed.is_empty() {
                counted.groups.remove(value);
            }
        }
        counted.objects -= 1;
        if counted.objects > 0 {
            self.namespaces.insert(namespace, counted);
        }
    }

    /// For a query that it [has counted](Self::has_counted), and that has no `name` and no `labels`.
    pub fn total(&self, query: &Query, objects: &Objects) -> Result<Quantity, String> {
        let value = query.having.as_ref().map_or("", |having| having.value.as_str());
        let covered: Vec<(&String, &Namespace)> = match (&query.namespace, &query.namespaces) {
            (Some(one), _) => self.namespaces.get_key_value(one).into_iter().filter(|_| query.covers(one)).collect(),
            (None, Some(names)) => names.iter().filter_map(|name| self.namespaces.get_key_value(name)).collect(),
            (None, None) => self.namespaces.iter().collect(),
        };
        // In order, so that an error always names the same object.
        let (mut total, mut to_read) = (Total::default(), BTreeSet::<Key>::new());
        for (namespace, counted) in covered {
            let Some(group) = counted.groups.get(value) else { continue };
            total.nanos += group.total.nanos;
            total.binary += group.total.binary;
            to_read.extend(group.unsummed.iter().map(|name| (namespace.clone(), name.clone())));
        }
        let mut unsummed = Quantity::ZERO;
        for object in to_read.difference(&query.except).filter_map(|key| objects.get(key)) {
            unsummed = unsummed.saturating_add(amount_at(query.now, &self.measure, object.root())?);
        }
        let excepted = query.except.iter().filter(|key| query.covers(&key.0)).filter_map(|key| objects.get(key));
        for object in excepted.map(|object| object.root()).filter(|object| self.values(*object).contains(value)) {
            self.fixed_amount(object).into_iter().for_each(|amount| total.add(amount, -1));
        }
        Ok(Quantity::from_nanos(total.nanos, total.binary > 0).saturating_add(unsummed))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Collection;

    #[test]
    fn running_sums_agree_with_reading_every_object() {
        let mut seed = 16_u64;
        let mut pick = |options: &[&'static str]| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            options[(seed >> 33) as usize % options.len()]
        };
        let narrowings = [
            json!({}),
            json!({"namespace": "a", "except": [["a", "one"], ["b", "one"]]}),
            json!({"having": {"path": "/zones/*", "value": "x"}, "except": [["b", "two"], ["c", "none"]]}),
            json!({"name": "one"}),
        ];
        // The first is asked everything, and the second never for all namespaces at once.
        let (collections, mut refusals) = ([Collection::default(), Collection::default()], 0);
        for _ in 0..400 {
            let key: Key = (pick(&["a", "b", "c"]).into(), pick(&["one", "two", "three"]).into());
            let memory = pick(&["1Gi", "1Gi", "300M", "300M", "0", "1e28", "1Ki", "2", "5", "7Mi", "9", "much"]);
            let mut pod = json!({
                "metadata": {"namespace": key.0, "name": key.1, "deletionGracePeriodSeconds": 30},
                "zones": [pick(&["x", "y"]), pick(&["x", "y"])],
                "spec": {"containers": [{"resources": {"limits": {"memory": memory}}}]},
                "status": {"phase": pick(&["Running", "Running", "Failed"])},
            });
            let fate = pick(&["stay", "stay", "stay", "go", "go", "1970-01-01T00:00:00Z", "1970-01-01T00:01:30Z"]);
            if fate.ends_with('Z') {
                pod["metadata"]["deletionTimestamp"] = fate.into();
            }
            let pod = Arc::new(Doc::from(pod));
            for pods in &collections {
                if fate == "go" { pods.remove(&key) } else { pods.insert(key.clone(), Arc::clone(&pod)) }
            }
            for (narrowing, namespaces) in narrowings.iter().flat_map(|each| [(each, None), (each, Some(["a", "b"]))]) {
                let query = Query {
                    sum: vec![Measure::Objects, Measure::Pods, Measure::Requests("memory".into())],
                    namespaces: namespaces.map(|names| names.map(String::from).into()),
                    now: 100,
                    ..serde_json::from_value(narrowing.clone()).unwrap()
                };
                let shown = |sums: Vec<Quantity>| sums.iter().map(Quantity::to_string).collect::<Vec<_>>();
                let expected = query.sum_over(&collections[0].find(&query)).map(shown);
                refusals += usize::from(expected.is_err());
                for pods in &collections[..1 + usize::from(query.named_namespaces().is_some())] {
                    assert_eq!(pods.sum(&query).map(shown).ok(), expected.clone().ok(), "{query:?}");
                }
            }
        }
        assert!((1..1600).contains(&refusals), "{refusals}");
    }

    fn one_in_each(namespaces: impl Iterator<Item = String>, cpu: &str) -> Objects {
        let pod = |namespace: String| {
            let spec = json!({"containers": [{"resources": {"requests": {"cpu": cpu}}}]});
            let pod = json!({"metadata": {"namespace": namespace, "name": "web"}, "spec": spec});
            ((namespace, "web".to_owned()), Arc::new(Doc::from(pod)))
        };
        namespaces.map(pod).collect()
    }

    #[test]
    fn only_the_namespace_that_is_asked_for_is_read() {
        let objects = one_in_each(["a", "b"].map(String::from).into_iter(), "1");
        let of = |namespace: &str| Query { namespace: Some(namespace.into()), ..Query::default() };
        let mut sum = RunningSum::new(&Measure::Pods, &of("a"));
        sum.count(&of("a"), &objects);
        assert!(sum.namespaces.keys().eq(["a"]));
        assert_eq!(["a", "b", "empty"].map(|name| sum.has_counted(&of(name), &objects)), [true, false, true]);
    }

    #[test]
    fn an_error_names_the_first_malformed_object() {
        let (objects, all) = (one_in_each((10..60).map(|number| number.to_string()), "much"), Query::default());
        let mut sum = RunningSum::new(&Measure::Requests("cpu".into()), &all);
        sum.count(&all, &objects);
        let error = sum.total(&all, &objects).unwrap_err();
        assert!(error.starts_with("it cannot count 10/web: "), "{error}");
    }
}
