//! One object, by the words that `kubectl get` takes.

use stile_kube::{ApiResource, Error};
use stile_values::Doc;

use crate::ClusterContext;

/// A live object, with its `managedFields`.
pub struct Named {
    pub object: Doc,
    /// The name of its kind's resource.
    pub plural: String,
    /// None for a cluster-scoped kind.
    pub namespace: Option<String>,
}

impl ClusterContext {
    /// `kind` is a kind, a plural or a short name, with `.GROUP` or `.VERSION.GROUP` where several groups have it.
    pub async fn named(&self, kind: &str, namespace: &str, name: &str) -> Result<Named, Error> {
        let discovery = self.discovery();
        let resource = discovery.all().find(|resource| is_called(resource, &kind.to_ascii_lowercase()));
        let resource = resource.ok_or_else(|| Error::new(format!("the cluster has no kind {kind:?}")))?;
        let namespace = resource.is_namespaced.then(|| namespace.to_owned());
        let object = self.api.get(&resource.path(namespace.as_deref().unwrap_or_default(), name)).await?;
        Ok(Named { object, plural: resource.plural.clone(), namespace })
    }
}

fn is_called(resource: &ApiResource, spelling: &str) -> bool {
    let ApiResource { group, version, kind, plural, short_names, .. } = resource;
    let (word, place) = spelling.split_once('.').unwrap_or((spelling, group));
    let place = place.strip_prefix(&format!("{version}.")).unwrap_or(place);
    (kind.eq_ignore_ascii_case(word) || plural == word || short_names.iter().any(|short| short == word))
        && format!("{group}.").starts_with(&format!("{place}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectls_spellings_name_a_kind() {
        let known = ApiResource::known("networking.k8s.io/v1", "Ingress");
        let resource = ApiResource { short_names: vec!["ing".into()], ..known };
        for spelling in ["ing", "ingress", "ingresses", "ing.networking", "ingresses.v1.networking.k8s.io"] {
            assert!(is_called(&resource, spelling), "{spelling}");
        }
        for spelling in ["", "in", "ingress.apps", "ingress.net", "ingress."] {
            assert!(!is_called(&resource, spelling), "{spelling}");
        }
    }
}
