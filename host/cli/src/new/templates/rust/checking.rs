use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The label that every Workload needs.
    #[serde(default = "default_label")]
    label: String,
}

fn default_label() -> String {
    "owner".into()
}

fn check(settings: &Settings, check: &Check) -> Result<Answer> {
    let Some(value) = check.workload().get("metadata").get("labels").get(&settings.label).str()? else {
        return Ok(Answer::rejected(format!("add the label {}", settings.label)));
    };
    let mut answer = Answer::ready();
    for pod_set in check.pod_sets()? {
        answer = answer.update(PodSetUpdate::of(pod_set.name()).label(&settings.label, value));
    }
    Ok(answer)
}

policy! {
    settings: Settings,
    check: check,
}
