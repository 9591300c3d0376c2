//! The `kyverno-test.yaml` files of `kyverno test`.

mod admission;
mod judge;
mod mocks;
mod policies;
mod request;
mod scene;
mod suite;
mod values;
mod writes;

use std::path::{Path, PathBuf};

use stile_api::Invalid;
use stile_loader::Loader;
use stile_manifest::Manifest;
use stile_object::text::printable;
use stile_pipeline::FileContext;
use stile_values::Node;

use self::admission::Admission;
use self::policies::Policies;
use self::scene::Scene;
use self::suite::{Files, Suite};
use self::writes::Case;
use super::report::Outcome;

/// Where Kyverno's own library keeps its suites.
pub const HIDDEN_FOLDER: &str = ".kyverno-test";

pub fn is_suite(document: Node<'_>) -> bool {
    // `kyverno test` takes any apiVersion, or none.
    (document.get("policies").is_some() && document.get("results").is_some())
        || document.str_at("/apiVersion").is_some_and(|version| version.starts_with("cli.kyverno.io/"))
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
    let mut documents =
        [files.read(&suite.policies, "/policies")?, files.read(&suite.exceptions, "/exceptions")?].concat();
    for (index, entry) in suite.global_context_entries.iter().enumerate() {
        let at = format!("/globalContextEntries/{index}");
        documents.push(entry.document(&files.read(&entry.resource_files, &at)?, &manifest.source, &at)?);
    }
    documents.extend(mocks::missing_entries(&documents));
    if suite.userinfo.is_none() {
        documents.iter_mut().for_each(mocks::match_anyone);
    }
    let policies = Policies::load(documents, loader).map_err(|problem| Invalid::new("/policies", problem))?;
    let results = suite.results()?;
    let scene = Scene::read(&suite, &mut files, context.clone())?;
    let mut admission = Admission::new(&policies, &scene, loader);
    let mut outcomes = Vec::new();
    for (index, expected) in results.iter().enumerate() {
        let at = format!("/results/{index}");
        let (line, refuse) = (manifest.line_of(&at), |problem: String| Invalid::new(&at, problem));
        let rules = policies.named_by(expected).map_err(refuse)?;
        let (writers, rules): (Vec<usize>, Vec<usize>) =
            rules.iter().partition(|rule| policies.rules[**rule].stage.writes());
        let mut read = |names: &[String], field: &str| scene.placed(&files.read(names, &format!("{at}/{field}"))?);
        let generated = [expected.generated_resource.as_slice(), &expected.generated_resources].concat();
        let case = Case {
            expected,
            generated: read(&generated, "generatedResource")?,
            patched: read(expected.patched_resources.as_slice(), "patchedResources")?,
            sources: read(expected.clone_source_resource.as_slice(), "cloneSourceResource")?,
        };
        let rule = expected.rule.as_ref().map(|rule| format!("/{rule}")).unwrap_or_default();
        if writers.is_empty() && !generated.is_empty() {
            return Err(refuse("generatedResource goes with a rule that generates".into()));
        }
        for writer in writers {
            let judged =
                case.judge(writer, policies.rules[writer].stage, &scene, &mut admission).await.map_err(refuse)?;
            for (object, mismatches) in judged {
                let name = format!("{}{rule}: {object}", expected.policy);
                outcomes.push(Outcome { file: manifest.source.clone(), line, name, mismatches });
            }
        }
        if rules.is_empty() {
            continue;
        }
        for place in scene.objects_of(expected).map_err(refuse)? {
            let found = admission.of(place, expected.operation, &rules).await.map_err(refuse)?;
            let object = &scene.objects[place];
            let name =
                format!("{}{rule}: {} {}", expected.policy, found.request.head.kind, found.request.display_name());
            let wanted = case.patched.iter().find(|one| scene::identity(one) == scene::identity(object));
            let mut mismatches = judge::mismatches(expected.result, wanted, &found);
            if let (Some(file), None) = (&expected.patched_resources, wanted) {
                let problem = format!("{file} does not have this object");
                if expected.fail_on_missing_resources {
                    mismatches.push(problem);
                } else {
                    let warning = format!("{}:{line}: {name}: {problem}, so the case is skipped", manifest.source);
                    tracing::warn!("{}", printable(&warning));
                    continue;
                }
            }
            outcomes.push(Outcome { file: manifest.source.clone(), line, name, mismatches });
        }
    }
    if outcomes.is_empty() {
        return Err(Invalid::new("/results", "every case is skipped, so the suite checks nothing"));
    }
    Ok(outcomes)
}
