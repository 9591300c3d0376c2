//! Checking settings against the module's JSON Schema.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;
use stile_values::{Quantity, pointer};

use crate::{LoadError, bounded};

pub(crate) struct SettingsSchema {
    schema: Value,
    validator: Validator,
}

impl SettingsSchema {
    /// A module without a schema takes no settings.
    pub fn new(schema: Option<&Value>) -> Result<Self, String> {
        let schema =
            schema.cloned().unwrap_or_else(|| serde_json::json!({"properties": {}, "additionalProperties": false}));
        let validator = jsonschema::options()
            .with_format("quantity", |text: &str| text.parse::<Quantity>().is_ok())
            .should_validate_formats(true)
            // A backtracking pattern from a module could hold the host.
            .with_pattern_options(jsonschema::PatternOptions::regex())
            .build(&schema)
            .map_err(|error| format!("its settings schema is invalid: {error}"))?;
        Ok(Self { schema, validator })
    }

    pub fn check(&self, settings: &Value) -> Result<(), LoadError> {
        let errors: Vec<ValidationError<'_>> = self.validator.iter_errors(settings).take(64).collect();
        let errors: Vec<&ValidationError<'_>> = errors.iter().flat_map(causes).collect();
        // A misspelt key often makes a required one missing too, and is the better thing to say.
        let found = errors.iter().find_map(|error| self.unknown_key(error)).or_else(|| {
            let error = errors.first()?;
            Some((error.instance_path().to_string(), error.to_string()))
        });
        found.map_or(Ok(()), |(path, problem)| Err(LoadError::Settings { path, problem: bounded(problem, 1024) }))
    }

    fn unknown_key(&self, error: &ValidationError<'_>) -> Option<(String, String)> {
        let ValidationErrorKind::AdditionalProperties { unexpected } = error.kind() else { return None };
        let key = unexpected.first()?;
        let owner = error.schema_path().as_str().strip_suffix("/additionalProperties")?;
        let properties = self.schema.pointer(owner).and_then(|owner| owner["properties"].as_object());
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
