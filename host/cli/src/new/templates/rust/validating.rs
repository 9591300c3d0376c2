use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The label that every Pod needs.
    #[serde(default = "default_label")]
    label: String,
}

fn default_label() -> String {
    "owner".into()
}

fn validate(settings: &Settings, review: &Review) -> Result {
    let label = review.object().get("metadata").get("labels").get(&settings.label);
    if label.str()?.is_none() {
        review.violation("label", &label, format!("add the label {}", settings.label));
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    rules: [("label", "A Pod has the label")],
    validate: validate,
}
