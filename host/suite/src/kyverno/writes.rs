//! The results of rules that generate objects, change stored ones, or delete.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use stile_api::read_typed;
use stile_pipeline::reconcile::{Action, Verdict as Outcome};
use stile_values::Node;

use super::admission::Admission;
use super::judge::differences;
use super::policies::Stage;
use super::request;
use super::scene::{self, Scene, identity};
use super::suite::{Expected, Verdict};

/// A result, with the objects of the files that it names.
pub struct Case<'a> {
    pub expected: &'a Expected,
    pub generated: Vec<Value>,
    pub patched: Vec<Value>,
    pub sources: Vec<Value>,
}

/// What a rule would write for one or more triggers.
#[derive(Default)]
struct Written {
    objects: Vec<Value>,
    problem: Option<String>,
    is_matched: bool,
}

/// The name of each object that is judged, and the lines that explain its failure.
type Judged = Vec<(String, Vec<String>)>;

impl Case<'_> {
    /// `rule` is a place among the policies' rules.
    pub async fn judge(
        &self,
        rule: usize,
        stage: Stage,
        scene: &Scene,
        admission: &mut Admission<'_>,
    ) -> Result<Judged, String> {
        if stage == Stage::MutateExisting {
            return self.judge_targets(rule, scene, admission).await;
        }
        let mut judged = Judged::new();
        for place in scene.objects_of(self.expected)? {
            let mut written = Written::default();
            self.run(rule, place, admission, &mut written).await?;
            let mut lines = Vec::from_iter(self.other_verdict(stage, &written, !written.objects.is_empty()));
            for object in written.objects.iter().filter(|_| !self.generated.is_empty()) {
                let Some(wanted) = self.generated.iter().find(|one| identity(one) == identity(object)) else {
                    lines.push(format!("it generates {}, which is not among the expected objects", title(object)));
                    continue;
                };
                lines.extend(compare(stage, scene, wanted, object)?);
            }
            judged.push((title(&scene.objects[place]), lines));
        }
        Ok(judged)
    }

    /// The result may name triggers, targets, or neither.
    async fn judge_targets(&self, rule: usize, scene: &Scene, admission: &mut Admission<'_>) -> Result<Judged, String> {
        let all = [&scene.objects[..], &scene.targets].concat();
        let names_any = !(self.expected.resources.is_empty() && self.expected.resource_specs.is_empty());
        let named = if names_any { scene::named_among(&all, self.expected)? } else { Vec::new() };
        let (mut triggers, targets): (Vec<usize>, Vec<usize>) = named.iter().partition(|at| **at < scene.objects.len());
        if triggers.is_empty() {
            triggers.extend(0..scene.objects.len());
        }
        let mut written = Written::default();
        for &place in &triggers {
            self.run(rule, place, admission, &mut written).await?;
        }
        let first = *triggers.first().ok_or("the suite has no object")?;
        let mut targets: Vec<&Value> = targets.into_iter().map(|at| &all[at]).collect();
        if targets.is_empty() {
            targets.extend(&written.objects);
        }
        if targets.is_empty() {
            let lines = Vec::from_iter(self.other_verdict(Stage::MutateExisting, &written, false));
            return Ok(vec![(title(&all[first]), lines)]);
        }
        let judge = |target: &Value| -> Result<_, String> {
            let is_it = |one: &&Value| identity(one) == identity(target);
            let (changed, wanted) = (written.objects.iter().rfind(is_it), self.patched.iter().find(is_it));
            let is_compared = wanted.is_some() && matches!(self.expected.result, Verdict::Pass);
            let mut lines =
                Vec::from_iter(self.other_verdict(Stage::MutateExisting, &written, changed.is_some() || is_compared));
            match (wanted, &self.expected.patched_resources) {
                (Some(wanted), _) => {
                    lines.extend(compare(Stage::MutateExisting, scene, wanted, changed.unwrap_or(target))?)
                }
                (None, Some(file)) => lines.push(format!("{file} does not have this object")),
                (None, None) => {}
            }
            Ok((title(target), lines))
        };
        targets.into_iter().map(judge).collect()
    }

    async fn run(
        &self,
        rule: usize,
        place: usize,
        admission: &mut Admission<'_>,
        written: &mut Written,
    ) -> Result<(), String> {
        let (request, pipeline) = admission.stored(rule, place, self.expected.operation, &self.sources).await?;
        let json = |node: Node<'_>| read_typed::<Value>(node, "").map_err(|invalid| invalid.to_string());
        for preview in pipeline.preview(&request).await {
            match preview.verdict {
                Outcome::Unmatched | Outcome::Skipped(_) => {}
                Outcome::Failed(failure) => written.problem = Some(failure.message),
                Outcome::Planned(plan) => {
                    written.is_matched = true;
                    for generated in &plan.objects {
                        written.objects.push(json(generated.object.root())?);
                    }
                    for write in
                        plan.writes(pipeline.context()).into_iter().filter(|write| write.action != Action::Apply)
                    {
                        written.objects.push(json(write.object.root())?);
                        written.problem = written.problem.take().or(write.problem);
                    }
                    written.problem = written.problem.take().or(plan.incomplete);
                }
            }
        }
        Ok(())
    }

    fn other_verdict(&self, stage: Stage, written: &Written, writes: bool) -> Option<String> {
        let (some, none) = match stage {
            Stage::Delete => ("a deletion", "no deletion"),
            Stage::MutateExisting => ("a change", "no change"),
            _ => ("a generated object", "no generated object"),
        };
        let got = match (self.expected.result, &written.problem, writes) {
            (Verdict::Fail | Verdict::Error, Some(_), _) | (Verdict::Pass, _, true) | (Verdict::Skip, None, false) => {
                return None;
            }
            (Verdict::Fail, None, false) if stage == Stage::Delete => return None,
            (_, Some(problem), _) => format!("an error: {problem}"),
            (.., true) => some.into(),
            _ if written.is_matched => none.into(),
            _ => format!("{none}: the rule does not match the object"),
        };
        Some(format!("expected {}, got {got}", format!("{:?}", self.expected.result).to_lowercase()))
    }
}

fn title(object: &Value) -> String {
    let [_, kind, namespace, name] = identity(object);
    format!("{kind} {}", format!("{namespace}/{name}").trim_start_matches('/'))
}

fn compare(stage: Stage, scene: &Scene, wanted: &Value, got: &Value) -> Result<Vec<String>, String> {
    let request = request::build(scene, got, None, &Map::new())?;
    let what = if stage == Stage::MutateExisting { "patched" } else { "generated" };
    Ok(differences(what, &request, &comparable(wanted, stage), &comparable(got, stage)))
}

/// Without what Kyverno or an API server adds, and with a Secret's data as it is stored.
fn comparable(object: &Value, stage: Stage) -> Value {
    let mut object = object.clone();
    if let Some(labels) = object.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.retain(|key, value| {
            let is_kyvernos = key == "app.kubernetes.io/managed-by" && *value == "kyverno";
            !(is_kyvernos || key.starts_with("generate.kyverno.io/") || key == "kubernetes.io/metadata.name")
        });
    }
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").filter(|_| stage == Stage::GeneratingPolicy)
    {
        *annotations = Value::Null;
    }
    if object["kind"] == "Secret"
        && (object["data"].is_null() || object["data"].is_object())
        && let Value::Object(texts) = object["stringData"].take()
    {
        for (key, text) in texts {
            object["data"][key] = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
        }
    }
    object
}
