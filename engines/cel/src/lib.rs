//! Validates and mutates with CEL expressions, as Kubernetes' admission policies do.

mod inputs;
mod kyverno;
mod mutate;
mod params;
mod rules;
mod settings;
mod validate;

use stile_policy::prelude::*;

use self::kyverno::Kyverno;
use self::rules::Rules;
use self::settings::Settings;

fn check_settings(settings: &Settings) -> Result {
    if settings.params.is_some() && settings.param_ref.is_some() {
        return Err(Error::new("give params or paramRef, not both"));
    }
    if settings.validations.is_none() && settings.mutations.is_empty() && settings.audit_annotations.is_empty() {
        return Err(Error::new("give validations, mutations or auditAnnotations"));
    }
    if settings.conditions_only && (validates(settings) || !settings.mutations.is_empty()) {
        return Err(Error::new(
            "with conditionsOnly, validations must be empty, as must mutations and auditAnnotations",
        ));
    }
    settings.kyverno.iter().try_for_each(Kyverno::check).map_err(Error::new)?;
    _ = settings.rules.set(Rules::compile(settings).map_err(Error::new)?);
    Ok(())
}

fn validates(settings: &Settings) -> bool {
    settings.validations.as_ref().is_some_and(|list| !list.is_empty()) || !settings.audit_annotations.is_empty()
}

fn hooks_in_use(settings: &Settings) -> Vec<&'static str> {
    match (settings.mutations.is_empty(), validates(settings)) {
        (true, _) => vec!["validate"],
        (false, false) => vec!["mutate"],
        (false, true) => vec!["mutate", "validate"],
    }
}

policy! {
    settings: Settings,
    capabilities: ["lookup:*", "authorizer"],
    rules: [("validation", "Each of the `validations` is true")],
    check_settings: check_settings,
    hooks_in_use: hooks_in_use,
    mutate: mutate::mutate,
    validate: validate::validate,
}
