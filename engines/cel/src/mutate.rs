//! Mutations.

use stile_cel::{Fault, Value, fault};
use stile_merge::{Dialect, Schema, apply_configuration, json_patch, server_side_apply};
use stile_policy::{Error, Review};
use stile_values::{Doc, Node};

use crate::Settings;
use crate::host::keep;
use crate::inputs::ReviewInputs;
use crate::rules::Rules;
use crate::settings::PatchType;

pub fn mutate(settings: &Settings, review: &Review) -> Result<(), Error> {
    let (rules, mut mutated) = (Rules::of(settings)?, None);
    // The error may quote a Secret, so only its place is logged.
    let fail = |place: &str, error: String| {
        let skip = || review.log(format!("{place} failed, and skipFailedMutations is set"));
        settings.skip_failed_mutations.then(skip).ok_or_else(|| Error::new(error))
    };
    for params in rules.params(settings, review)? {
        let mut inputs = ReviewInputs::new(review, params, settings.kyverno.as_ref());
        inputs.mutated = mutated;
        let started = rules.start(settings, &mut inputs);
        let Some(mut evaluator) = started.or_else(|error| fail("a condition", error).map(|()| None))? else { continue };
        settings.images().filter(|images| images.mutate_digest).map_or(Ok(()), |images| images.pin(review))?;
        for (at, (patch_type, patch)) in rules.mutations.iter().enumerate() {
            let object = mutated.map_or_else(|| review.object().raw(), Ok)?;
            let patched = patch.run(&mut evaluator).and_then(|patch| {
                apply(&inputs, object, *patch_type, &patch, &|path: &str| review.schema(path))
                    .map_err(|problem| format!("mutations[{at}]: {problem}"))
            });
            match patched {
                Ok(patched) => mutated = Some(keep(patched)),
                Err(error) => fail(&format!("mutations[{at}]"), error)?,
            }
            inputs.mutated = mutated;
            rules.go_on(&inputs, &mut evaluator);
        }
    }
    mutated.map_or(Ok(()), |object| review.set_object(object))
}

pub fn apply(
    inputs: &ReviewInputs<'_>,
    object: Node<'_>,
    patch_type: PatchType,
    patch: &Value<'_>,
    schema: &dyn Schema,
) -> Result<Doc, Fault> {
    // What is made of a Kyverno policy for workloads has the Pod's initialisers inside a template.
    let check_names = |value: &Value<'_>| if inputs.kyverno.is_some() { Ok(()) } else { value.check_type_names() };
    let expected = |wanted: &str, found: &Value<'_>| fault(format!("expected {wanted}, not {}", found.type_name()));
    let patched = match (patch_type, patch) {
        (PatchType::ApplyConfiguration, _) if patch.type_name() == "Object" => {
            check_names(patch)?;
            let takes_atomic = inputs.kyverno.is_some_and(|kyverno| kyverno.use_server_side_apply);
            let merge = if takes_atomic { server_side_apply } else { apply_configuration };
            merge(object, patch.to_doc()?.root(), schema)
        }
        (PatchType::ApplyConfiguration, _) => return Err(expected("an Object{}", patch)),
        (PatchType::JsonPatch, Value::List(operations)) => {
            for operation in operations.items() {
                if operation.type_name() != "JSONPatch" {
                    return Err(expected("each item to be a JSONPatch{}", &operation));
                }
                operation.field("value").iter().try_for_each(check_names)?;
            }
            json_patch(object, patch.to_doc()?.root(), Dialect::Kubernetes)
        }
        (PatchType::JsonPatch, _) => return Err(expected("a list of JSONPatch{}", patch)),
    };
    patched.map_err(fault)
}
