//! The cluster's objects in `data`, laid out as kube-mgmt or Gatekeeper does.

use std::collections::BTreeSet;
use std::sync::Arc;

use stile_api::KindPattern;
use stile_object::{Query, key_of, kinds};
use stile_values::{Builder, Doc, MAX_REVIEW_BYTES, Node};

use crate::imports::lookup::kind_of;
use crate::wapc::kubernetes::{Cluster, unanswered};
use crate::wapc::metadata::Mode;

/// An object, and the keys that lead to it.
type Placed = (Vec<String>, Arc<Doc>);

/// The entries of `given`, and every object that the policy may look up.
pub(super) fn data(cluster: &Cluster, mode: Mode, given: Node<'_>) -> wasmtime::Result<Doc> {
    let (catalog, mut placed, mut size) = (cluster.context.catalog(), Vec::<Placed>::new(), 0);
    let mut wanted = BTreeSet::new();
    for pattern in &cluster.allowed.lookup {
        if pattern.resource().is_some() {
            wanted.insert(kind_of(&*cluster.context, &pattern.to_string()).map_err(unanswered)?);
        } else if pattern.group.is_some() {
            wanted.insert(pattern.to_string());
        } else {
            let known = catalog.all().filter(|known| pattern.matches(&known.group, &known.kind));
            wanted.extend(known.map(|known| KindPattern::exactly(&known.group, &known.kind).to_string()));
        }
    }
    for kind in wanted {
        let query = Query { kind, ..Query::default() };
        let (group, kind) = query.group_and_kind();
        let known = catalog.all().find(|known| known.is(group, kind));
        for object in cluster.context.lookup(&query).map_err(unanswered)? {
            size += object.root().flat().len();
            if size > MAX_REVIEW_BYTES {
                return Err(unanswered("the objects that it may look up are more than the limit of 32 MiB".into()));
            }
            let text = |path: &str| object.root().str_at(path).unwrap_or_default().to_owned();
            let (namespace, name) = key_of(object.root());
            let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
            let keys: Vec<String> = if mode == Mode::Opa {
                let plural = known.map_or_else(|| kinds::plural(&text("/kind")), |known| known.plural.clone());
                [plural].into_iter().chain(namespace).chain([name]).collect()
            } else {
                let scope = if namespace.is_some() { "namespace" } else { "cluster" };
                [scope.to_owned()]
                    .into_iter()
                    .chain(namespace)
                    .chain([text("/apiVersion"), text("/kind"), name])
                    .collect()
            };
            placed.push((keys, object));
        }
    }
    placed.sort_by(|one, other| one.0.cmp(&other.0));
    let root = if mode == Mode::Opa { "kubernetes" } else { "inventory" };
    Ok(Doc::build(|out| {
        out.map(|out| {
            given.entries().filter(|(key, _)| *key != root).for_each(|(key, value)| out.key(key).node(value));
            write(&placed, 0, out.key(root));
        });
    }))
}

/// `placed` are sorted, and have their first `depth` keys in common.
fn write(placed: &[Placed], depth: usize, out: &mut Builder) {
    if let Some((_, object)) = placed.first().filter(|(keys, _)| keys.len() == depth) {
        return out.node(object.root());
    }
    out.map(|out| {
        for group in placed.chunk_by(|one, other| one.0[depth] == other.0[depth]) {
            write(group, depth + 1, out.key(&group[0].0[depth]));
        }
    });
}
