//! What the `check` hook reads, as `wit/policy.wit` specifies it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use stile_object::{Query, Request, RequestError};
use stile_pipeline::{Context, Pipeline};
use stile_values::{Doc, Edit, Node, apply, pointer};

use crate::GROUP;
use crate::workload::{Workload, items, pod_set_name, text};

/// One Workload before one AdmissionCheck.
pub struct Situation<'a> {
    pub workload: Workload<'a>,
    pub check: &'a str,
    /// All the AdmissionChecks with the same WorkloadCheck, this one among them.
    pub siblings: &'a [String],
    pub now: Timestamp,
    /// For each module, those of its objects that exist. It may be shorter than the list of modules.
    pub objects: &'a [Vec<Arc<Doc>>],
    /// It has the queues and flavors, besides what modules look up.
    pub context: &'a Arc<dyn Context>,
    /// The ordinary policies.
    pub pipeline: &'a Pipeline,
}

pub(crate) struct PodSet<'a> {
    pub name: &'a str,
    count: i64,
    /// With the node labels and tolerations of its flavors.
    pub template: Doc,
}

pub(crate) struct Input<'a> {
    situation: &'a Situation<'a>,
    pub pod_sets: Vec<PodSet<'a>>,
    flavors: BTreeMap<&'a str, Arc<Doc>>,
    queues: [Option<Arc<Doc>>; 2],
}

fn find(context: &dyn Context, kind: &str, namespace: Option<&str>, name: &str) -> Result<Option<Arc<Doc>>, String> {
    Ok(context.lookup(&Query::by_name(&format!("{GROUP}/{kind}"), namespace, name))?.pop())
}

impl<'a> Input<'a> {
    pub fn gather(situation: &'a Situation<'a>) -> Result<Self, String> {
        let (workload, context) = (situation.workload, &**situation.context);
        let (mut flavors, mut pod_sets) = (BTreeMap::new(), Vec::new());
        for pod_set in workload.pod_sets() {
            let name = pod_set_name(pod_set);
            let assignment = workload.assignment(name).unwrap_or(Node::NULL);
            let mut template = pod_set.get("template").unwrap_or(Node::EMPTY_MAP).to_doc();
            let assigned =
                assignment.get("flavors").unwrap_or(Node::NULL).entries().filter_map(|(_, flavor)| flavor.as_str());
            for flavor_name in assigned.collect::<BTreeSet<_>>() {
                if let Some(flavor) = find(context, "ResourceFlavor", None, flavor_name)? {
                    template = with_flavor(template, flavor.root());
                    flavors.insert(flavor_name, flavor);
                }
            }
            let count = [assignment, pod_set].into_iter().find_map(|holder| holder.get("count")?.as_i64()).unwrap_or(1);
            pod_sets.push(PodSet { name, count, template });
        }
        let queues = [
            find(context, "ClusterQueue", None, text(workload.0, "/status/admission/clusterQueue"))?,
            find(context, "LocalQueue", Some(workload.namespace()), text(workload.0, "/spec/queueName"))?,
        ];
        Ok(Self { situation, pod_sets, flavors, queues })
    }

    /// `refusals` has a list for each pod set, or none at all. `objects` are those that this module has asked for.
    pub fn request(&self, refusals: &[Doc], objects: &[Arc<Doc>]) -> Result<Request, RequestError> {
        let Situation { workload, check, siblings, now, .. } = *self.situation;
        let plain = Doc::from(json!({
            "operation": "CREATE",
            "kind": {"group": GROUP, "kind": "Workload"},
            "namespace": workload.namespace(),
            "name": workload.name(),
            "now": format!("{now:.0}"),
            "attempt": workload.retries(check).saturating_add(1),
            "check": check,
            "siblings": siblings,
            "state": workload.state(check).as_str().to_ascii_lowercase(),
            "admitted": workload.is_admitted(),
        }));
        let fields = Doc::build(|out| {
            out.map(|out| {
                plain.root().entries().for_each(|(key, value)| out.key(key).node(value));
                out.key("object").node(workload.0);
                for (key, queue) in ["clusterQueue", "localQueue"].into_iter().zip(&self.queues) {
                    out.key(key).node(queue.as_ref().map_or(Node::NULL, |queue| queue.root()));
                }
                out.key("flavors")
                    .map(|out| self.flavors.iter().for_each(|(name, flavor)| out.key(name).node(flavor.root())));
                out.key("objects").list(|out| objects.iter().for_each(|object| out.node(object.root())));
                out.key("podSets").list(|out| {
                    for (place, PodSet { name, count, template }) in self.pod_sets.iter().enumerate() {
                        out.map(|out| {
                            out.key("name").string(name);
                            out.key("count").number(&count.to_string());
                            out.key("template").node(template.root());
                            refusals.get(place).into_iter().for_each(|list| out.key("refusals").node(list.root()));
                        });
                    }
                });
            });
        });
        Request::read(fields.root())
    }
}

fn with_flavor(template: Doc, flavor: Node<'_>) -> Doc {
    let labels = flavor.at("/spec/nodeLabels").unwrap_or(Node::NULL).entries();
    let labels = labels.map(|(key, value)| Edit::set(pointer::join("/spec/nodeSelector", key), value.to_doc()));
    let is_new = |toleration: &Node<'_>| items(template.root(), "/spec/tolerations").all(|known| known != *toleration);
    let tolerations =
        items(flavor, "/spec/tolerations").filter(is_new).map(|new| Edit::set("/spec/tolerations/-", new.to_doc()));
    let edits: Vec<Edit> = labels.chain(tolerations).collect();
    apply(template.root(), &edits).unwrap_or(template)
}
