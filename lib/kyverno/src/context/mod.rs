//! The entries of a `context`.

mod cluster;
mod global;
mod splice;
mod url;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;
use stile_jmespath::{Error, Value};
use stile_values::{Doc, Node};

use self::cluster::is_access_review;
pub use self::cluster::{Cluster, failed};
pub use self::global::GlobalEntry;
use self::url::Target;
use crate::images::Metadata;
use crate::reads::Read;
use crate::template::{Env, Query, Template, Text};

#[derive(Deserialize)]
#[serde(try_from = "serde_json::Map<String, Json>")]
pub struct Entry {
    pub name: String,
    source: Source,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", deny_unknown_fields)]
enum Source {
    Variable {
        value: Option<Template>,
        jmes_path: Option<Query>,
        default: Option<Template>,
    },
    ConfigMap {
        name: Text,
        #[serde(default)]
        namespace: Text,
    },
    ApiCall {
        url_path: Text,
        #[serde(default)]
        method: Method,
        #[serde(default)]
        data: Vec<Datum>,
        jmes_path: Option<Query>,
        default: Option<Json>,
    },
    GlobalReference {
        name: Text,
        jmes_path: Option<Query>,
    },
    ImageRegistry {
        reference: Text,
        jmes_path: Option<Query>,
        /// The host has its own logins, as `stile import` warns.
        #[serde(rename = "imageRegistryCredentials")]
        _credentials: Option<serde::de::IgnoredAny>,
    },
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    #[default]
    Get,
    Post,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Datum {
    key: String,
    value: Template,
}

impl TryFrom<serde_json::Map<String, Json>> for Entry {
    type Error = String;

    fn try_from(mut fields: serde_json::Map<String, Json>) -> Result<Self, String> {
        let Some(Json::String(name)) = fields.remove("name") else { return Err("a context entry needs a name".into()) };
        fields.retain(|_, source| !source.is_null());
        for source in fields.values_mut().filter_map(Json::as_object_mut) {
            source.retain(|key, value| key != "jmesPath" || value != "");
        }
        let source = Source::deserialize(Json::Object(fields)).map_err(|error| error.to_string()).and_then(checked);
        Ok(Self { source: source.map_err(|problem| format!("context entry {name}: {problem}"))?, name })
    }
}

fn checked(source: Source) -> Result<Source, String> {
    match &source {
        Source::ApiCall { url_path, method: Method::Post, .. }
            if !url_path.constant().is_some_and(is_access_review) =>
        {
            Err("the only POST that is supported is of a SubjectAccessReview".into())
        }
        Source::ApiCall { url_path, method: Method::Get, .. } => {
            url_path.constant().map(Target::parse).transpose()?;
            Ok(source)
        }
        _ => Ok(source),
    }
}

impl Entry {
    pub fn reads_the_cluster(&self) -> bool {
        !matches!(self.source, Source::Variable { .. })
    }

    pub fn load<'a>(
        &'a self,
        env: Env<'_, 'a>,
        cluster: Cluster<'a>,
        globals: &'a BTreeMap<String, GlobalEntry>,
    ) -> Result<Value<'a>, Error> {
        if self.reads_the_cluster() {
            env.reads.add(Read::Other);
        }
        let narrowed = |whole: Value<'a>, path: &'a Option<Query>| match path {
            Some(path) => path.search(&whole, env),
            None => Ok(whole),
        };
        match &self.source {
            Source::Variable { value, jmes_path, default } => variable(value, jmes_path, default, env),
            Source::ConfigMap { name, namespace } => config_map(name.string(env)?, namespace.string(env)?, cluster),
            Source::ApiCall { url_path, method, data, jmes_path, default } => {
                let url = splice::url(url_path, env)?;
                let answer = match cluster.response(&url) {
                    Some(answer) => Some(answer),
                    None if *method == Method::Post => {
                        cluster.permit(&Target::default())?;
                        let fields = data.iter().map(|datum| Ok((datum.key.clone(), datum.value.render(env)?)));
                        Some(cluster.review_access(fields.collect::<Result<_, Error>>()?)?)
                    }
                    None => {
                        let target = Target::parse(&url)?;
                        cluster.permit(&target)?;
                        env.reads.add(target.read());
                        cluster.get(&target)?
                    }
                };
                match (answer, default) {
                    (Some(answer), _) => narrowed(answer, jmes_path),
                    (None, Some(default)) => Ok(Value::owned(Doc::from(default).root())),
                    (None, None) => Err(format!("there is no {url}").into()),
                }
            }
            Source::ImageRegistry { reference, jmes_path, .. } => {
                let metadata = Metadata::fetch(cluster.review, &reference.string(env)?)?;
                narrowed(Value::owned(metadata.for_context().root()), jmes_path)
            }
            Source::GlobalReference { name, jmes_path } => {
                let name = name.string(env)?;
                let (entry, projection) = name.split_once('.').unwrap_or((&name, ""));
                let entry = globals.get(entry).ok_or_else(|| format!("there is no GlobalContextEntry {entry}"))?;
                narrowed(entry.load(projection, env, cluster)?, jmes_path)
            }
        }
    }
}

fn variable<'a>(
    value: &'a Option<Template>,
    path: &'a Option<Query>,
    default: &'a Option<Template>,
    env: Env<'_, 'a>,
) -> Result<Value<'a>, Error> {
    let expr = path.as_ref().map(|path| path.expr(env)).transpose()?;
    let default = default.as_ref().map_or(Ok(Value::Null), |default| default.render(env))?;
    let found = match (value, expr) {
        (Some(value), Some(expr)) => expr.search(&value.render(env)?, env.scope),
        (Some(value), None) => Ok(value.render(env)?),
        (None, Some(expr)) => expr.eval(env.scope).map(|found| if found.is_null() { default.clone() } else { found }),
        (None, None) => Ok(default.clone()),
    };
    match found.or_else(|error| {
        if default.is_null() || matches!(error, Error::Unable(_)) { Err(error) } else { Ok(default) }
    })? {
        Value::Null => Err("it is null, and has no default".to_owned().into()),
        found => Ok(found),
    }
}

fn config_map(name: String, namespace: String, cluster: Cluster<'_>) -> Result<Value<'_>, Error> {
    let namespace = if namespace.is_empty() { cluster.home.unwrap_or("default").to_owned() } else { namespace };
    let absent = format!("there is no ConfigMap {namespace}/{name}");
    let mut target = Target::parse("/api/v1/configmaps")?;
    (target.namespace, target.name) = (Some(namespace), Some(name));
    cluster.permit(&target)?;
    let found = *cluster.objects(&target)?.first().ok_or(absent)?;
    Ok(Value::map(["data", "metadata"].map(|key| (key, found.get(key).unwrap_or(Node::NULL).into()))))
}
