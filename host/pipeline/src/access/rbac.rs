//! Kubernetes' RBAC over the Roles and bindings of a context, for where there is no cluster to ask.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use stile_api::read_typed;
use stile_object::{Query, key_of};
use stile_values::{Doc, Node};

use super::{AccessReview, text};

type Lookup<'a> = &'a dyn Fn(&Query) -> Result<Vec<Arc<Doc>>, String>;

const GROUP: &str = "rbac.authorization.k8s.io";

/// The `status` that an API server with only these objects would give.
pub(crate) fn by_rbac(review: &AccessReview, lookup: Lookup<'_>) -> Result<Doc, String> {
    if review.groups().iter().any(|group| group == "system:masters") {
        return Ok(json!({"allowed": true}).into());
    }
    let mut bindings = lookup(&query("ClusterRoleBinding"))?;
    let namespace = review.resource_attributes.as_ref().map_or("", |attributes| text(&attributes.namespace));
    if !namespace.is_empty() {
        bindings.extend(lookup(&Query { namespace: Some(namespace.into()), ..query("RoleBinding") })?);
    }
    for binding in bindings.iter().map(|binding| binding.root()) {
        let (namespace, name) = key_of(binding);
        let Some(subject) = list(binding, "/subjects").find(|subject| is_subject(review, *subject, &namespace)) else {
            continue;
        };
        let (kind, role) = (string(binding, "/roleRef/kind"), string(binding, "/roleRef/name"));
        let roles = roles(lookup, kind, &namespace, role)?;
        if roles.iter().flat_map(|role| list(role.root(), "/rules")).any(|rule| allows(rule, review)) {
            let qualified = |name: &str, namespace: &str| match namespace {
                "" => name.to_owned(),
                _ => format!("{name}/{namespace}"),
            };
            let home = if string(subject, "/kind") == "ServiceAccount" { home(subject, &namespace) } else { "" };
            let reason = format!(
                "RBAC: allowed by {} {:?} of {kind} {role:?} to {} {:?}",
                string(binding, "/kind"),
                qualified(&name, &namespace),
                string(subject, "/kind"),
                qualified(string(subject, "/name"), home),
            );
            return Ok(json!({"allowed": true, "reason": reason}).into());
        }
    }
    Ok(json!({"allowed": false}).into())
}

fn query(kind: &str) -> Query {
    Query { kind: format!("{GROUP}/{kind}"), ..Query::default() }
}

fn string<'a>(node: Node<'a>, path: &str) -> &'a str {
    node.str_at(path).unwrap_or_default()
}

fn list<'a>(node: Node<'a>, path: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.at(path).unwrap_or(Node::NULL).items()
}

/// A ServiceAccount is in its binding's namespace unless it names another.
fn home<'a>(subject: Node<'a>, of_binding: &'a str) -> &'a str {
    subject.str_at("/namespace").filter(|name| !name.is_empty()).unwrap_or(of_binding)
}

fn is_subject(review: &AccessReview, subject: Node<'_>, namespace: &str) -> bool {
    let (user, name) = (text(&review.user), string(subject, "/name"));
    match string(subject, "/kind") {
        "User" => user == name,
        "Group" => review.groups().iter().any(|group| group == name),
        "ServiceAccount" => user == format!("system:serviceaccount:{}:{name}", home(subject, namespace)),
        _ => false,
    }
}

/// A role, and the ClusterRoles whose rules a controller would have gathered in it.
fn roles(lookup: Lookup<'_>, kind: &str, namespace: &str, name: &str) -> Result<Vec<Arc<Doc>>, String> {
    let namespace = match kind {
        "Role" => namespace,
        "ClusterRole" => "",
        _ => return Ok(Vec::new()),
    };
    let mut found = lookup(&Query::by_name(&query(kind).kind, Some(namespace), name))?;
    let (mut seen, mut next) = (HashSet::from([name.to_owned()]), 0);
    while let Some(role) = found.get(next).cloned() {
        next += 1;
        for selector in list(role.root(), "/aggregationRule/clusterRoleSelectors") {
            let labels = read_typed(selector, "")
                .map_err(|error| format!("in the aggregationRule of {}: {error}", key_of(role.root()).1))?;
            let gathered = lookup(&Query { labels, ..query("ClusterRole") })?;
            found.extend(gathered.into_iter().filter(|role| seen.insert(key_of(role.root()).1)));
        }
    }
    Ok(found)
}

fn allows(rule: Node<'_>, review: &AccessReview) -> bool {
    let names = |field: &str| list(rule, field).filter_map(Node::as_str);
    let has = |field: &str, wanted: &str| names(field).any(|name| name == "*" || name == wanted);
    if let Some(asked) = &review.non_resource_attributes {
        let path = text(&asked.path);
        let covers = |url: &str| url == path || (url.ends_with('*') && path.starts_with(url.trim_end_matches('*')));
        return has("/verbs", text(&asked.verb)) && names("/nonResourceURLs").any(covers);
    }
    let Some(asked) = &review.resource_attributes else { return false };
    let has_resource = match (text(&asked.resource), text(&asked.subresource)) {
        (resource, "") => has("/resources", resource),
        (resource, below) => [resource, "*"].iter().any(|parent| has("/resources", &format!("{parent}/{below}"))),
    };
    let has_name =
        names("/resourceNames").next().is_none() || names("/resourceNames").any(|name| name == text(&asked.name));
    has("/verbs", text(&asked.verb)) && has("/apiGroups", text(&asked.group)) && has_resource && has_name
}
