//! Running sums over the objects of a kind, so that a quota costs the same however many there are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use stile_values::usage::{Measure, pod};
use stile_values::{Doc, Node, Quantity};

use crate::query::{Key, Query, key_of, strings};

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

/// One measure of all the objects of a kind.
#[derive(Clone)]
pub(crate) struct RunningSum {
    measure: Measure,
    /// That of the `having` which it answers.
    path: Option<String>,
    /// By the string at `path`, and then by namespace.
    groups: HashMap<String, HashMap<String, Group>>,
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
    pub fn new(measure: &Measure, query: &Query, objects: &BTreeMap<Key, Arc<Doc>>) -> Self {
        let path = query.having.as_ref().map(|having| having.path.clone());
        let mut sum = Self { measure: measure.clone(), path, groups: HashMap::new() };
        objects.iter().for_each(|(key, object)| sum.insert(key, object.root()));
        sum
    }

    pub fn answers(&self, measure: &Measure, query: &Query) -> bool {
        self.measure == *measure && self.path.as_ref() == query.having.as_ref().map(|having| &having.path)
    }

    fn values<'a>(&self, object: Node<'a>) -> BTreeSet<&'a str> {
        self.path.as_ref().map_or_else(|| BTreeSet::from([""]), |path| strings(object, path).collect())
    }

    /// None for an object that must be read at each lookup.
    fn fixed_amount(&self, object: Node<'_>) -> Option<Quantity> {
        let is_lasting = matches!(termination(&self.measure, object), Ok(None));
        self.measure.of(&object).ok().filter(|amount| is_lasting && amount.nanos().unsigned_abs() < MAX_RUNNING_AMOUNT)
    }

    pub fn insert(&mut self, (namespace, name): &Key, object: Node<'_>) {
        let amount = self.fixed_amount(object);
        for value in self.values(object) {
            let group = self.groups.entry(value.to_owned()).or_default().entry(namespace.clone()).or_default();
            match amount {
                Some(amount) => group.total.add(amount, 1),
                None => _ = group.unsummed.insert(name.clone()),
            }
        }
    }

    pub fn remove(&mut self, (namespace, name): &Key, object: Node<'_>) {
        let amount = self.fixed_amount(object);
        for value in self.values(object) {
            let Some(groups) = self.groups.get_mut(value) else { continue };
            let Some(group) = groups.get_mut(namespace) else { continue };
            match amount {
                Some(amount) => group.total.add(amount, -1),
                None => _ = group.unsummed.remove(name),
            }
            if group.total.objects == 0 && group.unsummed.is_empty() {
                groups.remove(namespace);
            }
            if groups.is_empty() {
                self.groups.remove(value);
            }
        }
    }

    /// `objects` are those that were inserted. The query has no `name` and no `labels`.
    pub fn total(&self, query: &Query, objects: &BTreeMap<Key, Arc<Doc>>) -> Result<Quantity, String> {
        let value = query.having.as_ref().map_or("", |having| having.value.as_str());
        let Some(groups) = self.groups.get(value) else { return Ok(Quantity::ZERO) };
        let covered: Vec<(&String, &Group)> = match (&query.namespace, &query.namespaces) {
            (Some(one), _) => groups.get_key_value(one).into_iter().filter(|_| query.covers(one)).collect(),
            (None, Some(names)) => names.iter().filter_map(|name| groups.get_key_value(name)).collect(),
            (None, None) => groups.iter().collect(),
        };
        let (mut total, mut unsummed) = (Total::default(), Quantity::ZERO);
        for (namespace, group) in covered {
            total.nanos += group.total.nanos;
            total.binary += group.total.binary;
            let keys = group.unsummed.iter().map(|name| (namespace.clone(), name.clone()));
            for object in keys.filter(|key| !query.except.contains(key)).filter_map(|key| objects.get(&key)) {
                unsummed = unsummed.saturating_add(amount_at(query.now, &self.measure, object.root())?);
            }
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
        let (pods, mut refusals) = (Collection::default(), 0);
        for _ in 0..400 {
            let key: Key = (pick(&["a", "b", "c"]).into(), pick(&["one", "two", "three"]).into());
            let memory = pick(&["1Gi", "1Gi", "300M", "300M", "0", "1e28", "1Ki", "2", "5", "7Mi", "9", "much"]);
            let mut pod = json!({
                "metadata": {"namespace": key.0, "name": key.1, "deletionGracePeriodSeconds": 30},
                "zones": [pick(&["x", "y"]), pick(&["x", "y"])],
                "spec": {"containers": [{"resources": {"limits": {"memory": memory}}}]},
                "status": {"phase": pick(&["Running", "Running", "Failed"])},
            });
            match pick(&["stay", "stay", "stay", "go", "1970-01-01T00:00:00Z", "1970-01-01T00:01:30Z"]) {
                "go" => pods.remove(&key),
                "stay" => pods.insert(key, Arc::new(pod.into())),
                deleted => {
                    pod["metadata"]["deletionTimestamp"] = deleted.into();
                    pods.insert(key, Arc::new(pod.into()));
                }
            }
            for (narrowing, namespaces) in narrowings.iter().flat_map(|each| [(each, None), (each, Some(["a", "b"]))]) {
                let query = Query {
                    sum: vec![Measure::Objects, Measure::Pods, Measure::Requests("memory".into())],
                    namespaces: namespaces.map(|names| names.map(String::from).into()),
                    now: 100,
                    ..serde_json::from_value(narrowing.clone()).unwrap()
                };
                let shown = |sums: Vec<Quantity>| sums.iter().map(Quantity::to_string).collect::<Vec<_>>();
                let expected = query.sum_over(&pods.find(&query)).ok().map(shown);
                refusals += usize::from(expected.is_none());
                assert_eq!(pods.sum(&query).ok().map(shown), expected, "{query:?}");
            }
        }
        assert!((1..1600).contains(&refusals), "{refusals}");
    }
}
