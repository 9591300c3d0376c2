//! What is to be written to the cluster for a stored object.

mod targets;

use std::rc::Rc;

use stile_cel::Trace;
use stile_policy::prelude::{Deserialize, JsonSchema};
use stile_policy::{Error, Review, Target, Writes};
use stile_values::{Node, diff};

pub use self::targets::Targets;
use crate::Settings;
use crate::generator::Generate;
use crate::inputs::ReviewInputs;
use crate::rules::{Rules, all_hold};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Delete {
    /// `Background`, `Foreground` or `Orphan`.
    propagation_policy: Option<String>,
}

pub fn reconcile(settings: &Settings, review: &Review) -> Result<Writes, Error> {
    let (rules, mut writes) = (Rules::of(settings)?, Writes::default());
    if settings.ignore_status_changes && changes_only_status(review.old_object().raw()?, review.object().raw()?) {
        writes.keep_others();
        return Ok(writes);
    }
    for params in rules.params(settings, review)? {
        let inputs = ReviewInputs::new(review, params, settings.kyverno.as_ref());
        match (&settings.generate, &settings.delete, &settings.targets) {
            (Some(how), ..) => generate(settings, rules, how, inputs, &mut writes)?,
            (_, Some(how), _) => delete(settings, rules, how, inputs, &mut writes)?,
            (.., Some(targets)) => targets.edit(settings, rules, &inputs, &mut writes)?,
            _ => {}
        }
    }
    Ok(writes)
}

fn generate<'a>(
    settings: &Settings,
    rules: &'a Rules,
    how: &Generate,
    mut inputs: ReviewInputs<'a>,
    writes: &mut Writes,
) -> Result<(), Error> {
    let generator = Rc::clone(inputs.generator.insert(Rc::default()));
    let mut evaluator = rules.evaluator(&inputs, Trace::default());
    if rules.is_excepted(settings, &mut inputs, &mut evaluator).map_err(Error::new)? {
        writes.keep_others();
        return Ok(());
    }
    if !all_hold(settings, &rules.conditions, &mut evaluator).map_err(Error::new)? {
        // A condition that reads the cluster may be false because of what was generated.
        if generator.has_read_cluster.get() {
            writes.keep_others();
        }
        return Ok(());
    }
    for expression in &rules.generate {
        expression.run(&mut evaluator).map_err(Error::new)?;
    }
    generator.finish(how, inputs.trigger()?, writes);
    Ok(())
}

fn delete<'a>(
    settings: &Settings,
    rules: &'a Rules,
    how: &Delete,
    mut inputs: ReviewInputs<'a>,
    writes: &mut Writes,
) -> Result<(), Error> {
    let object = inputs.review.object().raw()?;
    if is_namespace(object) {
        inputs.namespace = Some(object);
    }
    let applies = rules.start(settings, &mut inputs).map_err(Error::new)?.is_some();
    if applies && inputs.exceptions.is_empty() && inputs.may_write(object) {
        writes.delete(Target::of(object), how.propagation_policy.as_deref());
    }
    Ok(())
}

fn changes_only_status(old: Node<'_>, new: Node<'_>) -> bool {
    let is_within = |path: &str| {
        let mut parts = ["/status", "/metadata/resourceVersion", "/metadata/managedFields"].into_iter();
        parts.any(|part| path.strip_prefix(part).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
    };
    !old.is_null()
        && !new.is_null()
        && old.get("status") != new.get("status")
        && diff(old, new).iter().all(|change| is_within(change.path()))
}

fn is_namespace(object: Node<'_>) -> bool {
    object.str_at("/apiVersion") == Some("v1") && object.str_at("/kind") == Some("Namespace")
}
