//! Running a suite for the `check` hook.

mod judge;
mod suite;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use stile_api::{CheckSpec, ConfigSpec, Invalid};
use stile_gate::{Gate, Reserved, Situation, State, Workload, is_workload};
use stile_loader::{DeclaredCheck, Loader, Resources, Sources, resolve};
use stile_manifest::Manifest;
use stile_pipeline::{Context, FileContext, Pipeline};
use stile_values::{Doc, Node};
use tokio::task::block_in_place;

use super::deployed::{self, Deployed};
use super::report::Outcome;
use super::suite::{object, outside_spec, use_module};
use suite::{Case, Ending, SoFar};

pub use suite::is_for_checks;

/// Adds to `used` each file that the suite names, even if that file is missing.
pub async fn run(
    file: &Manifest,
    loader: &Arc<Loader>,
    sources: &Sources,
    context: &FileContext,
    used: &mut Vec<PathBuf>,
) -> Result<Vec<Outcome>, Invalid> {
    let folder = &Path::new(&file.source).with_file_name("");
    let cases = suite::cases(file.doc.root())?;
    if let Some(deployed) = Deployed::read(file.doc.root(), &["name"], folder, used)? {
        let Deployed { resources, objects } = deployed;
        let check = chosen(file.doc.root(), &resources)?;
        let gate = block_in_place(|| loader.gate(&check.name, &check.spec));
        let gate = gate.map_err(|invalid| deployed::refuse(check.explain(&invalid)))?;
        let mut context = context.clone();
        context.add_existing(objects.iter().map(Doc::root), "default");
        let runner = Runner { file, folder, check: &check.name, loader, sources, context: &context, used };
        return runner.run_deployed(&gate, &resources, &cases).await;
    }
    let suite::Suite { name, mut spec, retry } = suite::read(file.doc.root())?;
    resolve(&mut spec.module, &mut spec.verify, folder).map_err(outside_spec)?;
    use_module(&spec.module, used)?;
    let mut runner = Runner { file, folder, check: &name, loader, sources, context, used };
    let (mut outcomes, mut loaded) = (Vec::new(), None);
    for (index, case) in cases.iter().enumerate() {
        let at = format!("/cases/{index}");
        let settings = case.settings.as_ref().unwrap_or(&spec.settings);
        let gate = loaded.take().filter(|(known, _)| *known == settings).map(|(_, gate)| gate).unwrap_or_else(|| {
            let spec = CheckSpec { settings: settings.clone(), ..spec.clone() };
            let module = block_in_place(|| loader.check_module(&name, &spec));
            module.map(|module| Gate { modules: vec![module], retry }).map_err(outside_spec)
        });
        let mismatches = match &loaded.insert((settings, gate)).1 {
            Ok(gate) => runner.mismatches(gate, None, case, &at).await?,
            Err(invalid) if invalid.path.starts_with("/settings") => {
                judge::of_ending(&case.expect, Ending::Error, &invalid.to_string())
            }
            Err(invalid) => return Err(invalid.clone()),
        };
        outcomes.push(runner.outcome(case, &at, mismatches));
    }
    Ok(outcomes)
}

/// The only WorkloadCheck, or the one with the suite's `name`.
fn chosen<'a>(suite: Node<'_>, resources: &'a Resources) -> Result<&'a DeclaredCheck, Invalid> {
    match (&resources.checks[..], suite.str_at("/name")) {
        ([], _) => Err(deployed::refuse("these files have no WorkloadCheck")),
        ([only], None) => Ok(&**only),
        (all, name) => {
            all.iter().map(|check| &**check).find(|check| Some(check.name.as_str()) == name).ok_or_else(|| {
                let names: Vec<&str> = all.iter().map(|check| check.name.as_str()).collect();
                Invalid::new(
                    "/name",
                    format!("expected the name of a WorkloadCheck in the files: {}", names.join(", ")),
                )
            })
        }
    }
}

struct Runner<'a> {
    file: &'a Manifest,
    folder: &'a Path,
    check: &'a str,
    loader: &'a Arc<Loader>,
    sources: &'a Sources,
    context: &'a FileContext,
    used: &'a mut Vec<PathBuf>,
}

