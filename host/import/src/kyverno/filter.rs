//! The `match` and `exclude` blocks of rules and exceptions, as settings for `builtin:kyverno` or as CEL.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stile_api::{Invalid, LabelSelector, Operation};
use stile_values::Node;

use super::kind::KindSelector;
use super::{given, read, wildcard};
use crate::cel;
use crate::resource::only_fields;

const OBJECT: &str = "(object == null ? oldObject : object)";
pub const IS_NO_NAMESPACE: &str = "request.kind.kind != 'Namespace'";
/// What must be looked up to tell a requester's roles.
pub const BINDINGS: [&str; 2] =
    ["rbac.authorization.k8s.io/RoleBinding", "rbac.authorization.k8s.io/ClusterRoleBinding"];

#[derive(Clone, Default)]
pub struct Block {
    pub filters: Vec<Filter>,
    /// Or else one is enough.
    pub needs_all: bool,
}

#[derive(Clone, Default)]
pub struct Filter {
    pub resources: Resources,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Resources {
    pub kinds: Vec<KindSelector>,
    pub name: String,
    pub names: Vec<String>,
    pub namespaces: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    pub selector: Option<LabelSelector>,
    pub namespace_selector: Option<LabelSelector>,
    pub operations: Vec<Operation>,
}

#[derive(Deserialize)]
struct Subject {
    kind: SubjectKind,
    name: String,
    #[serde(default)]
    namespace: String,
}

#[derive(Deserialize)]
enum SubjectKind {
    User,
    Group,
    ServiceAccount,
}

impl Block {
    pub fn read(document: Node<'_>, path: &str) -> Result<Self, Invalid> {
        let Some(key) = ["any", "all"].into_iter().find(|key| given(document, &format!("{path}/{key}")).is_some())
        else {
            let filters = vec![Filter::read(document, path, &["any", "all"])?];
            return Ok(Self { filters, needs_all: false });
        };
        // The API server stores an empty `resources` beside the list.
        let mut fields = document.at(path).unwrap_or(Node::NULL).entries().map(|(field, _)| field);
        if let Some(other) = fields.find(|field| *field != key && given(document, &format!("{path}/{field}")).is_some())
        {
            return Err(Invalid::new(path, format!("{other} cannot stand beside {key}")));
        }
        let count = read::<Vec<serde::de::IgnoredAny>>(document, &format!("{path}/{key}"))?.len();
        let filters = (0..count).map(|at| Filter::read(document, &format!("{path}/{key}/{at}"), &[]));
        Ok(Self { filters: filters.collect::<Result<_, _>>()?, needs_all: key == "all" && count > 1 })
    }

    pub fn kinds(&self) -> impl Iterator<Item = &KindSelector> {
        self.filters.iter().flat_map(|filter| &filter.resources.kinds)
    }

    pub fn has_roles(&self) -> bool {
        self.filters.iter().any(Filter::has_roles)
    }

    /// The kinds that evaluating it looks up.
    pub fn lookups(&self) -> Vec<&'static str> {
        let mut selectors = self.filters.iter().filter_map(|filter| filter.resources.namespace_selector.as_ref());
        let namespace = selectors.any(|selector| !selector.is_empty()).then_some("Namespace");
        BINDINGS.into_iter().filter(|_| self.has_roles()).chain(namespace).collect()
    }

    /// As Kyverno has it.
    pub fn to_json(&self) -> Value {
        json!({if self.needs_all { "all" } else { "any" }: self.filters.iter().map(Filter::to_json).collect::<Value>()})
    }

    /// It leaves roles out, which CEL cannot tell.
    pub fn condition(&self) -> String {
        let each =
            self.filters.iter().map(|filter| if filter.is_empty() { "false".into() } else { filter.condition() });
        if self.needs_all { cel::all(each) } else { cel::any(each) }
    }
}

impl Filter {
    fn read(document: Node<'_>, path: &str, siblings: &[&str]) -> Result<Self, Invalid> {
        only_fields(document, path, &[&["resources", "subjects", "roles", "clusterRoles"], siblings].concat())?;
        let (mut users, mut groups) = (Vec::new(), Vec::new());
        for Subject { kind, name, namespace } in read::<Vec<Subject>>(document, &format!("{path}/subjects"))? {
            match kind {
                SubjectKind::User => users.push(name),
                SubjectKind::Group => groups.push(name),
                SubjectKind::ServiceAccount => users.push(format!("system:serviceaccount:{namespace}:{name}")),
            }
        }
        let roles = read(document, &format!("{path}/roles"))?;
        let cluster_roles = read(document, &format!("{path}/clusterRoles"))?;
        Ok(Self { resources: read(document, &format!("{path}/resources"))?, users, groups, roles, cluster_roles })
    }

