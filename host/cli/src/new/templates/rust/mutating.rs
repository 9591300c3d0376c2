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

fn mutate(settings: &Settings, review: &Review) -> Result {
    let label = review.object().get("metadata").get("labels").get(&settings.label);
    if label.str()?.is_none() {
        review.set(&label, "unknown")?;
    }
    Ok(())
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    mutate: mutate,
}
