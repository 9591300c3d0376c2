//! A suite's objects, who sends them, and what is in the cluster.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stile_api::{Invalid, read_typed};
use stile_manifest::Manifest;
use stile_object::kinds;
use stile_object::text::printable;
use stile_pipeline::{Context, FileContext};
use stile_values::Doc;

use super::mocks;
use super::suite::{Expected, Files, ResourceSpec, Suite};
use super::values::Values;

pub struct Scene {
    pub objects: Vec<Value>,
    /// Those of `targetResources`.
    pub targets: Vec<Value>,
    pub values: Values,
    /// By `urlPath`.
    pub responses: Map<String, Value>,
    /// By reference, the metadata of each image in `context`.
    pub images: Map<String, Value>,
    /// As in a request.
    pub user_info: Value,
    pub context: Arc<FileContext>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct User {
    user_info: Map<String, Value>,
    /// Each is `namespace:name`.
    roles: Vec<String>,
    cluster_roles: Vec<String>,
}

impl Scene {
    pub fn read(suite: &Suite, files: &mut Files<'_>, mut context: FileContext) -> Result<Self, Invalid> {
        let values: Values = match &suite.values {
            Some(inline) => read_typed(Doc::from(inline).root(), "/values")?,
            None => files.read_as(suite.variables.as_ref(), "/variables")?,
        };
        let mut user: User = files.read_as(suite.userinfo.as_ref(), "/userinfo")?;
        // Only someone with a name can be bound to a role.
        if !(user.roles.is_empty() && user.cluster_roles.is_empty()) {
            user.user_info.entry("username").or_insert("stile-test".into());
        }
        let objects = without_repeats(files.read(&suite.resources, "/resources")?);
        let targets = files.read(&suite.target_resources, "/targetResources")?;

        let used = objects.iter().chain(&targets).filter_map(|object| object.doc.root().str_at("/metadata/namespace"));
        let unknown = used.chain(["default"]).filter(|name| !name.is_empty() && context.namespace(name).is_none());
        let namespaces = unknown.map(|name| json!({"name": name})).collect::<Vec<_>>();
        let namespace = |metadata| Doc::from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        let mut existing: Vec<Doc> = namespaces.into_iter().map(namespace).collect();
        // With a cluster, `kyverno test` has the suite's own objects in it too.
        existing.extend(objects.iter().filter(|_| !suite.cluster_resources.is_empty()).map(|one| one.doc.clone()));
        let mut images = Map::new();
        existing.extend(in_cluster(suite, files, &mut images)?);
        existing.extend(targets.iter().map(|one| one.doc.clone()));
        existing.extend(values.namespaces().map(namespace));
        existing.extend(user.bindings().map(Doc::from));
        context.add_existing(existing.iter().map(Doc::root), "default");

        let responses = mocks::responses(&suite.api_call_responses)?;
        let user_info = user.user_info.into();
        let scene = Self {
            objects: Vec::new(),
            targets: Vec::new(),
            values,
            responses,
            images,
            user_info,
            context: Arc::new(context),
        };
        Ok(Self { objects: scene.placed(&objects)?, targets: scene.placed(&targets)?, ..scene })
    }

    /// The documents as `kyverno test` reads them.
    pub fn placed(&self, documents: &[Manifest]) -> Result<Vec<Value>, Invalid> {
        let place = |document: &Manifest| {
            let mut placed: Value = read_typed(document.doc.root(), "")?;
            fill_null_maps(&mut placed);
            let namespace = self.context.namespace_of(document.doc.root(), "default");
            if let Some((metadata, name)) = placed.get_mut("metadata").and_then(Value::as_object_mut).zip(namespace) {
                metadata.insert("namespace".into(), name.into());
            }
            Ok(placed)
        };
        documents.iter().map(place).collect()
    }

