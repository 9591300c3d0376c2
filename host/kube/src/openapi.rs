//! The cluster's own schemas, for the groups that a mutator may change.

use std::collections::{BTreeSet, HashMap};

use stile_object::schema::Schemas;
use stile_values::{Doc, Node};

use crate::api::{Api, Error};

#[derive(Default)]
pub struct OpenApi {
    /// Each document's URL, which changes with its content.
    loaded: HashMap<String, String>,
    schemas: Schemas,
}

impl OpenApi {
    /// Fetches the documents of `groups` that are new or changed. None if there is none.
    pub async fn refresh(&mut self, api: &Api, groups: &BTreeSet<String>) -> Result<Option<Schemas>, Error> {
        if groups.is_empty() {
            return Ok(None);
        }
        let index = api.get("/openapi/v3").await?;
        let mut has_changed = false;
        for (path, entry) in index.root().get("paths").unwrap_or(Node::NULL).entries() {
            let group = match path.split('/').collect::<Vec<_>>()[..] {
                ["api", _] => "",
                ["apis", group, _] => group,
                _ => continue,
            };
            let is_new = |url: &&str| groups.contains(group) && self.loaded.get(path).is_none_or(|known| known != url);
            let Some(url) = entry.str_at("/serverRelativeURL").filter(is_new) else { continue };
            // Without the hash, which behind a load balancer another API server would redirect.
            match self.with_document(api, url.split('?').next().unwrap_or(url)).await {
                Ok(schemas) => {
                    (self.schemas, has_changed) = (schemas, true);
                    self.loaded.insert(path.to_owned(), url.to_owned());
                }
                // An aggregated API that is down must not hold up the other groups.
                Err(error) => tracing::debug!("cannot read the schemas of {path}: {error}"),
            }
        }
        Ok(has_changed.then(|| self.schemas.clone()))
    }

    async fn with_document(&self, api: &Api, url: &str) -> Result<Schemas, Error> {
        let (json, mut schemas) = (api.bytes(url).await?, self.schemas.clone());
        let add = move || Doc::parse(json).map(|document| schemas.add_openapi(document.root())).map(|()| schemas);
        tokio::task::spawn_blocking(add).await.map_err(Error::new)?.map_err(Error::new)
    }
}
