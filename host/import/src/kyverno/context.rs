//! What a rule's `context` and variables need of the host.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use stile_api::Invalid;
use stile_object::{kinds, schema};
use stile_values::Node;

use super::filter::BINDINGS;
use super::{OLDER_GROUP, given, images, read};
use crate::resource::{group_and_kind, text};

const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
/// Stands for a variable in a path.
const VARIABLE: char = '\0';

#[derive(Clone, Default)]
pub struct Needs {
    /// For `capabilities.lookup`.
    pub lookups: BTreeSet<String>,
    pub authorizer: bool,
    pub image_metadata: bool,
    /// The `spec` of each GlobalContextEntry, by name.
    pub globals: Map<String, Value>,
}

impl Needs {
    pub fn of(policy: Node<'_>, rule: &str, documents: &[Node<'_>]) -> Result<Self, Invalid> {
        let mut needs = Self::default();
        let written = policy.at(rule).unwrap_or(Node::NULL).to_json();
        if written.contains("request.roles") || written.contains("request.clusterRoles") {
            needs.lookups.extend(BINDINGS.map(String::from));
        }
        needs.lookups.extend(policy.at(rule).is_some_and(images::rule::reads_secrets).then(|| "core/Secret".into()));
        needs.add_entries(policy, rule, documents)?;
        for action in ["validate", "mutate", "generate"] {
            needs.add_entries(policy, &format!("{rule}/{action}"), documents)?;
        }
        Ok(needs)
    }

    pub fn extend(&mut self, other: Self) {
        self.lookups.extend(other.lookups);
        self.authorizer |= other.authorizer;
        self.image_metadata |= other.image_metadata;
        self.globals.extend(other.globals);
    }

    pub fn grant(&self, spec: &mut Value) {
        let granted = spec["capabilities"]["lookup"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let all: BTreeSet<&str> = granted.chain(self.lookups.iter().map(String::as_str)).collect();
        spec["capabilities"]["lookup"] = json!(all);
        if self.authorizer {
            spec["capabilities"]["authorizer"] = true.into();
        }
        if self.image_metadata {
            spec["capabilities"]["imageMetadata"] = true.into();
        }
    }

    /// Those of what is at `path`, and of its `foreach` lists and targets.
    fn add_entries(&mut self, policy: Node<'_>, path: &str, documents: &[Node<'_>]) -> Result<(), Invalid> {
        let places = |list: &str| {
            let list = format!("{path}/{list}");
            (0..policy.at(&list).unwrap_or(Node::NULL).items().count()).map(move |at| format!("{list}/{at}"))
        };
        for entry in places("context") {
            let has = |source: &str| given(policy, &format!("{entry}/{source}")).is_some();
            if has("imageRegistry") {
                self.image_metadata = true;
            } else if has("configMap") {
                self.lookups.insert("core/ConfigMap".into());
            } else if has("apiCall") {
                self.add_call(policy, &format!("{entry}/apiCall"))?;
            } else if has("globalReference") {
                let path = format!("{entry}/globalReference/name");
                self.add_global(text(policy, &path), documents).map_err(|problem| Invalid::new(path, problem))?;
            }
        }
        places("foreach").chain(places("targets")).try_for_each(|inner| self.add_entries(policy, &inner, documents))
    }

    fn add_call(&mut self, document: Node<'_>, call: &str) -> Result<(), Invalid> {
        if given(document, &format!("{call}/service")).is_some() {
            let problem = "a call to a service's URL is not supported, since a policy has no network";
            return Err(Invalid::new(format!("{call}/service"), problem));
        }
        let path = format!("{call}/urlPath");
        let url = text(document, &path);
        if text(document, &format!("{call}/method")) != "POST" {
            self.lookups.extend(resources(url).map_err(|problem| Invalid::new(path, problem))?);
        } else if url.trim_end_matches('/') == ACCESS_REVIEWS {
            self.authorizer = true;
        } else {
            return Err(Invalid::new(path, "the only POST that is supported is of a SubjectAccessReview"));
        }
        Ok(())
    }

    fn add_global(&mut self, reference: &str, documents: &[Node<'_>]) -> Result<(), String> {
        let name = reference.split('.').next().unwrap_or_default();
        let is_named = |entry: &&Node<'_>| {
            group_and_kind(**entry) == (OLDER_GROUP, "GlobalContextEntry")
                && (name.contains("{{") || text(**entry, "/metadata/name") == name)
        };
        let entries: Vec<_> = documents.iter().filter(is_named).collect();
        if entries.is_empty() {
            return Err(format!("the GlobalContextEntry {name} is not among the inputs"));
        }
        for &entry in entries {
            let name = text(entry, "/metadata/name");
            let blame = |invalid: Invalid| format!("in the GlobalContextEntry {name}, {invalid}");
            if let Some(resource) = given(entry, "/spec/kubernetesResource") {
                self.lookups.insert(capability(text(resource, "/group"), text(resource, "/resource")));
            } else if given(entry, "/spec/apiCall").is_some() {
                self.add_call(entry, "/spec/apiCall").map_err(blame)?;
            }
            self.globals.insert(name.into(), read(entry, "/spec").map_err(blame)?);
        }
        Ok(())
    }
}

/// What a GET of `url` may read.
fn resources(url: &str) -> Result<Vec<String>, &'static str> {
    let shape = without_variables(url);
    let steps: Vec<&str> = shape.split('?').next().unwrap_or_default().trim_matches('/').split('/').collect();
    let (group, rest) = match &steps[..] {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => ("", &[][..]),
    };
    let (["namespaces", _, plural] | ["namespaces", _, plural, _] | [plural] | [plural, _]) = rest else {
        return Err(
            "only a path that names Kubernetes objects is supported, and not a subresource or another endpoint",
        );
    };
    let of_group = schema::bundled_kinds().filter(|(own, _)| *own == group).map(|(_, kind)| format!("{group}/{kind}"));
    let possible: Vec<String> = match (group, plural.contains(VARIABLE)) {
        _ if group.contains(VARIABLE) => Vec::new(),
        (_, false) => vec![capability(group, &plural.to_ascii_lowercase())],
        // It could be Secrets.
        ("", true) => Vec::new(),
        (_, true) => of_group.collect(),
    };
    if possible.is_empty() {
        return Err("a variable chooses the kind, which must be known at import to be allowed");
    }
    Ok(possible)
}

fn without_variables(url: &str) -> String {
    let (mut shape, mut depth) = (String::new(), 0_usize);
    for letter in url.trim().chars() {
        match letter {
            '{' => {
                shape.extend((depth == 0).then_some(VARIABLE));
                depth += 1;
            }
            '}' => depth = depth.saturating_sub(1),
            _ => shape.extend((depth == 0).then_some(letter)),
        }
    }
    shape
}

/// By its kind, if it is one of Kubernetes' own.
pub fn capability(group: &str, plural: &str) -> String {
    let known = schema::bundled_kinds().find(|(own, kind)| *own == group && kinds::plural(kind) == plural);
    format!("{}/{}", if group.is_empty() { "core" } else { group }, known.map_or(plural, |(_, kind)| kind))
}
