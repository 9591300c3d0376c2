//! A live object as it was before admission, as nearly as can be told.

use serde_json::json;
use stile_controller::ClusterContext;
use stile_object::{Request, WorkloadRef, pod};
use stile_pipeline::Pipeline;
use stile_values::{Builder, Doc, Edit, Kind, Node, apply};

const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// What says which object it is. No manager owns these, and no template has them.
const IDENTITY: [&str; 4] =
    ["/metadata/name", "/metadata/generateName", "/metadata/namespace", "/metadata/ownerReferences"];
/// A manager owns these without their fields when it sent them empty. Any other such map it owns whole.
const SENT_EMPTY: [&str; 6] = ["annotations", "labels", "metadata", "resources", "securityContext", "strategy"];

pub struct Submitted {
    pub object: Doc,
    /// Where it is from, and what that cannot show.
    pub method: String,
}

pub async fn reconstruct(context: &ClusterContext, pipeline: &Pipeline, live: &Request) -> Option<Submitted> {
    let object = live.subject();
    let found = from_template(context, pipeline, live).await;
    let found = found.or_else(|| from_last_applied(object)).or_else(|| from_managed_fields(object))?;
    let identity = ["/apiVersion", "/kind"].into_iter().chain(IDENTITY);
    let edits: Vec<Edit> = identity.filter_map(|path| Some(Edit::set(path, object.at(path)?.to_doc()))).collect();
    Some(Submitted { object: apply(found.object.root(), &edits).ok()?, ..found })
}

async fn from_template(context: &ClusterContext, pipeline: &Pipeline, live: &Request) -> Option<Submitted> {
    let (pod, namespace) = (live.subject(), &live.head.namespace);
    let owner = WorkloadRef::controller_of(pod).filter(|_| live.head.is("", "Pod"))?;
    pipeline.workloads().get(&owner.group, &owner.kind)?;
    let workload = context.named(&format!("{}.{}", owner.kind, owner.group), namespace, &owner.name).await.ok()?.object;
    let templates = pipeline.workloads().templates(&owner.group, &owner.kind, workload.root());
    let template =
        templates.iter().find(|template| container_names(template.node).all(|name| has_container(pod, name)))?;
    let built = template.build_pod(workload.root(), &owner.name, namespace);
    // Selectors saw the labels that the controller adds, too.
    let owned = owned_fields(pod).unwrap_or_else(|| json!({}).into());
    let labels = owned.root().at("/metadata/labels").map(|labels| Edit::set("/metadata/labels", labels.to_doc()));
    let object = apply(built.root(), labels.as_slice()).ok()?;
    Some(Submitted { object, method: format!("the template that {owner} has now") })
}

pub fn container_names(pod: Node<'_>) -> impl Iterator<Item = &str> {
    let spec = pod.get("spec").unwrap_or(Node::NULL);
    let containers = pod::CONTAINER_LISTS.into_iter().flat_map(move |list| pod::items(spec, list));
    containers.filter_map(|(_, container)| container.str_at("/name"))
}

pub fn has_container(pod: Node<'_>, name: &str) -> bool {
    container_names(pod).any(|found| found == name)
}

fn from_last_applied(live: Node<'_>) -> Option<Submitted> {
    let applied = Doc::parse(live.str_at(LAST_APPLIED)?).ok()?;
    // A controller may copy the annotation from an owner, and another version has other fields.
    let is_own = ["apiVersion", "kind"].iter().all(|key| applied.root().get(key) == live.get(key));
    is_own.then(|| Submitted { object: applied, method: "its last-applied-configuration".into() })
}

fn from_managed_fields(live: Node<'_>) -> Option<Submitted> {
    let method = "the fields that its managedFields own, which hides any value that a mutator replaced".into();
    Some(Submitted { object: owned_fields(live)?, method })
}

/// The API server notes who owns what before admission, so nobody owns what a webhook added.
fn owned_fields(live: Node<'_>) -> Option<Doc> {
    let managers = live.at("/metadata/managedFields")?.items();
    let managers = managers.filter(|manager| manager.str_at("/subresource") != Some("status"));
    let sets: Vec<Node<'_>> = managers.filter_map(|manager| manager.get("fieldsV1")).collect();
    (!sets.is_empty()).then(|| Doc::build(|out| project(live, "", &sets, out)))
}

/// Writes the part of `value` that `sets` name, which are in the FieldsV1 form.
fn project(value: Node<'_>, key: &str, sets: &[Node<'_>], out: &mut Builder) {
    let members = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<Node<'_>> {
        sets.iter().flat_map(|set| set.entries()).filter(|(member, _)| is_wanted(member)).map(|(_, set)| set).collect()
    };
    match value.kind() {
        _ if members(&|_| true).is_empty() && !SENT_EMPTY.contains(&key) => out.node(value),
        Kind::Map => out.map(|out| {
            for (key, child) in value.entries() {
                let below = members(&|member| member.strip_prefix("f:") == Some(key));
                if !below.is_empty() {
                    project(child, key, &below, out.key(key));
                }
            }
        }),
        Kind::List => out.list(|out| {
            for item in value.items() {
                let below = members(&|member| names_item(member, item));
                if !below.is_empty() {
                    project(item, "", &below, out);
                }
            }
        }),
        _ => out.node(value),
    }
}

fn names_item(member: &str, item: Node<'_>) -> bool {
    match member.split_once(':').and_then(|(form, json)| Some((form, Doc::parse(json).ok()?))) {
        Some(("k", keys)) => keys.root().entries().all(|(key, value)| item.get(key) == Some(value)),
        Some(("v", value)) => value.root() == item,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_no_manager_owns_is_left_out() {
        let app = json!({".": {}, "f:name": {}, "f:args": {}, "f:resources": {}});
        let spec = json!({"f:containers": {r#"k:{"name":"app"}"#: app}, "f:nodeSelector": {}});
        let managers = json!([
            {"fieldsV1": {"f:spec": spec}},
            {"fieldsV1": {"f:metadata": {"f:finalizers": {r#"v:"a""#: {}}}}},
            {"fieldsV1": {"f:status": {}}, "subresource": "status"},
        ]);
        let live = Doc::from(json!({
            "metadata": {"managedFields": managers, "finalizers": ["a", "b"]},
            "spec": {"nodeSelector": {"os": "linux"}, "containers": [
                {"name": "proxy"},
                {"name": "app", "args": ["-v"], "tty": true, "resources": {"limits": {"cpu": "1"}}},
            ]},
            "status": {"phase": "Pending"},
        }));
        let expected = json!({
            "metadata": {"finalizers": ["a"]},
            "spec": {"nodeSelector": {"os": "linux"}, "containers": [{"name": "app", "args": ["-v"], "resources": {}}]},
        });
        assert_eq!(owned_fields(live.root()), Some(expected.into()));
    }
}