impl Runner<'_> {
    async fn run_deployed(
        mut self,
        gate: &Gate,
        resources: &Resources,
        cases: &[Case],
    ) -> Result<Vec<Outcome>, Invalid> {
        let mut outcomes = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            let at = format!("/cases/{index}");
            if case.settings.is_some() {
                return Err(Invalid::new(at + "/settings", "with policies, this belongs in their files"));
            }
            let mismatches = self.mismatches(gate, Some(resources), case, &at).await?;
            outcomes.push(self.outcome(case, &at, mismatches));
        }
        Ok(outcomes)
    }

    fn outcome(&self, case: &Case, at: &str, mismatches: Vec<String>) -> Outcome {
        Outcome { file: self.file.source.clone(), line: self.file.line_of(at), name: case.name.clone(), mismatches }
    }

    /// The case is at the pointer `at`. `deployed` are its policies, unless it has its own.
    async fn mismatches(
        &mut self,
        gate: &Gate,
        deployed: Option<&Resources>,
        case: &Case,
        at: &str,
    ) -> Result<Vec<String>, Invalid> {
        let now = case.now.unwrap_or_else(Timestamp::now);
        let mut context = self.context.clone();
        let in_cluster = self.objects(&case.context, &format!("{at}/context"))?;
        context.add_existing(in_cluster.iter().map(|object| object.root()), "default");

        let place = format!("{at}/workload");
        let workload = object(Some(&case.workload), &place, self.folder, self.used)?;
        let workload = workload.filter(|workload| is_workload(workload.root()));
        let workload = workload.ok_or_else(|| Invalid::new(&place, "expected a Workload of kueue.x-k8s.io"))?;
        let workload = Reserved::new(workload.root(), ("default", "test"), &context, now)
            .and_then(|reserved| as_in_case(reserved, case, self.check, now))
            .map_err(|problem| Invalid::new(&place, problem))?;
        // In a cluster, a lookup finds the Workload itself too.
        context.store(workload.root(), "default");

        let context = Arc::new(context);
        let pipeline = match deployed.filter(|_| case.policies.is_empty()) {
            Some(resources) => {
                let loading =
                    self.sources.pipeline_on(Arc::clone(self.loader), resources.clone(), Arc::clone(&context), now);
                loading.await.map_err(|error| deployed::refuse(format!("{error:#}")))?
            }
            None => self.pipeline(&case.policies, &format!("{at}/policies"), &context, now).await?,
        };
        let objects = [self.objects(&case.objects, &format!("{at}/objects"))?];
        let situation = Situation {
            workload: Workload(workload.root()),
            check: self.check,
            siblings: &[&[self.check.to_owned()], &case.siblings[..]].concat(),
            now,
            objects: &objects,
            context: &(context as Arc<dyn Context>),
            pipeline: &pipeline,
        };
        Ok(judge::mismatches(&case.expect, &gate.decide(&situation).await, &objects[0]))
    }

    fn objects(&mut self, entries: &[Value], at: &str) -> Result<Vec<Arc<Doc>>, Invalid> {
        let read = |(index, entry)| object(Some(entry), &format!("{at}/{index}"), self.folder, self.used).transpose();
        entries.iter().enumerate().filter_map(read).map(|object| object.map(Arc::new)).collect()
    }

    async fn pipeline(
        &mut self,
        entries: &[Value],
        at: &str,
        context: &Arc<FileContext>,
        now: Timestamp,
    ) -> Result<Pipeline, Invalid> {
        if entries.is_empty() {
            return Ok(Pipeline::new(Vec::new(), ConfigSpec::default(), Arc::<FileContext>::clone(context)));
        }
        let refuse = |error: anyhow::Error| Invalid::new(at, format!("{error:#}"));
        let mut manifests = Vec::new();
        for entry in entries {
            if let Value::String(name) = entry {
                self.used.push(self.folder.join(name));
                manifests.extend(stile_manifest::read(&self.folder.join(name)).map_err(|error| refuse(error.into()))?);
            } else {
                manifests.push(Manifest::unfiled(self.file.source.clone(), entry.into()));
            }
        }
        let resources = Resources::from_manifests(manifests).map_err(refuse)?;
        self.sources.pipeline_on(Arc::clone(self.loader), resources, Arc::clone(context), now).await.map_err(refuse)
    }
}

fn as_in_case(mut workload: Reserved, case: &Case, check: &str, now: Timestamp) -> Result<Reserved, String> {
    if let Some(admitted) = case.admitted {
        workload.set_condition("Admitted", admitted, now)?;
    }
    match case.state.or((case.admitted == Some(true)).then_some(SoFar::Ready)) {
        Some(SoFar::Ready) => workload.set_state(check, State::Ready)?,
        Some(SoFar::Pending) => workload.set_state(check, State::Pending)?,
        None => {}
    }
    if let Some(attempt) = case.attempt {
        workload.set_in_check(check, "retryCount", json!(attempt.get() - 1))?;
    }
    Ok(workload)
}
