//! Running a suite of Gatekeeper's `gator verify`.

mod policies;
mod request;
mod suite;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stile_api::{ConfigSpec, Invalid, read_typed};
use stile_loader::Loader;
use stile_manifest::Manifest;
use stile_object::text::printable;
use stile_pipeline::{FileContext, Phase, Pipeline};
use tokio::task::block_in_place;

use super::report::Outcome;
use super::suite::read_one;
use policies::Policies;
use suite::{Case, Suite, Test};

pub use suite::is_gators;

/// Adds to `used` each file that the suite names, even if that file is missing.
pub async fn run(
    file: &Manifest,
    loader: &Loader,
    context: &FileContext,
    used: &mut Vec<PathBuf>,
) -> Result<Vec<Outcome>, Invalid> {
    let suite: Suite = read_typed(file.doc.root(), "")?;
    if suite.tests.is_empty() {
        return Err(Invalid::new("/tests", "the suite has no test"));
    }
    let mut runner = Runner { file, loader, context, used, outcomes: Vec::new() };
    for (index, test) in suite.tests.iter().enumerate() {
        let at = format!("/tests/{index}");
        if suite.skip || test.skip {
            runner.skip(&at, &test.name);
        } else {
            runner.test(test, &at).await?;
        }
    }
    Ok(runner.outcomes)
}

struct Runner<'a> {
    file: &'a Manifest,
    loader: &'a Loader,
    context: &'a FileContext,
    used: &'a mut Vec<PathBuf>,
    outcomes: Vec<Outcome>,
}

impl Runner<'_> {
    /// The test is at the pointer `at`.
    async fn test(&mut self, test: &Test, at: &str) -> Result<(), Invalid> {
        if test.expansion.as_ref().is_some_and(|path| !path.is_empty()) {
            return Err(Invalid::new(format!("{at}/expansion"), "ExpansionTemplates are not supported"));
        }
        let template = self.read(&test.template, &format!("{at}/template"))?;
        let constraint = self.read(&test.constraint, &format!("{at}/constraint"))?;
        let mut inventories = Vec::new();
        for (index, case) in test.cases.iter().enumerate() {
            let mut objects = Vec::new();
            for name in case.inventory.iter().filter(|_| !case.skip) {
                let refuse = |error: stile_manifest::Error| {
                    Invalid::new(format!("{at}/cases/{index}/inventory"), error.to_string())
                };
                objects.extend(stile_manifest::read(&self.path(name)).map_err(refuse)?);
            }
            inventories.push(objects);
        }
        let inventory = inventories.iter().flatten().map(|object| object.doc.root());
        let policies = match block_in_place(|| policies::load(&template, &constraint, inventory, self.loader)) {
            Ok(policies) if !test.invalid => policies,
            Err(refusal) if !(test.invalid && refusal.is_of_schema) => return Err(Invalid::new(at, refusal.message)),
            loaded => {
                let mismatch = loaded.is_ok().then(|| "expected the Constraint to be invalid, and it is valid".into());
                self.record(at, test.name.clone(), mismatch.into_iter().collect());
                return Ok(());
            }
        };
        for (index, (case, inventory)) in test.cases.iter().zip(&inventories).enumerate() {
            let (at, name) = (format!("{at}/cases/{index}"), format!("{}/{}", test.name, case.name));
            if case.skip {
                self.skip(&at, &name);
            } else {
                let mismatches = self.mismatches(case, &at, &policies, inventory).await?;
                self.record(&at, name, mismatches);
            }
        }
        Ok(())
    }

    async fn mismatches(
        &mut self,
        case: &Case,
        at: &str,
        policies: &Policies,
        inventory: &[Manifest],
    ) -> Result<Vec<String>, Invalid> {
        if case.assertions.is_empty() {
            return Err(Invalid::new(at, "the case has no assertion"));
        }
        let place = format!("{at}/object");
        let request =
            request::of(self.read(&case.object, &place)?.doc.root()).map_err(|why| Invalid::new(place, why))?;
        let mut context = self.context.clone();
        context.add_existing(inventory.iter().map(|object| object.doc.root()), "");
        let config = ConfigSpec { bypass_namespaces: Vec::new(), ..ConfigSpec::default() };
        let pipeline = Pipeline::new(policies.for_request(&request), config, Arc::new(context)).as_written();
        let decision = pipeline.review(&request, Phase::Validate, None).await;

        // gator counts a policy's error as a violation, which would let a broken policy pass for a strict one.
        let mut mismatches: Vec<_> =
            decision.errors.iter().map(|error| format!("got error: {}", error.message)).collect();
        let messages: Vec<&str> = decision.violations.iter().map(|violation| violation.message.as_str()).collect();
        for (index, assertion) in case.assertions.iter().enumerate() {
            let refuse = |problem| Invalid::new(format!("{at}/assertions/{index}"), problem);
            mismatches.extend(assertion.mismatch(&messages).map_err(refuse)?);
        }
        if !mismatches.is_empty() {
            mismatches.extend(messages.iter().map(|message| format!("got violation: {message}")));
        }
        Ok(mismatches)
    }

    fn path(&mut self, name: &str) -> PathBuf {
        let path = Path::new(&self.file.source).with_file_name("").join(name);
        self.used.push(path.clone());
        path
    }

    fn read(&mut self, name: &str, at: &str) -> Result<Manifest, Invalid> {
        read_one(&self.path(name)).map_err(|problem| Invalid::new(at, problem))
    }

    fn record(&mut self, at: &str, name: String, mismatches: Vec<String>) {
        self.outcomes.push(Outcome { file: self.file.source.clone(), line: self.file.line_of(at), name, mismatches });
    }

    fn skip(&self, at: &str, name: &str) {
        tracing::warn!("{}", printable(&format!("{}:{}: {name} is skipped", self.file.source, self.file.line_of(at))));
    }
}
