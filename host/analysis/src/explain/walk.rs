//! `stile explain -f`: each step of a manifest's way.

use std::borrow::Cow;
use std::io::{stderr, stdout};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use stile_api::{Hook, Mode};
use stile_exemption::MUTATION_RULE;
use stile_pipeline::{Decision, Effect, HOST_POLICY, Phase, Pipeline, Stage, Step};
use stile_report::page::{BOLD, CYAN, FAINT, GREEN, Page, RED, YELLOW};
use stile_report::{Finding, ObjectReport, PlannedWrite, planned_writes, print};
use stile_values::{Node, pointer};

use super::{Options, grants};
use crate::inputs::{self, InputOptions, Inputs, Submitter};

pub async fn run(options: &Options, now: Timestamp) -> Result<ExitCode> {
    let sources = &options.sources;
    let namespace = options.namespace.as_deref().unwrap_or("default");
    let reading = InputOptions::in_namespace(namespace);
    let Inputs { manifests, mut problems, notes, .. } = Inputs::read_with(&options.files, &reading)?;
    let old = Inputs::read_with(&options.old, &reading)?;
    anyhow::ensure!(old.problems.is_empty(), "--old: {}", old.problems.join("; "));
    let mut context = Inputs::context(&sources.context, &reading, namespace)?;
    context.add_existing(old.manifests.iter().map(|manifest| manifest.doc.root()), namespace);
    manifests.iter().for_each(|manifest| context.add(manifest.doc.root()));
    context.decode_objects();
    let context = Arc::new(context);
    let pipeline = sources.pipeline(Arc::clone(&context), now).await?;
    let requester = options.requester.clone();
    let submitter = Submitter::new(&context, pipeline.workloads(), namespace, requester, &old.manifests);

    let (has_keys, mut is_denied) = (sources.keys.is_given(), false);
    for (place, manifest) in manifests.iter().enumerate() {
        let verdict = match submitter.request(manifest) {
            Ok(request) => ObjectReport::reach(&pipeline, Cow::Borrowed(manifest), request, Phase::Both).await,
            Err(error) => {
                problems.push(format!("{}: {error}", inputs::place(manifest)));
                continue;
            }
        };
        let (decision, head) = (&verdict.decision, &verdict.request.head);
        let stages = pipeline.walk(&verdict.request, decision).await;
        let mut afterwards = Decision { object: decision.object.clone(), ..Decision::default() };
        let writes =
            if decision.allowed() { planned_writes(&pipeline, &verdict.request, &mut afterwards).await } else { None };
        print(stdout(), |colour| {
            let mut walk =
                Walk { page: Page::new(colour), pipeline: &pipeline, verdict: &verdict, stages: &stages, has_keys };
            walk.page.text += if place == 0 { "" } else { "\n" };
            walk.show();
            show_writes(&mut walk.page, &afterwards, writes.as_deref());
            walk.page.text
        })?;
        is_denied |= !decision.allowed();
        // As in `check`, the objects that follow find this one in the cluster.
        if let Some(object) = decision.object.as_ref().filter(|_| decision.allowed() && head.subresource.is_empty()) {
            context.store(object.root(), &head.namespace);
        }
    }
    if manifests.is_empty() && problems.is_empty() {
        problems.push("no object found in the input".into());
    }
    print(stderr(), |colour| {
        let mut page = Page::new(colour);
        notes.iter().for_each(|note| page.line("", FAINT, "note: ", note));
        problems.iter().for_each(|problem| page.line("", RED, "error: ", problem));
        page.text
    })?;
    Ok(if problems.is_empty() { u8::from(is_denied) } else { 2 }.into())
}

/// `problems` holds what keeps a policy from writing.
fn show_writes(page: &mut Page, problems: &Decision, writes: Option<&[PlannedWrite]>) {
    if writes.is_none() && problems.errors.is_empty() {
        return;
    }
    let writes = writes.unwrap_or_default();
    page.line("  ", BOLD, "Once it is stored", if writes.is_empty() { ": nothing is written" } else { "" });
    Finding::all(problems).for_each(|finding| page.finding("    ", &finding));
    writes.iter().for_each(|planned| page.write("    ", planned));
}

struct Walk<'a> {
    page: Page,
    pipeline: &'a Pipeline,
    verdict: &'a ObjectReport<'a>,
    stages: &'a [Stage<'a>],
    has_keys: bool,
}

