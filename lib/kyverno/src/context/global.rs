//! A GlobalContextEntry's `spec`.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;
use stile_jmespath::{Error, Value};
use stile_values::Doc;

use super::cluster::Cluster;
use super::url::Target;
use crate::template::{Env, Query};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GlobalEntry {
    kubernetes_resource: Option<Resource>,
    api_call: Option<Call>,
    /// A test's stand-in for the two above.
    data: Option<Json>,
    #[serde(default)]
    projections: Vec<Projection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resource {
    #[serde(default)]
    group: String,
    version: String,
    resource: String,
    #[serde(default)]
    namespace: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Call {
    url_path: String,
    #[serde(rename = "method")]
    _method: Option<Get>,
    /// A watch keeps what is read up to date.
    #[serde(rename = "refreshInterval")]
    _refresh_interval: Option<IgnoredAny>,
    #[serde(rename = "retryLimit")]
    _retry_limit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
enum Get {
    #[serde(rename = "GET")]
    Get,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Projection {
    name: String,
    jmes_path: Query,
}

impl GlobalEntry {
    pub fn load<'a>(&'a self, projection: &str, env: Env<'_, 'a>, cluster: Cluster<'a>) -> Result<Value<'a>, Error> {
        let whole = match (&self.data, &self.kubernetes_resource, &self.api_call) {
            (Some(data), ..) => Value::owned(Doc::from(data).root()),
            (_, Some(Resource { group, version, resource, namespace }), _) => {
                let root = if group.is_empty() { "/api".into() } else { format!("/apis/{group}") };
                let target = Target::parse(&format!("{root}/{version}/namespaces/{namespace}/{resource}"))?;
                env.reads.add(target.read());
                Value::list(cluster.objects(&target)?.into_iter().map(Value::from))
            }
            (.., Some(call)) => {
                let target = Target::parse(&call.url_path)?;
                env.reads.add(target.read());
                cluster.get(&target)?.ok_or("there is no such object".to_owned())?
            }
            _ => return Err("the GlobalContextEntry has neither kubernetesResource nor apiCall".to_owned().into()),
        };
        match self.projections.iter().find(|own| own.name == projection) {
            Some(own) => own.jmes_path.search(&whole, env),
            None if projection.is_empty() => Ok(whole),
            None => Err(format!("the GlobalContextEntry has no projection {projection}").into()),
        }
    }
}
