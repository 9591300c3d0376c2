//! Holding to their schemas the objects in the settings of `generate` and `inject-sidecar`, and a CEL `fieldPath`.

use serde_json::{Map, Value, json};
use stile_api::{Invalid, KindPattern};
use stile_cel::parse_field_path;
use stile_object::kinds::split_api_version;
use stile_object::schema::decode::{Unknown, intended_kind, nearest, unknown_fields};
use stile_object::schema::{Schemas, bundled_kinds};
use stile_pipeline::LoadedPolicy;
use stile_values::{Doc, Kind, Node, PatchOp, pointer};

use super::named_validations::validations;

/// For one object. More would only repeat the lesson.
const MAX_WARNINGS: usize = 20;

/// A misspelt name or a value of the wrong type is an error. Any other unknown field may be newer than the schema, and
/// is returned for a warning.
pub fn check_objects(loaded: &LoadedPolicy, schemas: &Schemas) -> Result<Vec<Invalid>, Invalid> {
    let (spec, mut unknown) = (&loaded.spec, Vec::new());
    if spec.module.is_builtin("generate") {
        unknown = check_generated(&spec.settings, schemas)?;
    } else if spec.module.is_builtin("inject-sidecar") {
        unknown = check_sidecar(&spec.settings, schemas)?;
    }
    for (path, validation) in validations(spec) {
        let Some(Ok(keys)) = validation["fieldPath"].as_str().map(parse_field_path) else { continue };
        let placed = |problem| Invalid::new(format!("{path}/fieldPath"), problem);
        unknown.extend(check_field_path(&keys, loaded.kinds(), schemas).map_err(placed)?.map(placed));
    }
    Ok(unknown)
}

/// The kinds whose schemas [`check_objects`] reads.
pub fn checked_kinds(loaded: &LoadedPolicy) -> Option<&[KindPattern]> {
    let spec = &loaded.spec;
    if spec.module.is_builtin("generate") {
        return Some(&spec.capabilities.write);
    }
    let has_field_path = validations(spec).any(|(_, validation)| validation["fieldPath"].is_string());
    (has_field_path || spec.module.is_builtin("inject-sidecar")).then(|| loaded.kinds())
}

/// Refuses an entry of `objects` or `copy`, which is at `path`, whose kind is nearly one of Kubernetes' own.
pub fn check_kind(entry: &Value, path: &str, schemas: &Schemas) -> Result<(), Invalid> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| entry[key].as_str().unwrap_or_default());
    match intended_kind(api_version, kind, schemas).filter(|_| schemas.field(api_version, kind, "").is_none()) {
        Some((meant_version, meant)) => Err(Invalid::new(
            pointer::join(path, if meant == kind { "apiVersion" } else { "kind" }),
            format!("{api_version} has no kind {kind}; did you mean {meant} of {meant_version}?"),
        )),
        None => Ok(()),
    }
}

fn check_generated(settings: &Map<String, Value>, schemas: &Schemas) -> Result<Vec<Invalid>, Invalid> {
    let mut unknown = Vec::new();
    for list in ["objects", "copy"] {
        for (at, entry) in settings.get(list).and_then(Value::as_array).into_iter().flatten().enumerate() {
            let path = format!("/spec/settings/{list}/{at}");
            check_kind(entry, &path, schemas)?;
            unknown.extend(unknown_version(entry, &path, schemas));
            if list == "objects" {
                unknown.extend(check_object(entry.clone(), "", &path, schemas)?);
            }
        }
    }
    Ok(unknown)
}

/// Nothing else in such an object can be checked.
fn unknown_version(entry: &Value, path: &str, schemas: &Schemas) -> Option<Invalid> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| entry[key].as_str().unwrap_or_default());
    let group = split_api_version(api_version).0;
    let is_bundled = bundled_kinds().any(|known| known == (group, kind));
    (is_bundled && schemas.field(api_version, kind, "").is_none()).then(|| {
        Invalid::new(pointer::join(path, "apiVersion"), format!("Stile knows no {kind} in the version {api_version}"))
    })
}

fn check_sidecar(settings: &Map<String, Value>, schemas: &Schemas) -> Result<Vec<Invalid>, Invalid> {
    let lists = |keys: &[&str]| -> Map<String, Value> {
        keys.iter().filter_map(|key| Some(((*key).to_owned(), settings.get(*key)?.clone()))).collect()
    };
    let check = |spec: Value, base| {
        check_object(json!({"apiVersion": "v1", "kind": "Pod", "spec": spec}), base, "/spec/settings", schemas)
    };
    let (of_pod, of_app) = (lists(&["containers", "initContainers", "volumes"]), lists(&["env", "volumeMounts"]));
    Ok([check(of_pod.into(), "/spec")?, check(json!({"containers": [of_app]}), "/spec/containers/0")?].concat())
}

