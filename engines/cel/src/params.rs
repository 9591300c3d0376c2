//! Finding the objects that a `paramRef` names.

use stile_policy::prelude::*;
use stile_values::Node;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ParamRef {
    /// `group/Kind`, or `Kind` in the core group.
    kind: String,
    name: Option<String>,
    /// A label selector.
    selector: Option<Value>,
    /// The request's by default.
    namespace: Option<String>,
    /// Whether the kind has namespaces. By default both are tried.
    namespaced: Option<bool>,
    #[serde(default)]
    parameter_not_found_action: NotFound,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
enum NotFound {
    Allow,
    #[default]
    Deny,
}

fn misconfigured(problem: &str) -> Error {
    Error::new(format!("failed to configure binding: {problem}"))
}

impl ParamRef {
    pub fn find<'r>(&self, review: &'r Review) -> Result<Vec<Node<'r>>> {
        let namespace = self.namespace.as_deref().filter(|name| !name.is_empty()).or(review.namespace()?);
        let places = match (self.namespaced, namespace) {
            (Some(true), None) => {
                return Err(misconfigured(
                    "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
                ));
            }
            (Some(true), Some(namespace)) => vec![namespace],
            (None, Some(namespace)) => vec![namespace, ""],
            (_, _) => vec![""],
        };
        let mut found = Vec::new();
        for place in places {
            let query = Query::of(&self.kind).namespace(place);
            let query = self.name.iter().fold(query, |query, name| query.name(name));
            let query = self.selector.iter().fold(query, Query::labels);
            for object in review.lookup(&query)? {
                found.push(object.raw()?);
            }
        }
        if found.is_empty() && self.parameter_not_found_action == NotFound::Deny {
            return Err(misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction"));
        }
        Ok(found)
    }
}
