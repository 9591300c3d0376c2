//! Compares objects with a pattern, as Kyverno's `validate.pattern` and `anyPattern` do.

use stile_kyverno::{MAX_MISFITS, Misfit, Outcome, Pattern, compare};
use stile_policy::Basis;
use stile_policy::prelude::*;
use stile_values::pointer;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    /// The shape that an object must have, with anchors, operators and wildcards.
    #[schemars(with = "Option<Value>")]
    pattern: Option<Pattern>,
    /// In place of `pattern`: several, of which one must fit.
    #[schemars(with = "Vec<Value>")]
    any_pattern: Vec<Pattern>,
    /// What to tell someone whose object does not fit.
    message: Option<String>,
}

impl Settings {
    fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.pattern.iter().chain(&self.any_pattern)
    }
}

fn check_settings(settings: &Settings) -> Result {
    if settings.pattern.is_some() != settings.any_pattern.is_empty() {
        return Err(Error::new("give one of pattern and anyPattern"));
    }
    if !settings.patterns().all(|pattern| matches!(pattern, Pattern::Map(_))) {
        return Err(Error::new("a pattern is a map, as an object is"));
    }
    Ok(())
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let object = review.object().raw()?;
    if object.is_null() {
        return Ok(());
    }
    let mut alternatives = Vec::new();
    for pattern in settings.patterns() {
        match compare(pattern, object) {
            Outcome::Fits => return Ok(()),
            Outcome::Misfits(misfits) => alternatives.push(misfits),
            Outcome::Unmet | Outcome::Skipped => {}
        }
    }
    // What was not looked at may hide a new misfit, so that nothing can be called old.
    let is_complete = alternatives.iter().all(|misfits| misfits.len() < MAX_MISFITS);
    let report = |first: &Misfit, reasons: &str, all: &mut dyn Iterator<Item = &Misfit>| -> Result {
        let places = all.flat_map(|misfit| misfit.conditions.iter().chain([&misfit.path]));
        let values =
            if is_complete { places.map(|path| format!("/object{path}")).collect() } else { vec![String::new()] };
        review.rests_on(&Basis { values, presence: Vec::new() })?;
        let steps = pointer::segments(&first.path).into_iter().flatten();
        let field = steps.fold(review.object(), |field, step| field.get(step.into_owned()));
        match settings.message.as_deref().map(str::trim).filter(|message| !message.is_empty()) {
            Some(message) => review.violation("pattern", &field, format!("{message} ({reasons})")),
            None => review.violation("pattern", &field, reasons),
        }
        Ok(())
    };
    match &alternatives[..] {
        [] => Ok(()),
        // The host names the path itself.
        [misfits] => misfits.iter().try_for_each(|misfit| report(misfit, &misfit.demand, &mut [misfit].into_iter())),
        [first, ..] => {
            let reason =
                |misfits: &Vec<Misfit>| format!("{} {}", pointer::field_path(&misfits[0].path), misfits[0].demand);
            let reasons: Vec<_> = alternatives.iter().map(reason).collect();
            report(&first[0], &reasons.join(", or "), &mut alternatives.iter().flatten())
        }
    }
}

policy! {
    settings: Settings,
    rules: [("pattern", "The object fits `pattern`, or one of `anyPattern`")],
    check_settings: check_settings,
    validate: validate,
}
