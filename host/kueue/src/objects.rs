//! The objects that modules want: made for one reservation of one Workload, and deleted after it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use stile_api::{KindPattern, ModuleRef};
use stile_gate::{Gate, State, Workload, is_provisioning_request, items, text};
use stile_kube::{Api, ApiResource, Changes, Discovery, Error, Selection, Watch};
use stile_object::{Query, kinds};
use stile_values::{Doc, Node};

/// Its value is the Workload's uid.
const WORKLOAD_LABEL: &str = "stile.dev/workload-uid";
const WORKLOAD_PATH: &str = "/metadata/labels/stile.dev~1workload-uid";
const CHECK: &str = "stile.dev/check";
/// One of [`module_names`].
const MODULE: &str = "stile.dev/module";
/// Its time.
const RESERVATION: &str = "stile.dev/reservation";
/// Of the object as the module gave it.
const DIGEST: &str = "stile.dev/digest";

/// A watch on each kind that a module may want, or once could in this term.
pub(crate) struct Owned {
    api: Api,
    changes: Changes,
    watches: HashMap<(String, String), Watch>,
}

fn note<'a>(object: Node<'a>, key: &str) -> &'a str {
    object.at("/metadata/annotations").and_then(|all| all.get(key)?.as_str()).unwrap_or_default()
}

fn identity(object: Node<'_>) -> ((String, String), &str) {
    let kind = (kinds::split_api_version(text(object, "/apiVersion")).0.into(), text(object, "/kind").into());
    (kind, text(object, "/metadata/name"))
}

/// A request that was provisioned for an earlier reservation must not pass for this one's.
fn is_current(object: Node<'_>, workload: Workload<'_>) -> bool {
    workload.check(note(object, CHECK)).is_some() && workload.reserved_since() == Some(note(object, RESERVATION))
}

