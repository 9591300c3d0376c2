//! Running one suite.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stile_api::Invalid;
use stile_exemption::{ExemptionSet, GrantKeys};
use stile_loader::Loader;
use stile_manifest::Manifest;
use stile_pipeline::{FileContext, Phase, Pipeline, redact};
use stile_report::planned_writes;
use stile_values::Doc;

use super::policy_files::PolicyFiles;
use super::report::{Outcome, Report};
use super::suite::Expect;
use super::tested::Tested;
use super::update::Expectation;
use super::{judge, request, suite, writes};

/// Adds to `used` each file that the suite names, even if that file is missing.
pub async fn run(
    suite: &Manifest,
    loader: &Loader,
    context: &FileContext,
    as_written: bool,
    used: &mut Vec<PathBuf>,
) -> Result<Report, Invalid> {
    let folder = Path::new(&suite.source).with_file_name("");
    let cases = suite::cases(suite.doc.root())?;
    let tested = Tested::read(suite, &folder, loader, used)?;
    let mut report = Report::default();
    let mut context = context.clone();
    context.add_existing(tested.objects.iter().map(Doc::root), "default");
    for (index, case) in cases.iter().enumerate() {
        let at = format!("/cases/{index}");
        let mut read = |value: &Option<_>, key| suite::object(value.as_ref(), &format!("{at}/{key}"), &folder, used);
        let (object, old) = (read(&case.object, "object")?, read(&case.old_object, "oldObject")?);
        let wanted = read(&case.expect.object, "expect/object")?;
        let mut wanted_writes = Vec::new();
        for (number, write) in case.expect.writes.iter().flatten().enumerate() {
            let object =
                suite::object(Some(&write.object), &format!("{at}/expect/writes/{number}/object"), &folder, used)?;
            wanted_writes.extend(object.map(|object| (write.action, object)));
        }
        let mut existing = Vec::new();
        for (number, object) in case.context.iter().enumerate() {
            existing.extend(suite::object(Some(object), &format!("{at}/context/{number}"), &folder, used)?);
        }
        let mut context = context.clone();
        context.add_existing(existing.iter().map(Doc::root), "default");
        let request = request::build(case, &at, object, old, &mut context)?;
        if !as_written {
            context.decode_objects();
        }
        let mismatches = match tested.for_case(case, &at) {
            Err(invalid) if invalid.path.starts_with("/settings") => {
                judge::of_error(&case.expect, &invalid.to_string())
            }
            Err(invalid) => return Err(invalid),
            Ok(PolicyFiles { loaded, exemptions, config }) => {
                let exemption_set = ExemptionSet { exemptions, keys: GrantKeys::for_preview(), now: case.now };
                let pipeline = Pipeline::new(loaded.clone(), config, Arc::new(context)).with_exemptions(exemption_set);
                let pipeline = if as_written { pipeline.as_written() } else { pipeline };
                let mut decision = pipeline.review(&request, Phase::Both, None).await;
                let planned = planned_writes(&pipeline, &request, &mut decision).await;
                let (is_trigger, planned) = (planned.is_some(), planned.unwrap_or_default());
                for (place, loaded) in tested.places.iter().zip(&loaded) {
                    report.coverage.add_case(place, loaded, &decision, &planned);
                }
                redact::decision(&request, &mut decision);
                if judge::verdict(&decision, is_trigger) == case.expect.verdict {
                    let object = wanted.as_ref().zip(decision.object.as_deref().or(request.object.as_deref()));
                    let writes =
                        wanted_writes.iter().map(|wanted| Some((&wanted.1, writes::object_for(wanted, &planned)?)));
                    report.expectations.extend(expectations(suite, &at, &case.expect, object, writes));
                }
                let mut lines = judge::mismatches(&case.expect, wanted.as_ref(), &request, &decision, is_trigger);
                if case.expect.writes.is_some() {
                    lines.extend(writes::mismatches(&wanted_writes, &planned));
                }
                lines
            }
        };
        report.outcomes.push(Outcome {
            file: suite.source.clone(),
            line: suite.line_of(&at),
            name: case.name.clone(),
            mismatches,
        });
    }
    Ok(report)
}

/// An expected object, and the one that the policies gave for it.
type Pair<'a> = Option<(&'a Doc, &'a Doc)>;

/// Of the case at the pointer `at`.
fn expectations<'a>(
    suite: &Manifest,
    at: &str,
    expect: &Expect,
    object: Pair<'a>,
    writes: impl Iterator<Item = Pair<'a>>,
) -> Vec<Expectation> {
    let object = expect.object.iter().map(|written| (format!("{at}/expect/object"), written, object));
    let writes = expect.writes.iter().flatten().zip(writes).enumerate();
    let writes =
        writes.map(|(number, (write, pair))| (format!("{at}/expect/writes/{number}/object"), &write.object, pair));
    let file = Path::new(&suite.source);
    let all = object.chain(writes);
    all.filter_map(|(at, written, pair)| pair.map(|(wanted, found)| Expectation::new(file, at, written, wanted, found)))
        .collect()
}