impl Walk<'_> {
    fn show(&mut self) {
        let (verdict, head) = (self.verdict, &self.verdict.request.head);
        let circumstances = format!(": {} by {}", head.operation.as_str(), head.username());
        self.page.line(&verdict.place_of(None), BOLD, &verdict.title(), &circumstances);
        for (place, stage) in self.stages.iter().enumerate() {
            let subject = match &stage.template {
                Some(path) => format!("the Pod built from {}", pointer::field_path(path)),
                None => format!("the {}", head.kind),
            };
            for (hook, verb) in [(Hook::Mutate, "Mutate"), (Hook::Validate, "Validate")] {
                let mut steps = stage.steps.iter().filter(|step| step.hook == hook).peekable();
                let after = if steps.peek().is_none() { ": no policy has this hook" } else { "" };
                self.page.line("  ", BOLD, &format!("{verb} {subject}"), after);
                steps.for_each(|step| self.step(place, step));
                if (place, hook) == (0, Hook::Mutate) {
                    self.grants();
                }
            }
        }
        verdict.decision.notes.iter().for_each(|note| self.page.line("  ", FAINT, "note: ", note));
        verdict.template_warning().iter().for_each(|warning| self.page.line("  ", YELLOW, "warning: ", warning));
        let (style, outcome) = verdict.outcome();
        self.page.line("  Verdict: ", style, &outcome, "");
    }

    fn step(&mut self, stage: usize, step: &Step<'_>) {
        let (name, verdict) = (&step.policy.name, self.verdict);
        let mode = match step.mode {
            Ok(Mode::Enforce) => "enforce",
            Ok(Mode::Warn) => "warn",
            Ok(Mode::Audit) => "audit",
            Err(reason) => return self.page.line("    ", FAINT, &format!("{name}: not run: {reason}"), ""),
        };
        let is_own = |finding: &Finding<'_>| {
            let is_of_hook = finding.rule.is_none_or(|rule| (rule == MUTATION_RULE) == (step.hook == Hook::Mutate));
            finding.policy == &**name && is_of_hook && self.stage_of(finding, step.hook) == Some(stage)
        };
        let findings: Vec<Finding<'_>> = verdict.findings().filter(is_own).collect();
        let (style, outcome) = match (step.hook, findings.len()) {
            _ if !step.patch.is_empty() => (CYAN, "changed".into()),
            _ if findings.iter().any(|finding| finding.rule.is_none()) => (RED, "failed".into()),
            (Hook::Mutate, _) => (GREEN, "no change".into()),
            (_, 0) => (GREEN, "passed".into()),
            (_, 1) => (YELLOW, "1 violation".into()),
            (_, count) => (YELLOW, format!("{count} violations")),
        };
        self.page.line(&format!("    {name} ({mode}): "), style, &outcome, "");
        step.patch.iter().for_each(|op| self.page.change("      ", op, ""));
        findings.iter().for_each(|finding| self.finding(finding));
    }

    /// The stage of the template that it is in, or else the first in which its policy ran.
    fn stage_of(&self, finding: &Finding<'_>, hook: Hook) -> Option<usize> {
        let is_its = |step: &Step<'_>| &*step.policy.name == finding.policy && step.hook == hook && step.mode.is_ok();
        let ran = || self.stages.iter().enumerate().filter(|(_, stage)| stage.steps.iter().any(is_its));
        let holds = |template: &str| finding.path.is_some_and(|path| pointer::below(path, template).is_some());
        let stage = ran().find(|(_, stage)| stage.template.as_deref().is_some_and(holds)).or_else(|| ran().next());
        stage.map(|(place, _)| place)
    }

    fn finding(&mut self, finding: &Finding<'_>) {
        self.page.finding(&format!("      {}", self.verdict.place_of(finding.path)), finding);
    }

    fn grants(&mut self) {
        let ObjectReport { request, decision, .. } = self.verdict;
        let object = decision.object.as_ref().map_or(Node::NULL, |object| object.root());
        let had_grant = !grants::held(self.pipeline, self.verdict, request.subject()).is_empty();
        let mut lines = grants::describe(self.pipeline, self.verdict, object, self.has_keys);
        let is_workload = self.stages.len() > 1;
        if lines.is_empty() && had_grant {
            lines.push("removed, since no Exemption covers this requester".into());
        } else if lines.is_empty() && is_workload && self.pipeline.exemption_set().issues_grants() {
            lines.push("none is issued".into());
        }
        let refusals: Vec<_> = self.verdict.findings().filter(|finding| finding.policy == HOST_POLICY).collect();
        if lines.is_empty() && refusals.iter().any(|finding| finding.effect == Effect::Denied) {
            lines.push("refused".into());
        }
        lines.iter().for_each(|line| self.page.line("  ", BOLD, "Grant", &format!(": {line}")));
        refusals.iter().for_each(|finding| self.finding(finding));
    }
}
