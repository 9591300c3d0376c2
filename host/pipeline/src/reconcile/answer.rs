//! Reading the hook's answer, as `wit/policy.wit` specifies it. One write that is not allowed fails them all.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use stile_api::{Capability, KindPattern, Mode, read_typed};
use stile_object::catalog::Catalog;
use stile_object::kinds;
use stile_object::text::one_line;
use stile_values::{Edit, Kind, MAX_DEPTH, Node, apply, pointer};

use super::plan::{Deletion, Generated, ObjectId, Patch, Plan, Target};
use crate::{Failure, FailureKind, LoadedPolicy};

const MAX_WRITES: usize = 5000;
/// A timer for longer may overflow. To ask early does no harm.
const MAX_WAIT_SECONDS: u64 = 366 * 86_400;
const MAX_NAME_BYTES: usize = 253;
const MAX_MESSAGE_BYTES: usize = 2048;
const IDENTITY: [&str; 6] =
    ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid", "/metadata/resourceVersion"];
const SET_BY_THE_SERVER: [&str; 9] = [
    "/metadata/creationTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/metadata/deletionTimestamp",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/resourceVersion",
    "/metadata/selfLink",
    "/metadata/uid",
    "/status",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Answer {
    objects: Vec<ObjectEntry>,
    edits: Vec<EditEntry>,
    deletions: Vec<DeletionEntry>,
    after_seconds: Option<u64>,
    keep_others: bool,
    incomplete: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ObjectEntry {
    /// It is read in place, which keeps the spelling of its numbers.
    #[serde(rename = "object")]
    _object: IgnoredAny,
    sync: Option<bool>,
    #[serde(default)]
    adopt: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EditEntry {
    target: TargetEntry,
    patch: Vec<OperationEntry>,
}

#[derive(Deserialize)]
struct OperationEntry {
    op: String,
    path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DeletionEntry {
    target: TargetEntry,
    propagation_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct TargetEntry {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
}

fn malformed(problem: impl ToString) -> Failure {
    let message = format!("its answer is malformed: {}", problem.to_string());
    Failure::new(FailureKind::Output, one_line(message, MAX_MESSAGE_BYTES))
}

pub(super) fn read(node: Node<'_>, loaded: &LoadedPolicy, mode: Mode, catalog: &Catalog) -> Result<Plan, Failure> {
    if node.kind() != Kind::Map {
        return Err(malformed("it is not a JSON object"));
    }
    let answer: Answer = read_typed(node, "").map_err(malformed)?;
    if answer.objects.len() + answer.edits.len() + answer.deletions.len() > MAX_WRITES {
        return Err(Failure::new(FailureKind::Output, format!("it has more than the limit of {MAX_WRITES} writes")));
    }
    let reader = Reader { loaded, catalog };
    let parts = |list: &str, key: &'static str| {
        node.get(list).unwrap_or(Node::NULL).items().map(move |entry| entry.get(key).unwrap_or(Node::NULL))
    };
    let objects = answer.objects.into_iter().zip(parts("objects", "object"));
    let objects = once_each(objects.map(|(entry, object)| reader.object(entry, object)), |made| &made.id)?;
    let edits = answer.edits.into_iter().zip(parts("edits", "patch")).filter(|(entry, _)| !entry.patch.is_empty());
    let edits = once_each(edits.map(|(entry, patch)| reader.edit(entry, patch)), |edit| &edit.target.id)?;
    let deletions = answer.deletions.into_iter().map(|entry| reader.deletion(entry));
    let deletions = once_each(deletions, |deletion| &deletion.target.id)?;
    let deleted: HashSet<_> = deletions.iter().map(|deletion| &deletion.target.id).collect();
    if let Some(made) = objects.iter().find(|made| deleted.contains(&made.id)) {
        return Err(malformed(format!("it both makes and deletes {}", made.id)));
    }
    Ok(Plan {
        mode,
        objects,
        edits,
        deletions,
        after: answer.after_seconds.map(|seconds| Duration::from_secs(seconds.clamp(1, MAX_WAIT_SECONDS))),
        keep_others: answer.keep_others || answer.incomplete.is_some(),
        incomplete: answer.incomplete,
        policy: loaded.name.clone(),
        ..Plan::default()
    })
}

/// In the policy's order, without exact repeats.
fn once_each<T: PartialEq>(
    writes: impl Iterator<Item = Result<T, Failure>>,
    id: impl Fn(&T) -> &ObjectId,
) -> Result<Vec<T>, Failure> {
    let (mut kept, mut places) = (Vec::<T>::new(), BTreeMap::<ObjectId, usize>::new());
    for write in writes {
        let write = write?;
        match places.entry(id(&write).clone()) {
            Entry::Vacant(place) => {
                place.insert(kept.len());
                kept.push(write);
            }
            Entry::Occupied(place) if kept[*place.get()] == write => {}
            Entry::Occupied(place) => return Err(malformed(format!("it has two different writes to {}", place.key()))),
        }
    }
    Ok(kept)
}

struct Reader<'a> {
    loaded: &'a LoadedPolicy,
    catalog: &'a Catalog,
}

impl Reader<'_> {
    fn object(&self, entry: ObjectEntry, object: Node<'_>) -> Result<Generated, Failure> {
        let (id, api_version) = (ObjectId::of(object), object.str_at("/apiVersion").unwrap_or_default());
        self.allow(&id, api_version)?;
        let mut edits = Vec::new();
        let is_folded = id.is_secret();
        for (key, value) in object.get("stringData").filter(|_| is_folded).unwrap_or(Node::NULL).entries() {
            let text = value.as_str().ok_or_else(|| malformed(format!("{id} has stringData that is no string")))?;
            edits.push(Edit::set(pointer::join("/data", key), json!(BASE64_STANDARD.encode(text))));
        }
        let dropped = SET_BY_THE_SERVER.into_iter().chain(is_folded.then_some("/stringData"));
        edits.extend(dropped.filter(|path| object.at(path).is_some()).map(|path| Edit::Remove { path: path.into() }));
        let object = apply(object, &edits).map_err(|error| malformed(format!("{id}: {error}")))?;
        let (api_version, sync) = (api_version.to_owned(), entry.sync.unwrap_or(true));
        Ok(Generated { id, api_version, object, sync, adopt: entry.adopt })
    }

    fn edit(&self, entry: EditEntry, patch: Node<'_>) -> Result<Patch, Failure> {
        let target = self.target(entry.target)?;
        for (OperationEntry { op, path }, operation) in entry.patch.iter().zip(patch.items()) {
            let problem = match op.as_str() {
                _ if pointer::segments(path).is_none_or(|segments| segments.count() > MAX_DEPTH) => {
                    "has a path that is no JSON Pointer into an object"
                }
                "add" | "replace" | "test" if operation.get("value").is_none() => "has an operation without its value",
                "add" | "replace" | "remove" if IDENTITY.iter().any(|own| pointer::below(own, path).is_some()) => {
                    "changes what identifies it"
                }
                "add" | "replace" | "remove" | "test" => continue,
                _ => "has an operation other than add, replace, remove and test",
            };
            return Err(malformed(format!("the patch for {} {problem}", target.id)));
        }
        Ok(Patch { target, patch: patch.to_doc() })
    }

    fn deletion(&self, DeletionEntry { target, propagation_policy }: DeletionEntry) -> Result<Deletion, Failure> {
        if !matches!(propagation_policy.as_deref(), None | Some("Background" | "Foreground" | "Orphan")) {
            return Err(malformed("a propagationPolicy is Background, Foreground or Orphan"));
        }
        Ok(Deletion { target: self.target(target)?, propagation_policy })
    }

    fn target(&self, entry: TargetEntry) -> Result<Target, Failure> {
        let TargetEntry { api_version, kind, namespace, name, uid, resource_version } = entry;
        let id = ObjectId { group: kinds::split_api_version(&api_version).0.into(), kind, namespace, name };
        self.allow(&id, &api_version)?;
        if self.catalog.is_live() && (uid.is_empty() || resource_version.is_empty()) {
            return Err(malformed(format!("the target {id} lacks its uid or its resourceVersion")));
        }
        Ok(Target { id, api_version, uid, resource_version })
    }

    fn allow(&self, id: &ObjectId, api_version: &str) -> Result<(), Failure> {
        check_names(id, api_version)?;
        let refuse = |reason: &str| Err(Failure::new(FailureKind::Context, format!("it would write {id}, {reason}")));
        let ObjectId { group, kind, namespace, .. } = id;
        let known = self.catalog.all().find(|known| known.is(group, kind));
        let plural = known.map_or_else(|| kinds::plural(kind), |known| known.plural.clone());
        let lists = |pattern: &KindPattern| pattern.matches_resource(group, kind, &plural);
        let asks = |asked: &Capability| matches!(asked, Capability::Write(pattern) if lists(pattern));
        if !self.loaded.policy.description().capabilities.iter().any(asks) {
            return refuse("a capability that its module does not ask for");
        }
        if !self.loaded.spec.capabilities.write.iter().any(lists) {
            return refuse(&format!("and capabilities.write does not list {}", KindPattern::exactly(group, kind)));
        }
        match (known.map(|known| known.is_namespaced), self.loaded.team.as_deref()) {
            (Some(true), _) if namespace.is_empty() => refuse("which needs a namespace"),
            (Some(false), _) if !namespace.is_empty() => refuse("but that kind has no namespace"),
            (_, Some(team)) if team != namespace => refuse(&format!("and a WasmPolicy writes only in {team}")),
            // It may turn out to be cluster-scoped.
            (None, Some(_)) if self.catalog.is_live() => refuse("a kind that the cluster is not known to serve"),
            _ => Ok(()),
        }
    }
}

/// They go into the path of a call to the API server, and into messages.
fn check_names(id: &ObjectId, api_version: &str) -> Result<(), Failure> {
    let is_word = |text: &str| {
        text.len() <= MAX_NAME_BYTES
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.'))
    };
    // The names of roles and bindings are freer than most.
    let is_name = (1..=MAX_NAME_BYTES).contains(&id.name.len())
        && !matches!(id.name.as_str(), "." | "..")
        && id.name.bytes().all(|byte| byte.is_ascii_graphic() && !b"/%?#\\".contains(&byte));
    let faults = [
        ("apiVersion", api_version, api_version.splitn(2, '/').all(is_word)),
        ("kind", id.kind.as_str(), is_word(&id.kind)),
        ("name", id.name.as_str(), is_name),
        ("namespace", id.namespace.as_str(), id.namespace.is_empty() || is_word(&id.namespace)),
    ];
    match faults.into_iter().find(|(.., is_valid)| !is_valid) {
        Some((field, "", _)) => Err(malformed(format!("an object has no {field}"))),
        Some((field, text, _)) => Err(malformed(format!("{text:?} cannot be an object's {field}"))),
        None => Ok(()),
    }
}
