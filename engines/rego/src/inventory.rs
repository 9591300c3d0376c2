//! `data.inventory`, from lookups.

use std::collections::{BTreeMap, BTreeSet};

use stile_policy::{Error, Query, Result, Review};
use stile_rego::Value;
use stile_rego::shape::{self, Path, Shape, Step};

pub struct Inventory {
    kinds: Vec<Wanted>,
}

struct Wanted {
    /// As `group/Kind`.
    name: String,
    /// Of one object.
    shape: Shape,
    fields: Vec<String>,
    /// Those under which the policy looks for it. None for any.
    api_versions: Option<BTreeSet<String>>,
}

impl Inventory {
    /// None if the policy never reads it.
    pub fn new(paths: &BTreeSet<Path>, kinds: Option<&[String]>) -> Result<Option<Self>> {
        let paths = shape::below(paths, &["data", "inventory"]);
        if paths.is_empty() {
            return Ok(None);
        }
        let kinds = kinds.ok_or(Error::new("the Rego reads data.inventory; list its kinds in `inventory`"))?;
        // From here on, each goes by apiVersion, kind and name.
        let mut by_version = shape::through(&paths, Some("cluster"));
        by_version.extend(skip(&shape::through(&paths, Some("namespace"))));
        Ok(Some(Self { kinds: kinds.iter().map(|name| Wanted::new(name, &by_version)).collect() }))
    }

    pub fn fetch<'a>(&'a self, review: &'a Review<'_>) -> Result<Value<'a>> {
        let mut all = Tree::default();
        for Wanted { name: wanted, shape, fields, api_versions } in &self.kinds {
            let fields: Vec<&str> = fields.iter().map(String::as_str).collect();
            for object in review.lookup(&Query::of(wanted).fields(&fields))? {
                let object = object.raw()?;
                let [version, kind, namespace, name] = IDENTITY.map(|path| object.str_at(path).unwrap_or_default());
                // It would look as if there were no such objects.
                if let Some(read) =
                    api_versions.as_ref().filter(|read| !read.contains(version)).and_then(BTreeSet::first)
                {
                    return Err(Error::new(format!("the Rego looks for {kind} under {read}, and Stile has {version}")));
                }
                let place: &[&str] = if namespace.is_empty() {
                    &["cluster", version, kind]
                } else {
                    &["namespace", namespace, version, kind]
                };
                let branch = place.iter().fold(&mut all, |tree, key| tree.branches.entry(key).or_default());
                branch.objects.push((Value::Str(name), shape.value(object)));
            }
        }
        Ok(all.into_value())
    }
}

const IDENTITY: [&str; 4] = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"];

impl Wanted {
    fn new(name: &str, by_version: &[&[Step]]) -> Self {
        let (group, kind) = name.split_once('/').unwrap_or(("", name));
        let group = if group == "core" { "" } else { group };
        let shape = Shape::of(&skip(&shape::through(&skip(by_version), Some(kind))));
        let mut fields = IDENTITY.map(String::from).to_vec();
        shape.add_pointers("", &mut fields);

        let leads_to_kind = |path: &&&[Step]| !shape::through(&skip(&[path]), Some(kind)).is_empty();
        let versions = by_version.iter().filter(leads_to_kind).map(|path| match path.first() {
            Some(Step::Key(version)) => Some(version.clone()),
            _ => None,
        });
        let mut api_versions: Option<BTreeSet<String>> = versions.collect();
        if let Some(versions) = &mut api_versions {
            versions.retain(|version| version.split_once('/').map_or("", |(own, _)| own) == group);
        }
        Self { name: name.to_owned(), shape, fields, api_versions }
    }
}

/// What is left of the paths after one step, whichever it is.
fn skip<'p>(paths: &[&'p [Step]]) -> Vec<&'p [Step]> {
    let rest =
        |path: &&'p [Step]| path.split_first().map(|(step, rest)| if *step == Step::Whole { *path } else { rest });
    paths.iter().filter_map(rest).collect()
}

#[derive(Default)]
struct Tree<'a> {
    branches: BTreeMap<&'a str, Tree<'a>>,
    objects: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> Tree<'a> {
    fn into_value(mut self) -> Value<'a> {
        self.objects.extend(self.branches.into_iter().map(|(key, branch)| (Value::Str(key), branch.into_value())));
        Value::object(self.objects)
    }
}
