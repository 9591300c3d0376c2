//! Kyverno's library `generator`. A call only notes the objects, which become the answer of `reconcile`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use stile_cel::{Fault, Outcome, Value, fault};
use stile_policy::prelude::{Deserialize, JsonSchema, Value as Json};
use stile_policy::{Generated, Writes};
use stile_values::Node;

use crate::settings::Patch;

const SET_BY_SERVER: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Generate {
    /// Each calls `generator.Apply(NAMESPACE, OBJECTS)`.
    pub expressions: Vec<Patch>,
    /// If false, an object is made if it is missing, and never changed or deleted. True by default.
    sync: Option<bool>,
    /// The name of a GeneratingPolicy. What Kyverno generated for it and the same trigger is taken over.
    adopt_from: Option<String>,
    /// Kinds, as `group/Kind`, that are made without the namespace that `generator.Apply` is given.
    #[serde(default)]
    cluster_scoped_kinds: Vec<String>,
}

#[derive(Default)]
pub struct Generator {
    /// By `group/Kind`, namespace and name. The last call for an object counts.
    objects: RefCell<BTreeMap<[String; 3], Json>>,
    pub has_read_cluster: Cell<bool>,
    /// Whether it was given a list of the cluster's objects that is empty.
    lacks_source: Cell<bool>,
    /// Whether a call had no objects at all.
    was_given_nothing: Cell<bool>,
}

impl Generator {
    /// A policy that is confined to `home` need not name a namespace, and cannot name another.
    pub fn apply<'a>(&self, home: Option<&str>, arguments: &[Value<'a>]) -> Outcome<'a> {
        let (namespace, objects) = match (home, arguments) {
            (Some(home), [Value::List(objects)]) => (home, objects),
            (None, [Value::String(namespace), Value::List(objects)]) => (&**namespace, objects),
            (Some(home), [Value::String(namespace), Value::List(objects)]) => {
                if !["", home].contains(&&**namespace) {
                    return Err(fault(format!("a policy of the namespace {home} cannot generate in another")));
                }
                (home, objects)
            }
            _ => return Err(Fault::NoOverload),
        };
        self.was_given_nothing.set(self.was_given_nothing.get() || objects.size() == 0);
        for object in objects.items() {
            match object.field("items") {
                Some(Value::List(items)) if items.size() == 0 => self.lacks_source.set(true),
                Some(Value::List(items)) => items.items().try_for_each(|item| self.note(namespace, &item))?,
                _ => self.note(namespace, &object)?,
            }
        }
        Ok(Value::Bool(true))
    }

    fn note(&self, namespace: &str, object: &Value<'_>) -> Result<(), Fault> {
        let doc = object.to_doc()?;
        let [Some(api_version), Some(kind), Some(name)] =
            ["/apiVersion", "/kind", "/metadata/name"].map(|path| doc.root().str_at(path))
        else {
            return Err(fault("each object of generator.Apply needs an apiVersion, a kind and a metadata.name"));
        };
        let group = api_version.split_once('/').map_or("core", |(group, _)| group);
        let mut object = Json::deserialize(doc.root()).map_err(|error| fault(error.to_string()))?;
        detach(&mut object, namespace);
        self.objects.borrow_mut().insert([format!("{group}/{kind}"), namespace.into(), name.into()], object);
        Ok(())
    }

    pub fn finish(&self, how: &Generate, trigger: Node<'_>, writes: &mut Writes) {
        if self.lacks_source.get() {
            writes.incomplete("a list of objects to copy is empty, so earlier copies are kept");
        }
        // Its sources may be missing, or it may generate only what it does not find.
        if self.has_read_cluster.get() && (self.was_given_nothing.get() || self.objects.borrow().is_empty()) {
            writes.keep_others();
        }
        let mut placed = BTreeMap::new();
        for ([kind, namespace, name], mut object) in self.objects.take() {
            let namespace = Some(namespace).filter(|it| !it.is_empty() && !how.cluster_scoped_kinds.contains(&kind));
            if let Some(namespace) = &namespace {
                object["metadata"]["namespace"] = namespace.as_str().into();
            }
            placed.insert((kind, namespace, name), object);
        }
        for object in placed.into_values() {
            let mut generated = Generated::from(object).sync(how.sync.unwrap_or(true));
            if let Some((policy, uid)) = how.adopt_from.as_ref().zip(trigger.str_at("/metadata/uid")) {
                generated = generated
                    .adopt(MANAGED_BY, "kyverno")
                    .adopt("generate.kyverno.io/policy-name", policy)
                    .adopt("generate.kyverno.io/trigger-uid", uid);
            }
            writes.apply(generated);
        }
    }
}

/// Takes out what ties a copy to its source, and the namespace.
fn detach(object: &mut Json, namespace: &str) {
    let Some(fields) = object.as_object_mut() else { return };
    fields.remove("status");
    let Some(metadata) = fields.get_mut("metadata").and_then(Json::as_object_mut) else { return };
    metadata.retain(|key, _| !SET_BY_SERVER.contains(&key.as_str()));
    // The garbage collector deletes an object whose owner is in another namespace.
    if metadata.remove("namespace").as_ref().and_then(Json::as_str).is_some_and(|own| !["", namespace].contains(&own)) {
        metadata.remove("ownerReferences");
    }
    if let Some(labels) = metadata.get_mut("labels").and_then(Json::as_object_mut) {
        labels.retain(|key, value| {
            !(key.starts_with("generate.kyverno.io/") || key == MANAGED_BY && *value == "kyverno")
        });
    }
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Json::as_object_mut) {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}
