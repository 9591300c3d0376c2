//! Validates with CEL expressions, as a ValidatingAdmissionPolicy does.

mod inputs;
mod params;
mod rules;

use std::cell::OnceCell;

use stile_policy::prelude::*;

use self::params::ParamRef;
use self::rules::{Finding, Rules};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// Each must be true.
    validations: Vec<Validation>,
    /// Each is `variables.NAME` in those after it and in all other expressions, and is worked out on first use.
    #[serde(default)]
    variables: Vec<Named>,
    /// The validations apply only if none of these is false.
    #[serde(default)]
    match_conditions: Vec<Named>,
    /// Whether to report one violation when the `matchConditions` hold. `validations` must then be empty.
    #[serde(default)]
    conditions_only: bool,
    /// The value of `params`.
    params: Option<Value>,
    /// The objects of the cluster that are `params`, one after the other. Their kind must be in `capabilities.lookup`.
    param_ref: Option<ParamRef>,
    /// Whether a validation that cannot be evaluated is a violation, which `onError: allow` does not let through.
    #[serde(default)]
    errors_are_violations: bool,
    #[serde(skip)]
    rules: OnceCell<Rules>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Validation {
    expression: String,
    /// What to say when it is false.
    message: Option<String>,
    /// An expression for that. If it fails, `message` stands in.
    message_expression: Option<String>,
    /// Has no effect: every denial is Forbidden.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
    expression: String,
}

fn check_settings(settings: &Settings) -> Result {
    if settings.params.is_some() && settings.param_ref.is_some() {
        return Err(Error::new("give params or paramRef, not both"));
    }
    if settings.conditions_only && !settings.validations.is_empty() {
        return Err(Error::new("with conditionsOnly, validations must be empty"));
    }
    _ = settings.rules.set(Rules::compile(settings).map_err(Error::new)?);
    Ok(())
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let rules = settings.rules.get().ok_or_else(|| Error::new("the policy is not configured"))?;
    let mut findings = Vec::new();
    match &settings.param_ref {
        Some(reference) => {
            reference.find(review)?.into_iter().for_each(|params| rules.judge(review, params, &mut findings))
        }
        None => rules.judge(review, rules.params.root(), &mut findings),
    }
    // An error alone is left to onError. Beside a violation, it must not take that with it.
    let all_are_errors = findings.iter().all(|finding| finding.message.is_err());
    if let Some(Finding { message: Err(error), .. }) = findings.first().filter(|_| all_are_errors) {
        return Err(Error::new(error));
    }
    for Finding { message: Ok(message) | Err(message), basis } in findings {
        basis.map_or(Ok(()), |basis| review.rests_on(&basis))?;
        review.violation("validation", &review.object(), message);
    }
    Ok(())
}

policy! {
    settings: Settings,
    capabilities: ["lookup:*"],
    rules: [("validation", "Each of the `validations` is true")],
    check_settings: check_settings,
    validate: validate,
}
