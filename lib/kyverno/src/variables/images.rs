//! The variable `images`.

use std::collections::BTreeMap;

use serde::Deserialize;
use stile_jmespath::{Error, Image, Value, image};
use stile_values::{Node, pointer};

use crate::images::pod_spec;
use crate::template::{Env, Query};

/// By kind.
pub type Extractors = BTreeMap<String, Vec<Extractor>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Extractor {
    path: String,
    name: String,
    key: String,
    value: String,
    jmes_path: Option<Query>,
}

#[derive(Clone)]
pub struct FoundImage {
    group: String,
    name: String,
    /// A JSON Pointer into the object.
    pub place: String,
    /// Whether the field holds nothing but the image.
    pub is_whole_field: bool,
    pub image: Image,
}

/// None if the object has no image. `root` is where it is in the request.
pub fn of<'a>(
    object: Node<'a>,
    root: &str,
    extractors: &'a Extractors,
    env: Env<'_, 'a>,
) -> Result<Option<Value<'a>>, Error> {
    let mut groups = BTreeMap::<String, BTreeMap<String, Value<'a>>>::new();
    for found in list(object, root, true, extractors, env)? {
        groups.entry(found.group.clone()).or_default().insert(found.name.clone(), found.parts());
    }
    Ok((!groups.is_empty()).then(|| Value::map(groups.into_iter().map(|(group, images)| (group, Value::map(images))))))
}

/// Every image, even if two have one name.
pub fn list<'a>(
    object: Node<'a>,
    root: &str,
    with_containers: bool,
    extractors: &'a Extractors,
    env: Env<'_, 'a>,
) -> Result<Vec<FoundImage>, Error> {
    let (kind, mut found) = (object.str_at("/kind").unwrap_or_default(), Vec::new());
    let spec = pod_spec(kind).filter(|_| with_containers);
    let mut extract = |group: &str, steps: &[&str], key: &str, field: &str, query: Option<&'a Query>| {
        env.reads.add_pointer(&format!("{root}/{}", steps.join("/")));
        for (place, holder) in holders(object, steps) {
            let Some(text) = holder.get(field).and_then(Node::as_str).filter(|text| !text.trim().is_empty()) else {
                continue;
            };
            let text = query.map_or(Ok(text.into()), |query| query.search(&text.into(), env))?;
            let place = pointer::join(&place, field);
            let name = holder.get(key).and_then(Node::as_str).unwrap_or(&place).to_owned();
            let image = image(text.as_str().unwrap_or_default())?;
            found.push(FoundImage { group: group.to_owned(), name, place, is_whole_field: query.is_none(), image });
        }
        Ok::<_, Error>(())
    };
    for list in spec.iter().flat_map(|_| ["containers", "initContainers", "ephemeralContainers"]) {
        let steps: Vec<&str> = spec.unwrap_or_default().split('/').skip(1).chain([list, "*"]).collect();
        extract(list, &steps, "name", "image", None)?;
    }
    for Extractor { path, name, key, value, jmes_path } in extractors.get(kind).into_iter().flatten() {
        let mut steps: Vec<&str> = path.split('/').map(str::trim).filter(|step| !step.is_empty()).collect();
        let field = if value.is_empty() { steps.pop().unwrap_or_default() } else { value };
        extract(if name.is_empty() { "custom" } else { name }, &steps, key, field, jmes_path.as_ref())?;
    }
    Ok(found)
}

fn holders<'a>(object: Node<'a>, steps: &[&str]) -> Vec<(String, Node<'a>)> {
    steps.iter().fold(vec![(String::new(), object)], |parents, step| {
        let children = parents.iter().flat_map(|(place, parent)| {
            let items = parent.items().enumerate().map(|(index, item)| (index.to_string(), item));
            let all = items.chain(parent.entries().map(|(key, value)| (key.to_owned(), value)));
            all.filter(|(key, _)| *step == "*" || key == step).map(|(key, child)| (pointer::join(place, &key), child))
        });
        children.collect()
    })
}

impl FoundImage {
    pub fn parts<'a>(&self) -> Value<'a> {
        let image = self.image.clone();
        let parts = [
            ("reference", image.reference()),
            ("referenceWithTag", format!("{}/{}:{}", image.registry, image.path, image.tag)),
            ("registry", image.registry),
            ("path", image.path),
            ("name", image.name),
            ("tag", image.tag),
            ("digest", image.digest),
            ("jsonPointer", self.place.clone()),
        ];
        Value::map(parts.into_iter().filter(|(_, part)| !part.is_empty()).map(|(key, part)| (key, part.into())))
    }
}