/// What each module's objects are filed under. It stays the same when the module is upgraded, or moves in the list.
pub(crate) fn module_names(gate: &Gate) -> Vec<String> {
    let mut seen = HashMap::<String, usize>::new();
    let name = |module: &ModuleRef| {
        let source = match module {
            ModuleRef::Oci(image) => format!("oci://{}/{}", image.registry(), image.path()),
            other => other.to_string(),
        };
        let count = seen.entry(source.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 { source } else { format!("{source}#{count}") }
    };
    gate.modules.iter().map(|module| &module.spec.module).map(name).collect()
}

impl Owned {
    pub fn new(api: &Api, changes: &Changes) -> Self {
        Self { api: api.clone(), changes: changes.clone(), watches: HashMap::new() }
    }

    pub async fn watch(&mut self, discovery: &Discovery, pattern: &KindPattern) {
        for resource in discovery.matching(pattern).filter(|resource| resource.is_namespaced) {
            let start =
                || Watch::start(&self.api, Selection::labelled(resource.clone(), WORKLOAD_LABEL), Some(&self.changes));
            _ = self
                .watches
                .entry((resource.group.clone(), resource.kind.clone()))
                .or_insert_with(start)
                .first_try()
                .await;
        }
    }

    pub fn revision(&self) -> u64 {
        self.watches.values().map(|watch| watch.objects().revision()).fold(0, u64::wrapping_add)
    }

    /// Anyone who may create such objects can copy the label and the owner, so this is no proof of who made them.
    fn of_workload(&self, workload: Workload<'_>) -> Vec<Arc<Doc>> {
        let query = Query::having(WORKLOAD_PATH, workload.uid(), workload.namespace());
        let found = self.watches.values().flat_map(|watch| watch.objects().find(&query));
        let is_its = |object: &Arc<Doc>| {
            let mut owners = items(object.root(), "/metadata/ownerReferences");
            owners.any(|owner| text(owner, "/uid") == workload.uid())
                && object.root().at("/metadata/deletionTimestamp").is_none()
        };
        let mut found: Vec<Arc<Doc>> = found.filter(is_its).collect();
        found.sort_by_cached_key(|object| text(object.root(), "/kind").to_owned());
        found
    }

    /// Whether nodes have been asked for under its present reservation.
    pub fn has_provisioning_request(&self, workload: Workload<'_>) -> bool {
        self.of_workload(workload).iter().map(|object| object.root()).any(|object| {
            is_provisioning_request(object.str_at("/apiVersion"), object.str_at("/kind"))
                && is_current(object, workload)
        })
    }

    /// Changes when any of a Workload's objects does.
    pub fn versions(&self, workload: Workload<'_>) -> Vec<String> {
        self.of_workload(workload)
            .iter()
            .map(|object| text(object.root(), "/metadata/resourceVersion").to_owned())
            .collect()
    }

    /// Those of each of a check's modules, once [`Self::clear_stale`] has run. It deletes those of former modules.
    pub async fn of_modules(
        &self,
        workload: Workload<'_>,
        check: &str,
        modules: &[String],
    ) -> Result<Vec<Vec<Arc<Doc>>>, Error> {
        let mut sorted = vec![Vec::new(); modules.len()];
        for object in self.of_workload(workload).into_iter().filter(|object| note(object.root(), CHECK) == check) {
            match modules.iter().position(|module| module == note(object.root(), MODULE)) {
                Some(place) => sorted[place].push(object),
                // The pod set updates of a Ready check cannot change, and may name it.
                None if workload.state(check) == State::Ready => {}
                None => self.delete(object.root()).await?,
            }
        }
        Ok(sorted)
    }

    /// Deletes those of other reservations, and of checks that the Workload no longer has.
    pub async fn clear_stale(&self, workload: Workload<'_>) -> Result<(), Error> {
        for object in self.of_workload(workload) {
            if !is_current(object.root(), workload) {
                self.delete(object.root()).await?;
            }
        }
        Ok(())
    }

    /// Makes a module's objects be `wanted`, in that order. One that differs is made anew, as many cannot change.
    /// It says whether any was.
    pub async fn settle(
        &self,
        workload: Workload<'_>,
        check: &str,
        module: &str,
        existing: &[Arc<Doc>],
        wanted: &[Value],
    ) -> Result<bool, Error> {
        let digests: Vec<String> = wanted
            .iter()
            .map(|object| hex::encode(&digest(&SHA256, object.to_string().as_bytes()).as_ref()[..16]))
            .collect();
        let (mut kept, mut has_replaced) = (BTreeSet::new(), false);
        for object in existing.iter().map(|object| object.root()) {
            match digests.iter().find(|digest| *digest == note(object, DIGEST)) {
                Some(digest) => _ = kept.insert(digest),
                None => {
                    self.delete(object).await?;
                    has_replaced |= wanted.iter().any(|new| identity(Doc::from(new).root()) == identity(object));
                }
            }
        }
        for (object, digest) in wanted.iter().zip(&digests).filter(|(_, digest)| !kept.contains(digest)) {
            let notes = [
                (CHECK, check.to_owned()),
                (MODULE, module.to_owned()),
                (RESERVATION, workload.reserved_since().unwrap_or_default().to_owned()),
                (DIGEST, digest.clone()),
            ];
            self.create(workload, object, notes).await?;
        }
        Ok(has_replaced)
    }

    fn watch_of(&self, kind: &(String, String)) -> Result<&Watch, Error> {
        let watch = self.watches.get(kind).filter(|watch| watch.has_listed());
        watch.ok_or_else(|| Error::new(format!("Stile cannot list a namespaced kind {}", kind.1)))
    }

    /// It is created, never applied, so a module cannot take over an object that is someone else's.
    async fn create(&self, workload: Workload<'_>, wanted: &Value, notes: [(&str, String); 4]) -> Result<(), Error> {
        let mut object = wanted.clone();
        let given = |key: &str| wanted["metadata"][key].as_object().cloned().unwrap_or_default();
        let (mut labels, mut annotations) = (given("labels"), given("annotations"));
        labels.insert(WORKLOAD_LABEL.into(), workload.uid().into());
        annotations.extend(notes.map(|(key, value)| (key.to_owned(), value.into())));
        let owner = json!({
            "apiVersion": text(workload.0, "/apiVersion"), "kind": "Workload", "name": workload.name(), "uid": workload.uid(), "controller": true,
        });
        object["metadata"] = json!({"name": wanted["metadata"]["name"], "labels": labels, "annotations": annotations, "ownerReferences": [owner]});

        let doc = Doc::from(&object);
        let watch = self.watch_of(&identity(doc.root()).0)?;
        let version = kinds::split_api_version(text(doc.root(), "/apiVersion")).1;
        if !version.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(Error::new(format!("{version:?} is not a version")));
        }
        let resource = ApiResource { version: version.into(), ..watch.selection().resource.clone() };
        watch.remember(&self.api.create(&resource.collection(workload.namespace()), &object).await?);
        Ok(())
    }

    async fn delete(&self, object: Node<'_>) -> Result<(), Error> {
        let ((kind, name), namespace) = (identity(object), text(object, "/metadata/namespace"));
        let watch = self.watch_of(&kind)?;
        match self
            .api
            .delete_exactly(&watch.selection().resource.path(namespace, name), text(object, "/metadata/uid"))
            .await
        {
            Err(error) if !error.is_not_found() && !error.is_conflict() => return Err(error),
            _ => watch.objects().remove(&(namespace.to_owned(), name.to_owned())),
        }
        Ok(())
    }
}
