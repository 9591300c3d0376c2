//! The `kyverno-test.yaml` files of `kyverno test`.

mod policies;
mod scene;
mod suite;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stile_api::{ConfigSpec, Invalid};
use stile_exemption::{ExemptionSet, GrantKeys};
use stile_loader::Loader;
use stile_manifest::Manifest;
use stile_pipeline::{Decision, Effect, FileContext, Phase, Pipeline};
use stile_values::Node;

use self::policies::Policies;
use self::scene::Scene;
use self::suite::{Expected, Files, Suite, Verdict};
use super::report::Outcome;

/// Where Kyverno's own library keeps its suites.
pub const HIDDEN_FOLDER: &str = ".kyverno-test";

pub fn is_suite(document: Node<'_>) -> bool {
    // The oldest form has no apiVersion.
    document.str_at("/apiVersion").map_or_else(
        || document.get("policies").is_some() && document.get("results").is_some(),
        |version| version.starts_with("cli.kyverno.io/"),
    )
}

/// Adds to `used` each file that the suite names.
pub async fn run(
    manifest: &Manifest,
    loader: &Loader,
    context: &FileContext,
    used: &mut Vec<PathBuf>,
) -> Result<Vec<Outcome>, Invalid> {
    let suite = Suite::read(manifest.doc.root())?;
    let mut files = Files { folder: Path::new(&manifest.source).with_file_name(""), used };
    let documents = [files.read(&suite.policies, "/policies")?, files.read(&suite.exceptions, "/exceptions")?].concat();
    let policies = Policies::load(documents, loader).map_err(|problem| Invalid::new("/policies", problem))?;
    let mut context = context.clone();
    let scene = Scene::read(&suite, &mut files, &mut context)?;
    let context = Arc::new(context);
    let mut outcomes = Vec::new();
    for (index, expected) in suite.results()?.iter().enumerate() {
        let at = format!("/results/{index}");
        let refuse = |problem: String| Invalid::new(&at, problem);
        let config = ConfigSpec { bypass_namespaces: Vec::new(), ..ConfigSpec::default() };
        let exemption_set =
            ExemptionSet { exemptions: policies.exemptions(), keys: GrantKeys::for_preview(), now: None };
        let pipeline = Pipeline::new(policies.named_by(expected).map_err(refuse)?, config, context.clone())
            .with_exemptions(exemption_set)
            .as_written();
        for object in scene.objects_of(expected).map_err(refuse)? {
            let request = scene.request(object, expected, &context).map_err(refuse)?;
            let decision = pipeline.review(&request, Phase::Validate, None).await;
            let rule = expected.rule.as_ref().map(|rule| format!("/{rule}")).unwrap_or_default();
            outcomes.push(Outcome {
                file: manifest.source.clone(),
                line: manifest.line_of(&at),
                name: format!("{}{rule}: {} {}", expected.policy, request.head.kind, request.display_name()),
                mismatches: mismatches(expected, &decision),
            });
        }
    }
    Ok(outcomes)
}

/// Stile does not tell a rule that passed from one that was skipped.
fn mismatches(expected: &Expected, decision: &Decision) -> Vec<String> {
    let counts = |effect: Effect| !matches!(effect, Effect::Waived | Effect::Tolerated);
    let violation = decision.violations.iter().find(|violation| counts(violation.effect));
    let error = decision.errors.iter().find(|error| counts(error.effect));
    let found = match (expected.result, violation, error) {
        (Verdict::Pass | Verdict::Skip, None, None)
        | (Verdict::Fail | Verdict::Warn, Some(_), _)
        | (Verdict::Fail | Verdict::Error, _, Some(_)) => return Vec::new(),
        (_, Some(violation), _) => format!("a violation: {}", violation.message),
        (_, _, Some(error)) => format!("an error: {}", error.message),
        _ if decision.runs.is_empty() => "no violation: the rule does not match the object".into(),
        _ => "no violation".into(),
    };
    vec![format!("expected {}, got {found}", format!("{:?}", expected.result).to_lowercase())]
}
