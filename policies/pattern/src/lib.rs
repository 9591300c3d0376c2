//! Compares objects with a pattern, as Kyverno's `validate.pattern` and `anyPattern` do.

mod compare;
mod duration;
mod pattern;
mod scalar;

use stile_policy::prelude::*;
use stile_values::pointer;

use crate::compare::Outcome;
use crate::pattern::Pattern;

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
    let mut misfits = Vec::new();
    for pattern in settings.patterns() {
        match compare::compare(pattern, object) {
            Outcome::Fits => return Ok(()),
            Outcome::Misfit(misfit) => misfits.push(misfit),
            Outcome::Unmet | Outcome::Skipped => {}
        }
    }
    let Some(first) = misfits.first() else { return Ok(()) };
    let field = first.steps().fold(review.object(), |field, step| field.get(step.to_owned()));
    let reasons = misfits.iter().map(|misfit| {
        let path = misfit.steps().fold(String::new(), |path, step| pointer::join(&path, step));
        format!("{} {}", pointer::field_path(&path), misfit.demand)
    });
    // The host names the first path itself.
    let reasons = if misfits.len() == 1 { first.demand.clone() } else { reasons.collect::<Vec<_>>().join(", or ") };
    let message = settings.message.as_deref().map(str::trim).filter(|message| !message.is_empty());
    review.violation("pattern", &field, message.map_or(reasons.clone(), |message| format!("{message} ({reasons})")));
    Ok(())
}

policy! {
    settings: Settings,
    rules: [("pattern", "The object fits `pattern`, or one of `anyPattern`")],
    check_settings: check_settings,
    validate: validate,
}
