//! A Workload from a file, as Kueue would have it once it has quota.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use stile_object::{Query, kinds};
use stile_pipeline::Context;
use stile_values::{Doc, Edit, Node, Quantity, apply};

use crate::GROUP;
use crate::answer::State;
use crate::workload::{items, text};

type Amounts = BTreeMap<String, Quantity>;

pub struct Reserved(Doc);

pub fn is_workload(object: Node<'_>) -> bool {
    kinds::split_api_version(text(object, "/apiVersion")).0 == GROUP && text(object, "/kind") == "Workload"
}

impl Reserved {
    /// Fills in only what `workload` lacks. `name` and `namespace` are for one that has none.
    pub fn new(
        workload: Node<'_>,
        (namespace, name): (&str, &str),
        context: &dyn Context,
        now: Timestamp,
    ) -> Result<Self, String> {
        let mut this = Self(workload.to_doc());
        this.set_default("/metadata/name", json!(name))?;
        this.set_default("/metadata/namespace", json!(namespace))?;
        let [namespace, name] = ["/metadata/namespace", "/metadata/name"].map(|path| text(this.root(), path));
        this.set_default("/metadata/uid", json!(format!("{namespace}.{name}")))?;
        let count = items(workload, "/spec/podSets").count();
        if count == 0 {
            return Err("the Workload has no spec.podSets".into());
        }
        for place in 0..count {
            this.set_default(&format!("/spec/podSets/{place}/name"), json!("main"))?;
            this.set_default(&format!("/spec/podSets/{place}/count"), json!(1))?;
        }
        if this.lacks("/status/admission") {
            this.set("/status/admission", admission(this.root(), context)?)?;
        }
        this.set_condition("QuotaReserved", true, now)?;
        Ok(this)
    }

    pub fn root(&self) -> Node<'_> {
        self.0.root()
    }

    pub fn set_condition(&mut self, r#type: &str, holds: bool, now: Timestamp) -> Result<(), String> {
        let entry = self.entry("/status/conditions", "type", r#type)?;
        self.set(&format!("{entry}/status"), json!(if holds { "True" } else { "False" }))?;
        self.set_default(&format!("{entry}/lastTransitionTime"), json!(format!("{now:.0}")))
    }

    pub fn set_state(&mut self, check: &str, state: State) -> Result<(), String> {
        self.set_in_check(check, "state", json!(state.as_str()))
    }

    /// Sets a field of an entry of `status.admissionChecks`.
    pub fn set_in_check(&mut self, check: &str, field: &str, value: Value) -> Result<(), String> {
        let entry = self.entry("/status/admissionChecks", "name", check)?;
        self.set(&format!("{entry}/{field}"), value)
    }

    /// The pointer to the item of `list` that has `value` at `key`, which is added if there is none.
    fn entry(&mut self, list: &str, key: &str, value: &str) -> Result<String, String> {
        let place = items(self.root(), list).take_while(|item| text(*item, &format!("/{key}")) != value).count();
        if place == items(self.root(), list).count() {
            self.set(&format!("{list}/-"), json!({key: value}))?;
        }
        Ok(format!("{list}/{place}"))
    }

    fn lacks(&self, path: &str) -> bool {
        self.root().at(path).is_none_or(|found| found == Node::NULL || found.as_str() == Some(""))
    }

    fn set_default(&mut self, path: &str, value: Value) -> Result<(), String> {
        if self.lacks(path) { self.set(path, value) } else { Ok(()) }
    }

    fn set(&mut self, path: &str, value: Value) -> Result<(), String> {
        let edited = apply(self.root(), &[Edit::set(path, value)]);
        self.0 = edited.map_err(|error| format!("the Workload is malformed: {error}"))?;
        Ok(())
    }
}

fn admission(workload: Node<'_>, context: &dyn Context) -> Result<Value, String> {
    let find = |kind, namespace, name| context.lookup(&Query::by_name(&format!("{GROUP}/{kind}"), namespace, name));
    let queue_name = text(workload, "/spec/queueName");
    let local = find("LocalQueue", workload.str_at("/metadata/namespace"), queue_name)?;
    let name = local.first().map_or(queue_name, |queue| text(queue.root(), "/spec/clusterQueue"));
    let queue = find("ClusterQueue", None, name)?;
    let queue = queue.first().map_or(Node::NULL, |queue| queue.root());
    let assignments = items(workload, "/spec/podSets").map(|pod_set| {
        let name = text(pod_set, "/name");
        assignment(pod_set, queue).map_err(|problem| format!("the pod set {name}: {problem}"))
    });
    Ok(json!({"clusterQueue": name, "podSetAssignments": assignments.collect::<Result<Vec<_>, _>>()?}))
}