    /// Places among the objects.
    pub fn objects_of(&self, expected: &Expected) -> Result<Vec<usize>, String> {
        named_among(&self.objects, expected)
    }
}

/// The places of those that a result names, or of all if it names none.
pub fn named_among(objects: &[Value], expected: &Expected) -> Result<Vec<usize>, String> {
    let all = || objects.iter().map(identity).enumerate();
    let kind = expected.kind.as_deref().and_then(|kind| kind.rsplit('/').next());
    let mut found = Vec::new();
    for wanted in &expected.resources {
        let (namespace, name) = wanted.split_once('/').map_or((None, &**wanted), |(one, name)| (Some(one), name));
        let is_in = |own: &str| namespace.is_none_or(|one| one == own || (one == "default" && own.is_empty()));
        let named: Vec<_> = all().filter(|(_, [.., own, own_name])| *own_name == name && is_in(own)).collect();
        if named.is_empty() {
            return Err(format!("the suite has no object {wanted}"));
        }
        // Kyverno goes by the name alone, so a kind only chooses among objects of one name.
        let has_kind = named.iter().any(|(_, [_, own, ..])| kind == Some(own));
        found.extend(named.iter().filter(|(_, [_, own, ..])| !has_kind || kind == Some(own)).map(|(at, _)| *at));
    }
    for ResourceSpec { group, version, kind, namespace, name, .. } in &expected.resource_specs {
        let is_it = |[own_version, own_kind, own_namespace, own_name]: [&str; 4]| {
            kinds::split_api_version(own_version) == (group, version)
                && (kind.is_empty() || own_kind == kind)
                && (namespace.is_empty() || own_namespace == namespace)
                && own_name == name
        };
        let (at, _) = all().find(|(_, one)| is_it(*one)).ok_or(format!("the suite has no {kind} {name}"))?;
        found.push(at);
    }
    match found[..] {
        [] if objects.is_empty() => Err("the suite has no object".into()),
        [] => Ok((0..objects.len()).collect()),
        _ => Ok(found),
    }
}

impl User {
    /// What gives the user its roles in a cluster.
    fn bindings(&self) -> impl Iterator<Item = Value> {
        let name = self.user_info.get("username").and_then(Value::as_str).unwrap_or_default();
        let subject = match name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
            Some((namespace, name)) => json!({"kind": "ServiceAccount", "namespace": namespace, "name": name}),
            None => json!({"kind": "User", "name": name}),
        };
        let roles = self.roles.iter().map(|role| ("Role", role.split_once(':').unwrap_or(("", role))));
        let all = roles.chain(self.cluster_roles.iter().map(|role| ("ClusterRole", ("", role.as_str()))));
        all.map(move |(kind, (namespace, role))| {
            json!({
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": format!("{kind}Binding"),
                "metadata": {"name": format!("userinfo:{role}"), "namespace": namespace},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
                "subjects": [subject],
            })
        })
    }
}

/// The objects of `paramResources`, `context` and `clusterResources`. Their images go into `images`.
fn in_cluster(suite: &Suite, files: &mut Files<'_>, images: &mut Map<String, Value>) -> Result<Vec<Doc>, Invalid> {
    let mut whole = files.read(&suite.param_resources, "/paramResources")?;
    let mut listed = Vec::new();
    for (names, at) in [(suite.context.as_slice(), "/context"), (&suite.cluster_resources[..], "/clusterResources")] {
        for file in files.read(names, at)? {
            let root = file.doc.root();
            for image in root.all_at("/spec/images/*") {
                images.insert(image.str_at("/image").unwrap_or_default().into(), read_typed(image, at)?);
            }
            let crds: Vec<String> =
                root.all_at("/spec/crds/*").iter().filter_map(|one| one.as_str()).map(Into::into).collect();
            whole.extend(files.read(&crds, at)?);
            listed.extend(root.all_at("/spec/resources/*").into_iter().map(|one| one.to_doc()));
        }
    }
    Ok(whole.into_iter().map(|one| one.doc).chain(listed).collect())
}

/// `kyverno test` keeps the first of two objects with one name.
fn without_repeats(mut objects: Vec<Manifest>) -> Vec<Manifest> {
    let mut seen = HashSet::new();
    objects.retain(|object| {
        let text = |path| object.doc.root().str_at(path).unwrap_or_default();
        let namespace = Some(text("/metadata/namespace")).filter(|name| !name.is_empty()).unwrap_or("default");
        let (group, kind, name) =
            (kinds::split_api_version(text("/apiVersion")).0, text("/kind"), text("/metadata/name"));
        let is_first = seen.insert([group, kind, namespace, name].map(str::to_owned));
        if !is_first {
            let warning =
                format!("{}:{}: there is already a {kind} {name}, so this one is left out", object.source, object.line);
            tracing::warn!("{}", printable(&warning));
        }
        is_first
    });
    objects
}

/// API version, kind, namespace and name.
pub fn identity(object: &Value) -> [&str; 4] {
    ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
        .map(|path| object.pointer(path).and_then(Value::as_str).unwrap_or_default())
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
