//! Pod templates, and the Pods that controllers make of them.

use std::collections::HashSet;

use serde_json::json;
use stile_api::{Glob, TemplatePath, WorkloadKind};
use stile_values::{Doc, Edit, Kind, Node, apply, pointer};

use crate::pod;

/// Group, kind and template path.
const PRESETS: [(&str, &str, &str); 10] = [
    ("", "ReplicationController", "/spec/template"),
    ("apps", "DaemonSet", "/spec/template"),
    ("apps", "Deployment", "/spec/template"),
    ("apps", "ReplicaSet", "/spec/template"),
    ("apps", "StatefulSet", "/spec/template"),
    ("batch", "CronJob", "/spec/jobTemplate/spec/template"),
    ("batch", "Job", "/spec/template"),
    ("argoproj.io", "Rollout", "/spec/template"),
    ("jobset.x-k8s.io", "JobSet", "/spec/replicatedJobs/*/template/spec/template"),
    ("keda.sh", "ScaledJob", "/spec/jobTargetRef/template"),
];

/// For each preset custom kind, its controller as its project installs it.
const PRESET_CONTROLLERS: [(&str, &str); 3] = [
    ("JobSet", "system:serviceaccount:jobset-system:jobset-controller-manager"),
    ("Rollout", "system:serviceaccount:argo-rollouts:argo-rollouts"),
    ("ScaledJob", "system:serviceaccount:keda:keda-operator"),
];

/// The kinds that hold pod templates.
#[derive(Clone, Debug)]
pub struct Workloads(Vec<WorkloadKind>);

/// One pod template in a workload.
pub struct Template<'a> {
    /// A JSON Pointer into the workload.
    pub path: String,
    pub node: Node<'a>,
}

impl Workloads {
    /// The preset kinds and `custom`, which replaces a preset of the same name.
    pub fn new(custom: &[WorkloadKind]) -> Self {
        let presets = PRESETS
            .iter()
            .filter(|(group, kind, _)| !custom.iter().any(|own| own.group == *group && own.kind == *kind));
        let presets = presets.map(|&(group, kind, path)| WorkloadKind {
            group: group.into(),
            kind: kind.into(),
            template_paths: vec![TemplatePath(path.into())],
            controllers: PRESET_CONTROLLERS
                .iter()
                .filter(|(of, _)| *of == kind)
                .map(|(_, user)| Glob((*user).into()))
                .collect(),
        });
        Self(custom.iter().cloned().chain(presets).collect())
    }

    pub fn kinds(&self) -> &[WorkloadKind] {
        &self.0
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&WorkloadKind> {
        self.0.iter().find(|known| known.kind == kind && known.group == group)
    }

    /// The templates in `object`; none unless it is a workload.
    pub fn templates<'a>(&self, group: &str, kind: &str, object: Node<'a>) -> Vec<Template<'a>> {
        let paths = self.get(group, kind).into_iter().flat_map(|known| &known.template_paths);
        paths.flat_map(|path| expand(&path.0, object)).collect()
    }

    /// Where a workload of a preset kind should list its containers, and does not.
    pub fn missing_containers(&self, group: &str, kind: &str, object: Node<'_>) -> Option<String> {
        let (.., pattern) = PRESETS.iter().find(|preset| (preset.0, preset.1) == (group, kind))?;
        let templates = self.templates(group, kind, object);
        let has_none = |template: &&Template<'_>| {
            template.node.at("/spec/containers").is_none_or(|list| list.items().next().is_none())
        };
        let path = match templates.iter().find(has_none) {
            _ if kind == "Rollout" && object.at("/spec/workloadRef").is_some() => return None,
            Some(template) => template.path.clone(),
            None if templates.is_empty() => pattern.replace('*', "0"),
            None => return None,
        };
        Some(path + "/spec/containers")
    }
}

fn children(parent: Template<'_>) -> impl Iterator<Item = Template<'_>> {
    let items = parent.node.items().enumerate().map(|(index, item)| (index.to_string(), item));
    let entries = parent.node.entries().map(|(key, value)| (key.to_owned(), value));
    items.chain(entries).map(move |(segment, node)| Template { path: pointer::join(&parent.path, &segment), node })
}

fn expand<'a>(pattern: &str, object: Node<'a>) -> Vec<Template<'a>> {
    let mut found = vec![Template { path: String::new(), node: object }];
    for segment in pointer::segments(pattern).into_iter().flatten() {
        let named = |parent: Template<'a>| {
            Some(Template { node: parent.node.child(&segment)?, path: pointer::join(&parent.path, &segment) })
        };
        found = if segment == "*" {
            found.into_iter().flat_map(children).collect()
        } else {
            found.into_iter().filter_map(named).collect()
        };
    }
    // An Argo Rollout that borrows a Deployment's template may carry an empty one of its own.
    let is_empty = |template: &Template<'_>| {
        let spec = template.node.get("spec").unwrap_or(Node::NULL);
        [template.node, spec].iter().all(|node| matches!(node.kind(), Kind::Map | Kind::Null))
            && spec.entries().all(|(_, value)| value.is_null())
    };
    found.retain(|template| !is_empty(template));
    found
}

