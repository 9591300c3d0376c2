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

struct Finding {
    /// The message of a validation that is false, or the error of an expression that has no answer.
    message: Result<String, String>,
    /// What it rests on, if the host has a use for that.
    basis: Option<Basis>,
}

#[derive(Default)]
struct Found<'a> {
    findings: Vec<Finding>,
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
    for Finding { message: Ok(message) | Err(message), basis } in found.findings {
        basis.map_or(Ok(()), |basis| review.rests_on(&basis))?;
        review.violation("validation", &review.object(), message);
    }
    Ok(())
}

/// Adds a finding for each validation that is not true.
fn judge<'a>(settings: &'a Settings, rules: &'a Rules, mut inputs: ReviewInputs<'a>, found: &mut Found<'a>) {
    let started = rules.start(settings, &mut inputs);
    let mut tracer = None;
    let mut add = |message, test: Option<&'a Compiled>| {
        let basis = is_compared(inputs.review).then(|| {
            let tracer = tracer.get_or_insert_with(|| rules.evaluator(&inputs, Trace::on()));
            rules.all_conditions().chain(test).for_each(|compiled| _ = tracer.eval(&compiled.expr));
            let stile_cel::Basis { values, presence } = tracer.trace.basis();
            Basis { values, presence }
        });
        found.findings.push(Finding { message, basis });
    };
    let mut evaluator = match started {
        Ok(None) => return,
        Ok(Some(_)) if settings.conditions_only => return add(Ok("the match conditions hold".into()), None),
        Ok(Some(evaluator)) => evaluator,
        Err(error) => return add(Err(error), None),
    };
    let mut has_failed = false;
    for validation in &rules.validations {
        let message = match validation.test.run(&mut evaluator) {
            Ok(Value::Bool(true)) => continue,
            Ok(_) => Ok(message(validation, &mut evaluator)),
            Err(error) if settings.errors_are_violations => Ok(error),
            Err(error) => Err(error),
        };
        has_failed = true;
        add(message, Some(&validation.test));
    }
    if let Some((images, lists)) = settings.images().zip(rules.images.as_ref()).filter(|_| !has_failed) {
        match lists.run(&mut evaluator) {
            Ok(found) => {
                let complaints = images.complaints(inputs.review, &found, &inputs.registry.verified.borrow());
                complaints.into_iter().for_each(|message| add(Ok(message), Some(lists)));
            }
            Err(error) => add(if settings.errors_are_violations { Ok(error) } else { Err(error) }, Some(lists)),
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
                );
            }
            Err(error) => add(Err(error), Some(compiled)),
        }
    }
}

/// Whether the object is one of the two of an UPDATE. Tracing evaluates a second time, which the others are spared.
fn is_compared(review: &Review<'_>) -> bool {
    matches!(review.operation(), Ok(Operation::Update)) || review.request().get("replaced").is_set().unwrap_or_default()
}

fn message<'a>(validation: &'a Validation, evaluator: &mut Evaluator<'a>) -> String {
    let Some(Ok(Value::String(text))) = validation.message_expr.as_ref().map(|expr| evaluator.eval(expr)) else {
        return validation.message.clone();
    };
    let is_usable = |text: &&str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
    Some(text.trim()).filter(is_usable).unwrap_or(&validation.message).to_owned()
}