    /// Whether it goes by who asks, by name or by role.
    pub fn has_subjects(&self) -> bool {
        !self.users.is_empty() || !self.groups.is_empty() || self.has_roles()
    }

    pub fn has_roles(&self) -> bool {
        !self.roles.is_empty() || !self.cluster_roles.is_empty()
    }

    fn to_json(&self) -> Value {
        let users = self.users.iter().map(|name| json!({"kind": "User", "name": name}));
        let groups = self.groups.iter().map(|name| json!({"kind": "Group", "name": name}));
        let mut resources = without_blanks(json!(self.resources));
        // An empty selector is not the same as none.
        for (key, selector) in
            [("selector", &self.resources.selector), ("namespaceSelector", &self.resources.namespace_selector)]
        {
            selector.iter().for_each(|selector| resources[key] = json!(selector));
        }
        without_blanks(json!({
            "resources": resources,
            "subjects": users.chain(groups).collect::<Value>(),
            "roles": self.roles,
            "clusterRoles": self.cluster_roles,
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.resources == Resources::default() && !self.has_subjects()
    }

    pub fn condition(&self) -> String {
        let Resources { kinds, name, names, namespaces, annotations, selector, namespace_selector, operations } =
            &self.resources;
        let metadata = |field: &str| format!("{OBJECT}.?metadata.?{field}");
        let unnamed = format!("{}.orValue({})", metadata("generateName"), cel::NAME);
        let own_name = format!("{}.orValue({unnamed})", metadata("name"));
        let namespace = format!("({IS_NO_NAMESPACE} ? {} : {own_name})", cel::NAMESPACE);
        let mut terms = Vec::new();
        if !operations.is_empty() {
            terms.push(cel::is_one_of("request.operation", operations.iter().map(|operation| operation.as_str())));
        }
        if !kinds.is_empty() {
            terms.push(cel::any(kinds.iter().map(KindSelector::condition)));
        }
        if !name.is_empty() {
            terms.push(wildcard::condition(&own_name, name));
        }
        terms.extend([wildcard::any_condition(&own_name, names), wildcard::any_condition(&namespace, namespaces)]);
        terms.extend(annotations.iter().map(|(key, value)| has_entry(&metadata("annotations"), key, value)));
        terms.extend(selector.iter().map(|selector| selects(selector, OBJECT)));
        if let Some(selector) = namespace_selector {
            terms.extend([
                IS_NO_NAMESPACE.into(),
                selects(selector, "(namespaceObject == null ? {} : namespaceObject)"),
            ]);
        }
        if !self.users.is_empty() || !self.groups.is_empty() {
            let users = self.users.iter().map(|user| wildcard::condition("request.userInfo.username", user));
            let groups = self.groups.iter().map(|group| {
                format!("request.userInfo.?groups.orValue([]).exists(g, {})", wildcard::condition("g", group))
            });
            terms.push(cel::any(users.chain(groups)));
        }
        cel::all(terms)
    }
}

pub fn without_blanks(mut map: Value) -> Value {
    let blanks = [Value::Null, json!(""), json!([]), json!({})];
    map.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !blanks.contains(value)));
    map
}

pub fn has_wildcards(selector: &LabelSelector) -> bool {
    selector.match_labels.iter().any(|(key, value)| wildcard::is_in(key) || wildcard::is_in(value))
}

/// `map` is an optional.
fn has_entry(map: &str, key: &str, value: &str) -> String {
    let entry = cel::all([wildcard::condition("k", key), wildcard::condition(&format!("{map}.value()[k]"), value)]);
    format!("{map}.orValue({{}}).exists(k, {entry})")
}

fn selects(selector: &LabelSelector, object: &str) -> String {
    let (wild, plain): (BTreeMap<_, _>, _) = (selector.match_labels.clone().into_iter())
        .partition(|(key, value)| wildcard::is_in(key) || wildcard::is_in(value));
    let plain = cel::selects(&LabelSelector { match_labels: plain, ..selector.clone() }, object);
    let labels = format!("{object}.?metadata.?labels");
    cel::all(wild.iter().map(|(key, value)| has_entry(&labels, key, value)).chain([plain]))
}