/// The first place below the top of `object` that looks like a pod template.
pub fn find_template(object: Node<'_>) -> Option<String> {
    fn search(parent: Template<'_>) -> Option<String> {
        children(parent).filter(|child| matches!(child.node.kind(), Kind::Map | Kind::List)).find_map(|child| {
            let mut containers = child.node.at("/spec/containers").unwrap_or(Node::NULL).items();
            if containers.any(|container| container.get("image").is_some()) { Some(child.path) } else { search(child) }
        })
    }
    search(Template { path: "/spec".into(), node: object.get("spec")? })
}

impl Template<'_> {
    /// The Pod that a controller would make, before any defaults.
    pub fn build_pod(&self, workload: Node<'_>, name: &str, namespace: &str) -> Doc {
        let metadata = self.node.get("metadata").unwrap_or(Node::NULL);
        let pod = Doc::build(|out| {
            out.map(|out| {
                out.key("apiVersion").string("v1");
                out.key("kind").string("Pod");
                out.key("metadata").map(|out| {
                    out.key("generateName").string(&format!("{}-", name.trim_end_matches('-')));
                    out.key("namespace").string(namespace);
                    let copied =
                        metadata.entries().filter(|(key, _)| matches!(*key, "labels" | "annotations" | "finalizers"));
                    copied.for_each(|(key, value)| out.key(key).node(value));
                });
                out.key("spec").node(self.node.get("spec").unwrap_or(Node::NULL));
            });
        });
        let claims = claim_volumes(workload, pod.root(), name);
        if claims.is_empty() { pod } else { apply(pod.root(), &claims).unwrap_or(pod) }
    }

    /// Where a place in the built Pod is in the workload, if the workload has it.
    pub fn paths_in_workload(&self) -> impl Fn(&str) -> Option<String> {
        let own_volumes = self.node.at("/spec/volumes").unwrap_or(Node::NULL).items().count();
        move |pod_path: &str| {
            let volume =
                pointer::below(pod_path, "/spec/volumes").and_then(|rest| pointer::index(rest.split('/').nth(1)?));
            let is_claim = volume.is_some_and(|index| index >= own_volumes);
            let in_template =
                pod_path.is_empty() || ["/spec", "/metadata"].iter().any(|top| pointer::below(pod_path, top).is_some());
            (in_template && !is_claim).then(|| format!("{}{pod_path}", self.path))
        }
    }
}

/// A StatefulSet's claims become volumes, and replace those of the same name.
fn claim_volumes(workload: Node<'_>, pod: Node<'_>, name: &str) -> Vec<Edit> {
    if workload.str_at("/kind") != Some("StatefulSet") {
        return Vec::new();
    }
    let claims = workload.at("/spec/volumeClaimTemplates").unwrap_or(Node::NULL).items();
    let claims: Vec<&str> = claims.filter_map(|claim| claim.str_at("/metadata/name")).collect();
    let volume =
        |claim: &str| json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{name}-0")}});
    let mut unplaced: HashSet<&str> = claims.iter().copied().collect();
    let mut edits = Vec::new();
    for (index, existing) in pod::items(pod.get("spec").unwrap_or(Node::NULL), "volumes") {
        if let Some(claim) = existing.str_at("/name").filter(|name| unplaced.remove(name)) {
            edits.push(Edit::set(format!("/spec/volumes/{index}"), volume(claim)));
        }
    }
    edits.extend(
        claims.iter().filter(|claim| unplaced.remove(*claim)).map(|claim| Edit::set("/spec/volumes/-", volume(claim))),
    );
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_finds_every_template() {
        let job = json!({"template": {"spec": {"template": {"spec": {"containers": [{"image": "a"}]}}}}});
        let set = Doc::from(json!({"spec": {"replicatedJobs": [job, {}, job]}}));
        let templates = Workloads::new(&[]).templates("jobset.x-k8s.io", "JobSet", set.root());
        let paths: Vec<&str> = templates.iter().map(|template| &*template.path).collect();
        assert_eq!(
            paths,
            ["/spec/replicatedJobs/0/template/spec/template", "/spec/replicatedJobs/2/template/spec/template"]
        );
        assert_eq!(find_template(set.root()).as_deref(), Some(paths[0]));
    }

    #[test]
    fn claims_replace_volumes_of_the_same_name() {
        let set = Doc::from(json!({"kind": "StatefulSet", "spec": {
            "volumeClaimTemplates": [{"metadata": {"name": "logs"}}, {"metadata": {"name": "data"}}],
            "template": {"spec": {"containers": [], "volumes": [{"name": "data", "hostPath": {"path": "/"}}]}},
        }}));
        let template = &Workloads::new(&[]).templates("apps", "StatefulSet", set.root())[0];
        let pod = template.build_pod(set.root(), "db", "default");
        assert_eq!(pod.root().at("/spec/volumes/0/hostPath"), None);
        assert_eq!(pod.root().str_at("/spec/volumes/1/persistentVolumeClaim/claimName"), Some("logs-db-0"));
        assert_eq!(template.paths_in_workload()("/spec/volumes/1"), None);
        assert_eq!(template.paths_in_workload()("/spec/volumes/0").unwrap(), "/spec/template/spec/volumes/0");
    }
}