/// What is at `base` in the object was written at `written_at` in the policy.
fn check_object(object: Value, base: &str, written_at: &str, schemas: &Schemas) -> Result<Vec<Invalid>, Invalid> {
    let placed = |Invalid { path, problem }| {
        Invalid::new(format!("{written_at}{}", pointer::below(&path, base).unwrap_or_default()), problem)
    };
    let object = Doc::from(object);
    let root = object.root();
    let [api_version, kind] = ["/apiVersion", "/kind"].map(|path| root.str_at(path).unwrap_or_default());
    let mut unknown = Vec::new();
    let walked = if schemas.field(api_version, kind, "").is_some() {
        Schema { schemas, api_version, kind }.walk("", root, &mut unknown)
    } else {
        let any_kind = Schema { schemas, api_version: "v1", kind: "Pod" };
        any_kind.walk("/metadata", root.get("metadata").unwrap_or(Node::NULL), &mut unknown)
    };
    walked.map_err(placed)?;
    let write = [PatchOp::Replace { path: String::new(), value: root.to_doc() }];
    schemas.check(api_version, kind, &write).map_err(|wrong| placed(Invalid::new(wrong.path, wrong.problem)))?;

    let diagnosed = unknown_fields(root, schemas);
    let explained = |path: String| {
        let problem = match diagnosed.iter().find(|field| field.path == path).map(|field| &field.why) {
            Some(Unknown::Misplaced(place)) => format!("there is no such field here; there is one {place}"),
            _ => format!("the schema of {kind} has no such field"),
        };
        placed(Invalid::new(path, problem))
    };
    Ok(unknown.into_iter().map(explained).collect())
}

/// It need fit only one of the kinds. The Ok is a warning.
fn check_field_path(keys: &[String], kinds: &[KindPattern], schemas: &Schemas) -> Result<Option<String>, String> {
    let mut outcomes = Vec::new();
    for pattern in kinds {
        let is_named = |(api_version, kind): &(&str, &str)| {
            pattern.kind.is_some() && pattern.matches(split_api_version(api_version).0, kind)
        };
        let mut versions: Vec<_> = schemas.versions().filter(is_named).collect();
        if versions.is_empty() {
            return Ok(None);
        }
        versions.sort_unstable();
        outcomes
            .extend(versions.into_iter().map(|(api_version, kind)| Schema { schemas, api_version, kind }.follow(keys)));
    }
    let rank = |outcome: &Result<Option<String>, String>| (*outcome != Ok(None), outcome.is_ok());
    outcomes.into_iter().min_by_key(rank).unwrap_or(Ok(None))
}

/// That of one version of a kind.
struct Schema<'a> {
    schemas: &'a Schemas,
    api_version: &'a str,
    kind: &'a str,
}

impl Schema<'_> {
    fn is(&self, path: &str, of: &str) -> bool {
        let field = self.schemas.field(self.api_version, self.kind, path);
        field.is_some_and(|field| field.root().str_at("/type") == Some(of))
    }

    /// A name that `map` has already is no hint, since it could not be written twice.
    fn meant(&self, parent: &str, key: &str, map: Node<'_>) -> Option<&str> {
        let names = self.schemas.field_names(self.api_version, self.kind, parent);
        nearest(key, names.into_iter().filter(|name| map.get(name).is_none()))
    }

    /// Adds the pointers of the fields that are unknown and not misspelt.
    fn walk(&self, path: &str, value: Node<'_>, unknown: &mut Vec<String>) -> Result<(), Invalid> {
        match value.kind() {
            Kind::List if self.is(path, "list") => {
                value.items().enumerate().try_for_each(|(at, item)| self.walk(&format!("{path}/{at}"), item, unknown))
            }
            Kind::Map if self.is(path, "map") => value.entries().try_for_each(|(key, entry)| {
                let child = pointer::join(path, key);
                if !self.is(&child, "unknown") {
                    return self.walk(&child, entry, unknown);
                }
                if let Some(meant) = self.meant(path, key, value) {
                    return Err(Invalid::new(child, format!("there is no such field; did you mean {meant}?")));
                }
                if unknown.len() < MAX_WARNINGS {
                    unknown.push(child);
                }
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    fn follow(&self, keys: &[String]) -> Result<Option<String>, String> {
        let mut path = String::new();
        for key in keys {
            if self.is(&path, "any") {
                break;
            }
            if self.is(&path, "list") {
                return Err(format!("it cannot go into a list; end it at {}", pointer::field_path(&path)));
            }
            let child = pointer::join(&path, key);
            if self.is(&child, "unknown") {
                let problem = format!("{} has no field {}", self.kind, pointer::field_path(&child));
                return match self.meant(&path, key, Node::NULL) {
                    Some(meant) => Err(format!("{problem}; did you mean {meant}?")),
                    None => Ok(Some(problem)),
                };
            }
            path = child;
        }
        Ok(None)
    }
}
