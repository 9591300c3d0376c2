//! Kyverno's library `globalContext`.

use stile_cel::{Fault, Outcome, Value, fault};
use stile_policy::Review;
use stile_policy::prelude::{Deserialize, JsonSchema, Value as Json};
use stile_values::Doc;

use super::jmespath;
use super::resources::Target;
use crate::host::keep;

/// The `spec` of a GlobalContextEntry.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Entry {
    /// The value is the list of these objects. Their kind must be in `capabilities.lookup`.
    kubernetes_resource: Option<Resource>,
    /// Or else the value is this.
    data: Option<Json>,
    #[serde(default)]
    projections: Vec<Projection>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resource {
    #[serde(default)]
    group: String,
    version: String,
    resource: String,
    /// All by default.
    namespace: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Projection {
    name: String,
    jmes_path: String,
}

impl Entry {
    pub fn check(&self) -> Result<(), String> {
        if self.kubernetes_resource.is_some() == self.data.is_some() {
            return Err("give either kubernetesResource or data".into());
        }
        self.projections.iter().try_for_each(|Projection { name, jmes_path }| {
            stile_jmespath::parse(jmes_path).map(drop).map_err(|problem| format!("the projection {name}: {problem}"))
        })
    }

    /// Whole, if `projection` is empty.
    pub fn get<'a>(&self, review: &'a Review<'a>, projection: &str) -> Outcome<'a> {
        let whole = match &self.kubernetes_resource {
            Some(wanted) => wanted.list(review)?,
            None => keep(self.data.as_ref().map_or_else(|| Json::Null.into(), Doc::from)).into(),
        };
        match self.projections.iter().find(|known| known.name == projection) {
            Some(known) => Ok(keep(jmespath::search(review, &known.jmes_path, &whole)?).into()),
            None if projection.is_empty() => Ok(whole),
            None => Err(fault(format!("failed to get global reference: there is no projection {projection:?}"))),
        }
    }
}

impl Resource {
    fn list<'a>(&self, review: &'a Review<'a>) -> Result<Value<'a>, Fault> {
        let api_version = format!("{}/{}", self.group, self.version);
        let target = Target { api_version: &api_version, name: &self.resource, is_kind: false };
        target.find(review, self.namespace.as_deref().filter(|name| !name.is_empty()), None, None).map(Value::list)
    }
}
