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
use super::report::Outcome;
use super::tested::Tested;
use super::{judge, request, suite, writes};

/// Adds to `used` each file that the suite names, even if that file is missing.
pub async fn run(
    suite: &Manifest,
    loader: &Loader,
    context: &FileContext,
    as_written: bool,
    used: &mut Vec<PathBuf>,
) -> Result<Vec<Outcome>, Invalid> {
    let folder = Path::new(&suite.source).with_file_name("");
    let tested = Tested::read(suite.doc.root(), &folder, loader, used)?;
    let cases = suite::cases(suite.doc.root())?;
    let mut outcomes = Vec::new();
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
                let pipeline = Pipeline::new(loaded, config, Arc::new(context)).with_exemptions(exemption_set);
                let pipeline = if as_written { pipeline.as_written() } else { pipeline };
                let mut decision = pipeline.review(&request, Phase::Both, None).await;
                redact::decision(&request, &mut decision);
                let planned = planned_writes(&pipeline, &request, &mut decision).await;
                let mut lines =
                    judge::mismatches(&case.expect, wanted.as_ref(), &request, &decision, planned.is_some());
                if case.expect.writes.is_some() {
                    lines.extend(writes::mismatches(&wanted_writes, &planned.unwrap_or_default()));
                }
                lines
            }
        };
        outcomes.push(Outcome {
            file: suite.source.clone(),
            line: suite.line_of(&at),
            name: case.name.clone(),
            mismatches,
        });
    }
    Ok(outcomes)
}
