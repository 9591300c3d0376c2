//! The JSON Schema of a policy's settings.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};

pub(crate) fn of<S: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<S>();
    refuse_unknown_keys(&mut schema);
    schema
}

/// Makes a misspelt key an error, whether or not the author asked serde for that.
fn refuse_unknown_keys(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        // With a flattened enum, the keys are spread over branches that must each stay open.
        if ["oneOf", "anyOf", "allOf"].iter().any(|branches| schema.get(*branches).is_some()) {
            schema.insert("unevaluatedProperties".into(), false.into());
            return;
        }
        schema.ensure_object().entry("additionalProperties").or_insert(false.into());
    }
    transform_subschemas(&mut refuse_unknown_keys, schema);
}
