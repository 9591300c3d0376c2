//! Asking whether someone may do something.

mod rbac;

use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) use rbac::by_rbac;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How long to wait before it is called again. None ends the wait.
pub type Patience<'a> = &'a mut dyn FnMut() -> Option<Duration>;

/// The `spec` of a SubjectAccessReview.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessReview {
    user: Option<String>,
    groups: Option<Vec<String>>,
    uid: Option<String>,
    extra: Option<BTreeMap<String, Vec<String>>>,
    resource_attributes: Option<ResourceAttributes>,
    non_resource_attributes: Option<NonResourceAttributes>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ResourceAttributes {
    namespace: Option<String>,
    verb: Option<String>,
    group: Option<String>,
    version: Option<String>,
    resource: Option<String>,
    subresource: Option<String>,
    name: Option<String>,
    field_selector: Option<Value>,
    label_selector: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct NonResourceAttributes {
    path: Option<String>,
    verb: Option<String>,
}

fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

impl AccessReview {
    /// It refuses what the API server would.
    pub fn parse(json: &str) -> Result<Self, String> {
        let review: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        if review.resource_attributes.is_some() == review.non_resource_attributes.is_some() {
            return Err("it needs either resourceAttributes or nonResourceAttributes".into());
        }
        Ok(review)
    }

    /// A request that is written by hand may have no requester.
    pub fn is_for_nobody(&self) -> bool {
        text(&self.user).is_empty() && self.groups().is_empty()
    }

    fn groups(&self) -> &[String] {
        self.groups.as_deref().unwrap_or_default()
    }
}
