//! Mutations of stored objects.

use std::collections::BTreeSet;

use stile_cel::{Trace, Value};
use stile_policy::prelude::{Deserialize, JsonSchema, Value as Json};
use stile_policy::{Error, Query, Review, Writes};
use stile_values::Node;

use crate::host::keep;
use crate::inputs::ReviewInputs;
use crate::rules::{Rules, all_hold};
use crate::settings::Named;
use crate::{Settings, mutate};

/// With neither `resources` nor `expression`, the trigger is the target.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Targets {
    /// Gives an object, or a list as `resource.List` does. With `resources`, only those count that are among them.
    pub expression: Option<String>,
    /// Their kinds must be in `capabilities.lookup`.
    #[serde(default)]
    resources: Vec<Resource>,
    /// A label selector for the objects of `resources`.
    object_selector: Option<Json>,
    /// A label selector for their Namespaces, which must be in `capabilities.lookup`.
    namespace_selector: Option<Json>,
    /// A target is changed only if all are true, with it as `object`.
    #[serde(default)]
    pub match_conditions: Vec<Named>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Resource {
    /// `group/plural`, or `core/plural`.
    resource: String,
    /// All by default.
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    except_names: Vec<String>,
}

impl Targets {
    pub fn edit<'a>(
        &self,
        settings: &Settings,
        rules: &'a Rules,
        inputs: &ReviewInputs<'a>,
        writes: &mut Writes,
    ) -> Result<(), Error> {
        let trigger = inputs.trigger()?;
        if self.resources.is_empty() && self.expression.is_none() {
            let mutate = |object| mutated(settings, rules, inputs, object, true).map_err(Error::new);
            let after = mutate(trigger)?;
            // The edit would make the object a trigger again, without end.
            if after != trigger && mutate(after)? != after {
                return Err(Error::new(
                    "the mutations change their own result, so they cannot apply to a stored object",
                ));
            }
            return if inputs.may_write(trigger) { writes.edit(trigger, after) } else { Ok(()) };
        }
        let mut seen = BTreeSet::new();
        for target in self.find(settings, rules, inputs, trigger)? {
            let [_, kind, namespace, name] = identity(target);
            if inputs.may_write(target) && seen.insert(identity(target)) {
                let after = mutated(settings, rules, inputs, target, false)
                    .map_err(|error| Error::new(format!("{kind} {namespace}/{name}: {error}")))?;
                writes.edit(target, after)?;
            }
        }
        Ok(())
    }

    fn find<'a>(
        &self,
        settings: &Settings,
        rules: &'a Rules,
        inputs: &ReviewInputs<'a>,
        trigger: Node<'a>,
    ) -> Result<Vec<Node<'a>>, Error> {
        let mut inputs = inputs.clone();
        inputs.mutated = Some(trigger);
        let mut evaluator = rules.evaluator(&inputs, Trace::default());
        if !all_hold(settings, &rules.conditions, &mut evaluator).map_err(Error::new)? {
            return Ok(Vec::new());
        }
        let Some(expression) = &rules.target_expression else {
            return self.look_up(inputs.review, inputs.home(), None);
        };
        let given = objects(&expression.run(&mut evaluator).map_err(Error::new)?)?;
        if self.resources.is_empty() {
            return Ok(given);
        }
        let mut found = Vec::new();
        for object in given {
            let [_, kind, namespace, name] = identity(object);
            let named = self.look_up(inputs.review, Some(namespace), Some(name))?;
            found.extend(named.into_iter().filter(|one| one.str_at("/kind") == Some(kind)));
        }
        Ok(found)
    }

    fn look_up<'a>(
        &self,
        review: &'a Review<'a>,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Vec<Node<'a>>, Error> {
        let mut found = Vec::new();
        for Resource { resource, names, except_names } in &self.resources {
            let mut wanted: Vec<_> = names.iter().map(|own| Some(own.as_str())).collect();
            wanted.retain(|own| name.is_none() || *own == name);
            wanted.extend(names.is_empty().then_some(name));
            for name in wanted {
                let query = self.object_selector.iter().fold(Query::of_resource(resource), Query::labels);
                let query = namespace.into_iter().fold(query, Query::namespace);
                for object in review.lookup(&name.into_iter().fold(query, Query::name))? {
                    let object = object.raw()?;
                    let is_excluded = except_names.iter().any(|own| own == identity(object)[3]);
                    if !is_excluded && self.selects_namespace(review, object)? {
                        found.push(object);
                    }
                }
            }
        }
        Ok(found)
    }

    /// As in a webhook's rule, a Namespace goes by its own labels, and any other cluster-scoped object is selected.
    fn selects_namespace(&self, review: &Review<'_>, object: Node<'_>) -> Result<bool, Error> {
        let namespace = match identity(object) {
            ["v1", "Namespace", _, name] => name,
            [_, _, namespace, _] => namespace,
        };
        let Some(selector) = self.namespace_selector.as_ref().filter(|_| !namespace.is_empty()) else {
            return Ok(true);
        };
        let query = Query::of("Namespace").name(namespace).labels(selector).fields(&["/metadata/name"]);
        Ok(!review.lookup(&query)?.is_empty())
    }
}

fn identity(object: Node<'_>) -> [&str; 4] {
    ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
        .map(|path| object.str_at(path).unwrap_or_default())
}

fn objects(value: &Value<'_>) -> Result<Vec<Node<'static>>, Error> {
    let given = keep(value.to_doc().map_err(|fault| Error::new(format!("targets.expression: {fault}")))?);
    let objects: Vec<_> = match (value, given.get("items")) {
        (Value::Null, _) => Vec::new(),
        (Value::List(_), _) => given.items().collect(),
        (_, Some(items)) => items.items().collect(),
        _ => vec![given],
    };
    let is_object = |object: &Node<'_>| ["/kind", "/metadata/name"].iter().all(|path| object.str_at(path).is_some());
    if objects.iter().all(is_object) {
        Ok(objects)
    } else {
        Err(Error::new("targets.expression must give an object of the cluster, or a list of them"))
    }
}

/// The target itself if the policy does not apply to it.
fn mutated<'a>(
    settings: &Settings,
    rules: &'a Rules,
    inputs: &ReviewInputs<'a>,
    mut object: Node<'a>,
    is_trigger: bool,
) -> Result<Node<'a>, String> {
    let (mut inputs, [api_version, kind, ..]) = (inputs.clone(), identity(object));
    inputs.mutated = Some(object);
    let mut evaluator = rules.evaluator(&inputs, Trace::default());
    if rules.is_excepted(settings, &mut inputs, &mut evaluator)?
        || (is_trigger && !all_hold(settings, &rules.conditions, &mut evaluator)?)
        || !all_hold(settings, &rules.target_conditions, &mut evaluator)?
    {
        return Ok(object);
    }
    let review = inputs.review;
    let schema = |path: &str| review.schema_of(api_version, kind, path);
    for (at, (patch_type, patch)) in rules.mutations.iter().enumerate() {
        let patched = mutate::apply(&inputs, object, *patch_type, &patch.run(&mut evaluator)?, &schema);
        object = keep(patched.map_err(|problem| format!("mutations[{at}]: {problem}"))?);
        inputs.mutated = Some(object);
        rules.go_on(&inputs, &mut evaluator);
    }
    Ok(object)
}
