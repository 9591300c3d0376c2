//! The cluster's other webhooks and admission policies, and whether an object's writes reach them.

use serde::Deserialize;
use stile_api::{GROUP, LabelSelector, Operation};
use stile_kube::{ApiResource, Error, Selection, page};
use stile_object::kinds;
use stile_values::{Doc, Node};

use crate::{ClusterContext, Named};

const ADMISSION: &str = "admissionregistration.k8s.io";
/// In the order in which the API server runs them.
const KINDS: [&str; 4] = [
    "MutatingAdmissionPolicy",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingWebhookConfiguration",
];

#[derive(Default)]
pub struct Neighbours {
    /// Those whose rules and selectors take in the object, in the order in which they run.
    pub matching: Vec<Neighbour>,
    pub others: usize,
    /// What could not be read, and why.
    pub problems: Vec<String>,
}

pub struct Neighbour {
    /// `CONFIGURATION/WEBHOOK`, or `POLICY/BINDING`.
    pub name: String,
    pub is_webhook: bool,
    pub is_mutating: bool,
    /// For one that mutates, if Stile has a mutating webhook.
    pub is_before_stile: Option<bool>,
    /// Whether it is called again after later changes.
    pub is_reinvoked: bool,
    pub operations: Vec<Operation>,
    /// The names of its `matchConditions`, which are not evaluated.
    pub conditions: Vec<String>,
    /// Whether it was created after the object.
    pub is_newer: bool,
}

struct Target<'a> {
    named: &'a Named,
    /// For a Namespace, itself.
    namespace: Option<Doc>,
}

impl ClusterContext {
    pub async fn neighbours(&self, named: &Named) -> Neighbours {
        let (mut found, object) = (Neighbours::default(), named.object.root());
        let namespace = match &named.namespace {
            Some(name) => self.api.get(&ApiResource::known("v1", "Namespace").path("", name)).await.map(Some),
            None => Ok((named.plural == "namespaces").then(|| object.to_doc())),
        };
        let namespace = namespace.unwrap_or_else(|error| {
            found.problems.push(format!("namespaceSelectors are taken to match: {error}"));
            None
        });
        let target = Target { named, namespace };
        // How many of those that match come before Stile's mutating webhook.
        let mut before_stile = None;
        for kind in KINDS {
            let (is_webhook, is_mutating) = (kind.contains("Webhook"), kind.starts_with("Mutating"));
            let mut list = async |kind: &str| {
                self.admission(kind).await.unwrap_or_else(|error| {
                    found.problems.push(format!("cannot read any {kind}: {error}"));
                    Vec::new()
                })
            };
            let holders = list(kind).await;
            let bindings = if is_webhook { Vec::new() } else { list(&format!("{kind}Binding")).await };
            for holder in holders.iter().map(Doc::root) {
                let is_bound = |binding: &Node<'_>| binding.at("/spec/policyName") == holder.at("/metadata/name");
                for entry in items(holder, "/webhooks").chain(bindings.iter().map(Doc::root).filter(is_bound)) {
                    if is_webhook && text(entry, "/name").ends_with(&format!(".{GROUP}")) {
                        before_stile = before_stile.or(is_mutating.then_some(found.matching.len()));
                        continue;
                    }
                    match target.meets(holder, entry, is_webhook, is_mutating) {
                        Some(neighbour) => found.matching.push(neighbour),
                        None => found.others += 1,
                    }
                }
            }
        }
        for (place, neighbour) in found.matching.iter_mut().enumerate().filter(|(_, it)| it.is_mutating) {
            neighbour.is_before_stile = before_stile.map(|count| place < count);
        }
        found
    }

    /// By name. None where the cluster does not have the kind.
    async fn admission(&self, kind: &str) -> Result<Vec<Doc>, Error> {
        let Some(resource) = self.discovery().get(ADMISSION, kind).cloned() else { return Ok(Vec::new()) };
        let (selection, mut objects, mut token) = (Selection::all(resource), Vec::new(), None);
        loop {
            let page = page(&self.api, &selection, token.as_deref()).await?;
            objects.extend(page.objects);
            token = page.next;
            if token.is_none() {
                return Ok(objects);
            }
        }
    }
}

impl Target<'_> {
    /// `entry` is one of a configuration's webhooks, or one of a policy's bindings.
    fn meets(&self, holder: Node<'_>, entry: Node<'_>, is_webhook: bool, is_mutating: bool) -> Option<Neighbour> {
        let (spec, name) = if is_webhook { (entry, "/name") } else { (holder.get("spec")?, "/metadata/name") };
        let reaches = |operation: &Operation| {
            if is_webhook {
                return self.is_selected(entry) && self.is_listed(entry, "/rules", *operation);
            }
            let scopes = [spec.get("matchConstraints"), entry.at("/spec/matchResources")];
            scopes.into_iter().flatten().all(|scope| {
                let lists_none = items(scope, "/resourceRules").next().is_none();
                self.is_selected(scope)
                    && (lists_none || self.is_listed(scope, "/resourceRules", *operation))
                    && !self.is_listed(scope, "/excludeResourceRules", *operation)
            })
        };
        let operations: Vec<Operation> = [Operation::Create, Operation::Update].into_iter().filter(reaches).collect();
        let created = |object| text(object, "/metadata/creationTimestamp");
        (!operations.is_empty()).then(|| Neighbour {
            name: format!("{}/{}", text(holder, "/metadata/name"), text(entry, name)),
            is_webhook,
            is_mutating,
            is_before_stile: None,
            is_reinvoked: text(spec, "/reinvocationPolicy") == "IfNeeded",
            operations,
            conditions: items(spec, "/matchConditions").map(|it| text(it, "/name").to_owned()).collect(),
            is_newer: created(holder).max(created(entry)) > created(self.named.object.root()),
        })
    }

    fn is_selected(&self, scope: Node<'_>) -> bool {
        let selects = |key: &str, object: Node<'_>| {
            let selector = scope.get(key).and_then(|selector| LabelSelector::deserialize(selector).ok());
            selector.unwrap_or_default().matches(|key| object.at("/metadata/labels")?.get(key)?.as_str())
        };
        selects("objectSelector", self.named.object.root())
            && self.namespace.as_ref().is_none_or(|namespace| selects("namespaceSelector", namespace.root()))
    }

    fn is_listed(&self, scope: Node<'_>, rules: &str, operation: Operation) -> bool {
        let (object, plural) = (self.named.object.root(), &self.named.plural);
        let (group, version) = kinds::split_api_version(text(object, "/apiVersion"));
        let own_scope = if self.named.namespace.is_some() { "Namespaced" } else { "Cluster" };
        items(scope, rules).any(|rule| {
            let words = |path| items(rule, path).filter_map(Node::as_str);
            let has = |path, wanted: &str| words(path).any(|word| word == "*" || word == wanted);
            let is_resource = |word: &str| ["*", plural].contains(&word.strip_suffix("/*").unwrap_or(word));
            has("/operations", operation.as_str())
                && has("/apiGroups", group)
                && (has("/apiVersions", version) || text(scope, "/matchPolicy") != "Exact")
                && words("/resources").any(is_resource)
                && (words("/resourceNames").next().is_none() || has("/resourceNames", text(object, "/metadata/name")))
                && ["", "*", own_scope].contains(&text(rule, "/scope"))
        })
    }
}

fn items<'a>(node: Node<'a>, path: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.at(path).unwrap_or(Node::NULL).items()
}

fn text<'a>(node: Node<'a>, path: &str) -> &'a str {
    node.str_at(path).unwrap_or_default()
}
