//! The roles of a requester, from the bindings that name them or one of their groups.

use std::collections::BTreeSet;

use stile_policy::{Query, Result, Review};
use stile_values::Node;

const BINDINGS: [&str; 2] = ["rbac.authorization.k8s.io/RoleBinding", "rbac.authorization.k8s.io/ClusterRoleBinding"];
const FIELDS: [&str; 3] = ["/metadata/namespace", "/roleRef", "/subjects"];

pub struct Roles {
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}

impl Roles {
    pub fn of(review: &Review<'_>, user: &str, groups: &[&str]) -> Result<Self> {
        let account = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        let names = groups.iter().copied().chain([user]).chain(account.map(|(_, name)| name));
        let names: BTreeSet<&str> = names.filter(|name| !name.is_empty()).collect();
        let here = review.namespace()?.unwrap_or_default();
        let (mut roles, mut cluster_roles) = (BTreeSet::new(), BTreeSet::new());
        for (kind, name) in BINDINGS.iter().flat_map(|kind| names.iter().map(move |name| (kind, name))) {
            for binding in review.lookup(&Query::of(kind).having("/subjects/*/name", name).fields(&FIELDS))? {
                let binding = binding.raw()?;
                let (home, role) = (text(binding, "/metadata/namespace"), text(binding, "/roleRef/name"));
                let is_requester = |subject: Node<'_>| {
                    let (name, namespace) = (text(subject, "/name"), text(subject, "/namespace"));
                    match text(subject, "/kind") {
                        "User" => name == user,
                        "Group" => groups.contains(&name),
                        "ServiceAccount" => {
                            account == Some((if namespace.is_empty() { home } else { namespace }, name))
                        }
                        _ => false,
                    }
                };
                if !binding.get("subjects").unwrap_or(Node::NULL).items().any(is_requester) {
                    continue;
                }
                match text(binding, "/roleRef/kind") {
                    // Only a test's bindings lack a namespace.
                    "Role" => roles.insert(if home.is_empty() { role.to_owned() } else { format!("{home}:{role}") }),
                    "ClusterRole" if home.is_empty() || home == here => cluster_roles.insert(role.to_owned()),
                    _ => continue,
                };
            }
        }
        Ok(Self { roles: roles.into_iter().collect(), cluster_roles: cluster_roles.into_iter().collect() })
    }
}

fn text<'a>(node: Node<'a>, path: &str) -> &'a str {
    node.str_at(path).unwrap_or_default()
}
