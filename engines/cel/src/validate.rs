//! Validations and audit annotations.

use std::collections::BTreeSet;

use stile_cel::{Evaluator, Trace, Value};
use stile_policy::{Basis, Error, Operation, Review};

use crate::Settings;
use crate::inputs::ReviewInputs;
use crate::rules::{Compiled, Rules, Validation};

/// The API server's limits for the results of a `messageExpression` and a `valueExpression`.
const MAX_MESSAGE_BYTES: usize = 5 << 10;
const MAX_ANNOTATION_BYTES: usize = 10 << 10;

struct Finding<'a> {
    /// None if it comes of a condition, an image or an annotation.
    validation: Option<&'a Validation>,
    /// The message of a validation that is false, or the error of an expression that has no answer.
    message: Result<String, String>,
    /// What it rests on, if the host has a use for that.
    basis: Option<Basis>,
}

#[derive(Default)]
struct Found<'a> {
    findings: Vec<Finding<'a>>,
    annotations: BTreeSet<(&'a str, String)>,
}

pub fn validate(settings: &Settings, review: &Review) -> Result<(), Error> {
    let (rules, mut found) = (Rules::of(settings)?, Found::default());
    for params in rules.params(settings, review)? {
        judge(settings, rules, ReviewInputs::new(review, params, settings.kyverno.as_ref()), &mut found);
    }
    found.annotations.iter().for_each(|(key, value)| review.audit_annotation(key, value));
    // An error alone is left to onError. Beside a violation, it must not take that with it.
    let all_are_errors = found.findings.iter().all(|finding| finding.message.is_err());
    if let Some(Finding { message: Err(error), .. }) = found.findings.first().filter(|_| all_are_errors) {
        return Err(Error::new(error));
    }
    for Finding { validation, message: Ok(message) | Err(message), basis } in found.findings {
        basis.map_or(Ok(()), |basis| review.rests_on(&basis))?;
        let rule = validation.and_then(|validation| validation.name.as_deref()).unwrap_or("validation");
        let keys = validation.iter().flat_map(|validation| &validation.field);
        review.violation(rule, &keys.fold(review.object(), |field, key| field.get(key.clone())), message);
    }
    Ok(())
}

/// Adds a finding for each validation that is not true.
fn judge<'a>(settings: &'a Settings, rules: &'a Rules, mut inputs: ReviewInputs<'a>, found: &mut Found<'a>) {
    let started = rules.start(settings, &mut inputs);
    let mut tracer = None;
    let mut add = |message, test: Option<&'a Compiled>, validation: Option<&'a Validation>| {
        let basis = is_compared(inputs.review).then(|| {
            let tracer = tracer.get_or_insert_with(|| rules.evaluator(&inputs, Trace::on()));
            rules.all_conditions().chain(test).for_each(|compiled| _ = tracer.eval(&compiled.expr));
            let stile_cel::Basis { values, presence } = tracer.trace.basis();
            Basis { values, presence }
        });
        found.findings.push(Finding { validation, message, basis });
    };
    let mut evaluator = match started {
        Ok(None) => return,
        Ok(Some(_)) if settings.conditions_only => return add(Ok("the match conditions hold".into()), None, None),
        Ok(Some(evaluator)) => evaluator,
        Err(error) => return add(Err(error), None, None),
    };
    let mut has_failed = false;
    for (at, validation) in rules.validations.iter().enumerate() {
        let message = match validation.test.run(&mut evaluator) {
            Ok(Value::Bool(true)) => continue,
            Ok(_) => Ok(message(validation, &mut evaluator).unwrap_or_else(|problem| {
                inputs.review.log(format!("validations[{at}].messageExpression {problem}, so it is not used"));
                validation.message.clone()
            })),
            Err(error) if settings.errors_are_violations => Ok(error),
            Err(error) => Err(error),
        };
        has_failed = true;
        add(message, Some(&validation.test), Some(validation));
    }
    if let Some((images, lists)) = settings.images().zip(rules.images.as_ref()).filter(|_| !has_failed) {
        match lists.run(&mut evaluator) {
            Ok(found) => {
                let complaints = images.complaints(inputs.review, &found, &inputs.registry.verified.borrow());
                complaints.into_iter().for_each(|message| add(Ok(message), Some(lists), None));
            }
            Err(error) => add(if settings.errors_are_violations { Ok(error) } else { Err(error) }, Some(lists), None),
        }
    }
    for (annotation, compiled) in settings.audit_annotations.iter().zip(&rules.annotations) {
        match compiled.run(&mut evaluator) {
            Ok(Value::String(text)) => {
                let text = text.trim();
                let text = &text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)];
                found.annotations.extend((!text.is_empty()).then(|| (&*annotation.key, text.to_owned())));
            }
            Ok(Value::Null) => {}
            Ok(other) => {
                let (key, type_name) = (&annotation.key, other.type_name());
                add(
                    Err(format!("the audit annotation {key} must be a string or null, not {type_name}")),
                    Some(compiled),
                    None,
                );
            }
            Err(error) => add(Err(error), Some(compiled), None),
        }
    }
}

/// Whether the object is one of the two of an UPDATE. Tracing evaluates a second time, which the others are spared.
fn is_compared(review: &Review<'_>) -> bool {
    matches!(review.operation(), Ok(Operation::Update)) || review.request().get("replaced").is_set().unwrap_or_default()
}

/// The error says what is wrong with the `messageExpression`. It leaves out the fault, which may quote a Secret.
fn message<'a>(validation: &'a Validation, evaluator: &mut Evaluator<'a>) -> Result<String, &'static str> {
    let Some(expr) = &validation.message_expr else { return Ok(validation.message.clone()) };
    let Value::String(text) = evaluator.eval(expr).map_err(|_| "failed")? else { return Err("gave no string") };
    match text.trim() {
        "" => Err("gave an empty string"),
        text if text.len() > MAX_MESSAGE_BYTES => Err("gave more than 5 KiB"),
        text if text.contains('\n') => Err("gave several lines"),
        text => Ok(text.to_owned()),
    }
}
