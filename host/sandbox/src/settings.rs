//! Checking settings against the module's JSON Schema.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stile_values::{Quantity, pointer};

use crate::bounded;

/// What is wrong with settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct Refusal {
    /// A JSON Pointer into them.
    pub path: String,
    pub problem: String,
}

/// An error is about the schema itself, and without settings that is all that is checked. A schema can make this
/// take any amount of time, memory and stack.
pub(crate) fn check(schema: &Value, settings: Option<&Value>) -> Result<Option<Refusal>, String> {
    let validator = jsonschema::options()
        .with_format("quantity", |text: &str| text.parse::<Quantity>().is_ok())
        .should_validate_formats(true)
        // It matches in linear time, and the default backtracks.
        .with_pattern_options(jsonschema::PatternOptions::regex())
        .build(schema)
        .map_err(|error| bounded(format!("its settings schema is invalid: {error}"), 1024))?;
    let errors: Vec<ValidationError<'_>> =
        settings.into_iter().flat_map(|settings| validator.iter_errors(settings)).take(64).collect();
    let errors: Vec<&ValidationError<'_>> = errors.iter().flat_map(causes).collect();
    // A misspelt key often makes a required one missing too, and is the better thing to say.
    let found = errors.iter().find_map(|error| unknown_key(schema, error)).or_else(|| {
        let error = errors.first()?;
        Some((error.instance_path().to_string(), error.to_string()))
    });
    Ok(found.map(|(path, problem)| Refusal { path, problem: bounded(problem, 1024) }))
}

fn unknown_key(schema: &Value, error: &ValidationError<'_>) -> Option<(String, String)> {
    let ValidationErrorKind::AdditionalProperties { unexpected } = error.kind() else { return None };
    let key = unexpected.first()?;
    let owner = error.schema_path().as_str().strip_suffix("/additionalProperties")?;
    let properties = schema.pointer(owner).and_then(|owner| owner["properties"].as_object());
    let known: Vec<&str> =
        properties.into_iter().flat_map(|properties| properties.keys()).map(String::as_str).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&name.to_lowercase(), &key.to_lowercase());
    let hint = match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean {nearest}?"),
        Some(_) => format!("expected one of {}", known.join(", ")),
        None => "none is expected here".to_owned(),
    };
    Some((pointer::join(error.instance_path().as_str(), key), format!("unknown setting; {hint}")))
}

/// For a failed `anyOf` or `oneOf`, the errors of the branch that came nearest; otherwise the error itself.
fn causes<'a>(error: &'a ValidationError<'a>) -> Vec<&'a ValidationError<'a>> {
    let (ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context }) = error.kind() else {
        return vec![error];
    };
    let is_other_type = |cause: &&ValidationError<'_>| {
        matches!(cause.kind(), ValidationErrorKind::Type { .. })
            && cause.instance_path().as_str() == error.instance_path().as_str()
    };
    let branches = context.iter().map(|branch| branch.iter().flat_map(causes).collect::<Vec<_>>());
    let nearest = branches.min_by_key(|branch| (branch.iter().any(is_other_type), branch.len()));
    nearest.filter(|branch| !branch.is_empty()).unwrap_or_else(|| vec![error])
}