fn assignment(pod_set: Node<'_>, queue: Node<'_>) -> Result<Value, String> {
    let count = pod_set.get("count").and_then(Node::as_i64).filter(|count| *count >= 0);
    let count = count.ok_or("its count must be a whole number")?;
    let factor = count.to_string().parse::<Quantity>().map_err(|error| error.to_string())?;
    let mut usage = pod_requests(pod_set.at("/template/spec").unwrap_or(Node::NULL))?;
    usage.values_mut().for_each(|amount| *amount = amount.saturating_mul(factor));
    let flavors: BTreeMap<_, _> = usage.keys().filter_map(|name| Some((name, only_flavor(queue, name)?))).collect();
    Ok(json!({"name": text(pod_set, "/name"), "count": count, "resourceUsage": usage, "flavors": flavors}))
}

/// Among several, Kueue's choice depends on what is free at the time.
fn only_flavor<'a>(queue: Node<'a>, resource: &str) -> Option<&'a str> {
    let covers = |group: &Node<'_>| items(*group, "/coveredResources").any(|name| name.as_str() == Some(resource));
    let mut flavors = items(items(queue, "/spec/resourceGroups").find(covers)?, "/flavors");
    flavors.next().filter(|_| flavors.next().is_none())?.str_at("/name")
}

/// As the scheduler counts them: init containers run one at a time, beside the sidecars that came before.
fn pod_requests(spec: Node<'_>) -> Result<Amounts, String> {
    let (mut running, mut peak) = (Amounts::new(), Amounts::new());
    for container in items(spec, "/initContainers") {
        let with_it = combine(running.clone(), requests(container)?, Quantity::saturating_add);
        if text(container, "/restartPolicy") == "Always" {
            running = with_it;
        } else {
            peak = combine(peak, with_it, Ord::max);
        }
    }
    for container in items(spec, "/containers") {
        running = combine(running, requests(container)?, Quantity::saturating_add);
    }
    let mut total = combine(running, peak, Ord::max);
    total.extend(amounts(spec, "/resources/requests")?);
    Ok(combine(total, amounts(spec, "/overhead")?, Quantity::saturating_add))
}

/// A limit stands in for a missing request.
fn requests(container: Node<'_>) -> Result<Amounts, String> {
    let (limits, requests) = (amounts(container, "/resources/limits")?, amounts(container, "/resources/requests")?);
    Ok(combine(limits, requests, |_, request| request))
}

fn amounts(holder: Node<'_>, path: &str) -> Result<Amounts, String> {
    let read = |(name, amount): (&str, Node<'_>)| {
        let written = amount.as_str().map_or_else(|| amount.to_json(), str::to_owned);
        Ok((name.to_owned(), written.parse().map_err(|error| format!("{name}: {error}"))?))
    };
    holder.at(path).unwrap_or(Node::NULL).entries().map(read).collect()
}

fn combine(mut all: Amounts, more: Amounts, join: fn(Quantity, Quantity) -> Quantity) -> Amounts {
    for (name, amount) in more {
        all.entry(name).and_modify(|known| *known = join(*known, amount)).or_insert(amount);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_set_uses_what_the_scheduler_would_count() {
        let cpu = |amount: &str| json!({"resources": {"requests": {"cpu": amount}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": 1, "memory": "1Gi"}}});
        let app = json!({"resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": 9, "memory": "1Gi", "gpu": 2}}});
        let spec =
            json!({"initContainers": [cpu("3"), sidecar, cpu("3")], "containers": [app], "overhead": {"cpu": "100m"}});
        let pod_set = Doc::from(json!({"name": "main", "count": 2, "template": {"spec": spec}}));
        let queue = Doc::from(json!({"spec": {"resourceGroups": [
            {"coveredResources": ["cpu"], "flavors": [{"name": "spot"}, {"name": "steady"}]},
            {"coveredResources": ["gpu"], "flavors": [{"name": "large"}]},
        ]}}));
        let found = assignment(pod_set.root(), queue.root()).unwrap();
        assert_eq!(found["resourceUsage"], json!({"cpu": "8200m", "memory": "4Gi", "gpu": "4"}));
        assert_eq!(found["flavors"], json!({"gpu": "large"}));
    }
}
