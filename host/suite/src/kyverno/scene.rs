//! A suite's objects, and the requests that `kyverno test` would make of them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stile_api::{Invalid, Operation, read_typed};
use stile_manifest::Manifest;
use stile_object::{Request, Requester, Submission};
use stile_pipeline::{Context, FileContext};
use stile_values::{Doc, Node};

use super::suite::{Expected, Files, Suite};

const OPERATION: &str = "request.operation";

pub struct Scene {
    objects: Vec<Manifest>,
    values: Values,
    requester: Requester,
}

/// Any other values are for JMESPath, which no rule that loads has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Values {
    global_values: Map<String, Value>,
    policies: Vec<Named>,
    namespace_selector: Vec<Named>,
    namespaces: Vec<Value>,
    subresources: Vec<Value>,
}

/// A policy, one of its objects, or a namespace.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    resources: Vec<Named>,
    values: Map<String, Value>,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserInfo {
    username: String,
    groups: Vec<String>,
}

impl Scene {
    /// Adds the suite's Namespaces and params to `context`.
    pub fn read(suite: &Suite, files: &mut Files<'_>, context: &mut FileContext) -> Result<Self, Invalid> {
        let values: Values = match (files.read(suite.variables.as_slice(), "/variables")?.first(), &suite.values) {
            (Some(file), _) => read_typed(file.doc.root(), "/variables")?,
            (None, Some(inline)) => read_typed(Doc::from(inline).root(), "/values")?,
            (None, None) => Values::default(),
        };
        if !values.subresources.is_empty() {
            return Err(Invalid::new("/variables", "subresources in a suite's values are not supported"));
        }
        let user = files.read(suite.userinfo.as_slice(), "/userinfo")?;
        let user = user.first().and_then(|file| file.doc.root().get("userInfo"));
        let UserInfo { username, groups } =
            user.map(|user| read_typed(user, "/userinfo")).transpose()?.unwrap_or_default();
        let objects = files.read(&suite.resources, "/resources")?;
        let params = files.read(&suite.param_resources, "/paramResources")?;

        let namespace =
            |metadata: Value| Doc::from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        let used = objects.iter().map(|object| namespace_of(object.doc.root()));
        let bare = used.filter(|name| context.namespace(name).is_none()).map(|name| json!({"name": name}));
        let labelled = values.namespace_selector.iter().map(|one| json!({"name": one.name, "labels": one.labels}));
        let whole = values.namespaces.iter().map(|one| one["metadata"].clone());
        let namespaces: Vec<Doc> = bare.chain(labelled).chain(whole).map(namespace).collect();
        context.add_existing(namespaces.iter().chain(params.iter().map(|param| &param.doc)).map(Doc::root), "default");
        Ok(Self { objects, values, requester: Requester { username, groups } })
    }

    pub fn objects_of(&self, expected: &Expected) -> Result<Vec<Node<'_>>, String> {
        let all = self.objects.iter().map(|object| object.doc.root());
        let kind = expected.kind.as_deref().and_then(|kind| kind.rsplit('/').next());
        let is_of_kind = |object: &Node<'_>| kind.is_none() || object.str_at("/kind") == kind;
        let mut found: Vec<Node<'_>> = Vec::new();
        for wanted in &expected.resources {
            let (namespace, name) = wanted.split_once('/').map_or((None, &**wanted), |(one, name)| (Some(one), name));
            let named = all.clone().filter(|object| {
                object.str_at("/metadata/name") == Some(name)
                    && namespace.is_none_or(|one| one == namespace_of(*object))
            });
            // Kyverno goes by the name alone, so a kind only chooses among objects of one name.
            let has_kind = named.clone().any(|object| is_of_kind(&object));
            let before = found.len();
            found.extend(named.filter(|object| !has_kind || is_of_kind(object)));
            if found.len() == before {
                return Err(format!("the suite has no object {wanted}"));
            }
        }
        Ok(if expected.resources.is_empty() { all.collect() } else { found })
    }

    pub fn request(&self, object: Node<'_>, expected: &Expected, context: &FileContext) -> Result<Request, String> {
        let namespace = context.namespace_of(object, "default");
        let mut placed: Value = read_typed(object, "").map_err(|invalid| invalid.to_string())?;
        fill_null_maps(&mut placed);
        if let Some((metadata, name)) = placed.get_mut("metadata").and_then(Value::as_object_mut).zip(namespace) {
            metadata.insert("namespace".into(), name.into());
        }
        let placed = Doc::from(placed);
        let object = placed.root();
        let operation = self.operation(object, expected)?;
        let old_object = (operation == Operation::Update).then_some(object);
        let submission = Submission { object, old_object, namespace, requester: &self.requester };
        let request = Request::submit(&submission).map_err(|error| error.to_string())?;
        let mut fields: Value = read_typed(request.to_doc().root(), "").map_err(|invalid| invalid.to_string())?;
        fields["operation"] = json!(operation);
        if operation == Operation::Delete {
            fields["oldObject"] = fields["object"].take();
        }
        Request::read(Doc::from(fields).root()).map_err(|error| error.to_string())
    }

    fn operation(&self, object: Node<'_>, expected: &Expected) -> Result<Operation, String> {
        let policies = self.values.policies.iter().filter(|policy| policy.name == expected.policy);
        let own = policies
            .flat_map(|policy| &policy.resources)
            .filter(|one| object.str_at("/metadata/name") == Some(&one.name));
        let given =
            own.map(|one| &one.values).chain([&self.values.global_values]).find_map(|values| values.get(OPERATION));
        match (expected.operation, given.filter(|given| *given != "")) {
            (Some(operation), _) => Ok(operation),
            (None, Some(given)) => Operation::deserialize(given).map_err(|error| format!("{OPERATION}: {error}")),
            (None, None) => Ok(Operation::Create),
        }
    }
}

fn namespace_of(object: Node<'_>) -> &str {
    object.str_at("/metadata/namespace").filter(|name| !name.is_empty()).unwrap_or("default")
}

/// As `kyverno test` does, for charts that leave these keys without a value.
fn fill_null_maps(value: &mut Value) {
    const MAPS: [&str; 6] = ["annotations", "labels", "matchLabels", "nodeSelector", "data", "stringData"];
    value.as_array_mut().into_iter().flatten().for_each(fill_null_maps);
    for (key, part) in value.as_object_mut().into_iter().flatten() {
        if part.is_null() && MAPS.contains(&key.as_str()) {
            *part = json!({});
        }
        fill_null_maps(part);
    }
}
