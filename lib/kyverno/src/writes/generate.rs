//! A rule's `generate`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use stile_jmespath::Error;
use stile_policy::{Generated, Operation, Writes};
use stile_values::Node;

use super::{Failures, copy_of, find, holds, qualified, rendered, string, text};
use crate::conditions::Conditions;
use crate::context::Entry;
use crate::foreach::elements;
use crate::template::{Query, Template, Text};
use crate::variables::Variables;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generation {
    #[serde(default)]
    synchronize: bool,
    /// The labels of the objects that Kyverno made for this rule.
    #[serde(default)]
    adopt: BTreeMap<String, String>,
    objects: Vec<Pattern>,
}

/// What Kyverno has in `generate` itself, or in an entry of its `foreach`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Pattern {
    list: Option<Query>,
    context: Vec<Entry>,
    preconditions: Conditions,
    api_version: String,
    kind: String,
    namespace: Text,
    name: Text,
    data: Option<Template>,
    clone: Option<Source>,
    clone_list: Option<Sources>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    #[serde(default)]
    namespace: Text,
    name: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sources {
    #[serde(default)]
    namespace: Text,
    /// Each is `group/Kind`.
    kinds: Vec<String>,
    selector: Option<Template>,
}

struct Run<'r, 'a> {
    /// The only namespace that a namespaced Policy may read and write.
    home: Option<&'r str>,
    variables: &'r Variables<'a>,
    writes: &'r mut Writes,
    /// By kind, namespace and name.
    objects: BTreeMap<[String; 3], Json>,
}

impl Generation {
    pub fn check(&self) -> Result<(), &'static str> {
        for pattern in &self.objects {
            if [pattern.data.is_some(), pattern.clone.is_some(), pattern.clone_list.is_some()]
                .iter()
                .filter(|it| **it)
                .count()
                > 1
            {
                return Err("give only one of data, clone and cloneList");
            }
            let lacks =
                pattern.api_version.is_empty() || pattern.kind.is_empty() || pattern.name.constant() == Some("");
            if lacks && pattern.clone_list.is_none() {
                return Err("a generated object needs an apiVersion, a kind and a name");
            }
        }
        Ok(())
    }

    pub fn run<'a>(&'a self, home: Option<&str>, variables: &Variables<'a>, writes: &mut Writes) -> Result<(), Error> {
        let (mut run, mut failures) = (Run { home, variables, writes, objects: BTreeMap::new() }, Failures::default());
        for pattern in &self.objects {
            let Some(list) = &pattern.list else {
                failures.note(run.add(pattern))?;
                continue;
            };
            let mut all = Vec::new();
            failures.note(elements(list, variables).map(|found| all = found.1).map_err(|error| list.blame(error)))?;
            // As with a `cloneList`, its sources may be missing.
            if all.is_empty() && variables.has_read_cluster.get() {
                run.writes.keep_others();
            }
            for (index, element) in all {
                failures
                    .note(variables.reads.apart(|| variables.with_element(0, index, element, || run.add(pattern))))?;
            }
        }
        let objects = run.objects;
        failures.report(writes);
        // What follows from a deletion has no trigger to be kept in step with.
        let sync = self.synchronize && variables.request.operation != Operation::Delete;
        for object in objects.into_values() {
            let labels = self.adopt.iter().filter(|_| sync);
            writes.apply(labels.fold(Generated::from(object).sync(sync), |made, (key, value)| made.adopt(key, value)));
        }
        Ok(())
    }
}

impl<'a> Run<'_, 'a> {
    fn add(&mut self, pattern: &'a Pattern) -> Result<(), Error> {
        let variables = self.variables;
        variables.with_context(&pattern.context, || {
            if !holds(&pattern.preconditions, variables, self.writes)? {
                return Ok(());
            }
            let namespace = self.namespace(&pattern.namespace, "the object's namespace")?;
            if let Some(sources) = &pattern.clone_list {
                return self.copy_all(sources, &namespace);
            }
            let name = string(&pattern.name, "the object's name", variables)?;
            if let Some(source) = &pattern.clone {
                return self.copy_one(source, &qualified(&pattern.api_version, &pattern.kind), &namespace, &name);
            }
            let mut object = match rendered(&pattern.data, variables)? {
                Json::Null => json!({}),
                data if data.is_object() && (data["metadata"].is_null() || data["metadata"].is_object()) => data,
                _ => return Err("data and its metadata must be maps".to_owned().into()),
            };
            object["apiVersion"] = pattern.api_version.as_str().into();
            object["kind"] = pattern.kind.as_str().into();
            self.place(object, &namespace, &name)
        })
    }

    fn namespace(&self, written: &'a Text, field: &str) -> Result<String, Error> {
        let namespace = string(written, field, self.variables)?;
        match self.home {
            Some(home) if home != namespace => Err(format!("{field} must be the Policy's own, {home}").into()),
            _ => Ok(namespace),
        }
    }

    fn copy_one(&mut self, source: &'a Source, kind: &str, namespace: &str, name: &str) -> Result<(), Error> {
        let own_namespace = self.namespace(&source.namespace, "the source's namespace")?;
        let own_name = string(&source.name, "the source's name", self.variables)?;
        let found = find(self.variables.review, kind, &own_namespace, &own_name, &Json::Null)?;
        let is_it = |object: &Node<'_>| {
            text(*object, "/metadata/namespace") == own_namespace && text(*object, "/metadata/name") == own_name
        };
        let Some(found) = found.into_iter().find(is_it) else {
            let place = format!("{own_namespace}/{own_name}");
            return Err(format!("the source, {kind} {}, does not exist", place.trim_start_matches('/')).into());
        };
        self.copy(found, namespace, name)
    }

    fn copy_all(&mut self, sources: &'a Sources, namespace: &str) -> Result<(), Error> {
        let own_namespace = self.namespace(&sources.namespace, "the sources' namespace")?;
        let labels = rendered(&sources.selector, self.variables)?;
        let mut is_empty = true;
        for kind in &sources.kinds {
            for source in find(self.variables.review, kind, &own_namespace, "", &labels)? {
                is_empty = false;
                self.copy(source, namespace, text(source, "/metadata/name"))?;
            }
        }
        // The sources' namespace may have been deleted, or not yet restored.
        if is_empty { Err("cloneList finds no source".to_owned().into()) } else { Ok(()) }
    }

    fn copy(&mut self, source: Node<'_>, namespace: &str, name: &str) -> Result<(), Error> {
        if text(source, "/metadata/namespace") == namespace && text(source, "/metadata/name") == name {
            // It may be one that this rule made.
            self.writes.keep_others();
            return Ok(());
        }
        let mut object = copy_of(source);
        // An owner cannot be in another namespace.
        if let Some(owners) = source.at("/metadata/ownerReferences")
            && text(source, "/metadata/namespace") == namespace
        {
            object["metadata"]["ownerReferences"] = Json::deserialize(owners).unwrap_or_default();
        }
        self.place(object, namespace, name)
    }

    fn place(&mut self, mut object: Json, namespace: &str, name: &str) -> Result<(), Error> {
        if name.is_empty() {
            return Err("the object's name comes to nothing".to_owned().into());
        }
        object["metadata"]["name"] = name.into();
        object["metadata"]["namespace"] = namespace.into();
        if let Some(metadata) = object["metadata"].as_object_mut().filter(|_| namespace.is_empty()) {
            metadata.remove("namespace");
        }
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        let identity = [qualified(api_version, kind), namespace.to_owned(), name.to_owned()];
        self.objects.entry(identity).or_insert(object);
        Ok(())
    }
}
