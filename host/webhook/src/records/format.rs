//! A record as a line of JSON. People keep these for years, so a version can only gain fields.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use stile_object::Request;
use stile_object::text::inert;
use stile_pipeline::{Decision, Effect, HOST_POLICY, Phase, PolicyError, Violation, Waiver, WorkloadRef, redact};
use stile_values::{Builder, Doc, PatchOp};

use super::Entry;

/// The value of the field `record`.
pub const RECORD_VERSION: &str = "stile.dev/v1";
/// The host's rule under which a record has the refusal of one of Stile's own resources.
pub const RESOURCE_RULE: &str = "resource";

/// One policy's part in a decision.
#[derive(Default)]
struct Part<'a> {
    name: &'a str,
    elapsed: Duration,
    patch: &'a [PatchOp],
    violations: Vec<&'a Violation>,
    errors: Vec<&'a PolicyError>,
}

pub(super) fn line(entry: Entry, with_request: bool) -> String {
    let Entry { time, phase, request, verdict, digests, is_workload, .. } = entry;
    let (allowed, mut decision, head) = (verdict.allowed(), verdict.decision, &request.head);
    decision.violations.extend(verdict.vetting.refusals.iter().map(|invalid| Violation {
        policy: HOST_POLICY.into(),
        rule: RESOURCE_RULE.into(),
        path: None,
        message: invalid.to_string(),
        effect: Effect::Denied,
        exemption: None,
    }));
    let workload = decision.waivers().next().map(|waiver| waiver.workload.clone());
    let workload = workload.or_else(|| WorkloadRef::likely_origin(request.subject()));
    let workload = workload.or_else(|| is_workload.then(|| WorkloadRef::of(&request)));
    let phase = match phase {
        Phase::Mutate => "mutate",
        Phase::Validate => "validate",
        Phase::Both | Phase::Stored => "admit",
    };
    let record = Doc::build(|out| {
        out.map(|out| {
            let time = format!("{time:.6}");
            texts(out, [("record", RECORD_VERSION), ("time", &time), ("uid", &head.uid), ("phase", phase)]);
            out.key("operation").string(head.operation.as_str());
            out.key("dryRun").bool(head.is_dry_run());
            out.key("allowed").bool(allowed);
            out.key("object").map(|out| object(out, &request));
            out.key("requester").map(|out| {
                out.key("user").string(head.username());
                out.key("groups").list(|out| head.groups().for_each(|group| out.string(group)));
            });
            let workload = workload.as_ref().map(WorkloadRef::to_string).unwrap_or_default();
            texts(out, [("workload", &workload), ("skipped", decision.skipped.as_deref().unwrap_or_default())]);
            out.key("policies").list(|out| {
                parts(&decision).iter().for_each(|part| out.map(|out| part.write(out, digests.get(part.name))));
            });
            if !decision.notes.is_empty() {
                out.key("notes").list(|out| decision.notes.iter().for_each(|note| out.string(note)));
            }
            // A TokenReview is all credential.
            if with_request && !head.is("authentication.k8s.io", "TokenReview") {
                out.key("request").node(without_secrets(&request).to_doc().root());
            }
        });
    });
    inert(&record.root().to_json()).into_owned() + "\n"
}

/// Those that are not empty.
fn texts<const N: usize>(out: &mut Builder, fields: [(&str, &str); N]) {
    fields.into_iter().filter(|(_, text)| !text.is_empty()).for_each(|(key, text)| out.key(key).string(text));
}

fn object(out: &mut Builder, request: &Request) {
    let (head, text) = (&request.head, |path| request.subject().str_at(path).unwrap_or_default());
    let namespace = if head.is("", "Namespace") { "" } else { &head.namespace };
    texts(out, [("apiVersion", &head.api_version()), ("kind", &head.kind), ("namespace", namespace)]);
    texts(out, [("name", request.name().unwrap_or_default()), ("generateName", text("/metadata/generateName"))]);
    texts(out, [("uid", text("/metadata/uid")), ("subresource", &head.subresource)]);
}

fn without_secrets(request: &Request) -> Request {
    let redacted = |object: &Arc<Doc>| Arc::new(redact::object(request, object).into_owned());
    let [object, old_object] = [&request.object, &request.old_object].map(|object| object.as_ref().map(redacted));
    Request { head: Arc::clone(&request.head), object, old_object }
}

/// Those that changed the object come first, in the order in which their patches apply.
fn parts(decision: &Decision) -> Vec<Part<'_>> {
    let mutators = decision.mutations.iter().map(|mutation| &mutation.policy);
    let names = mutators
        .chain(decision.runs.iter().map(|run| &run.policy))
        .chain(decision.violations.iter().map(|violation| &violation.policy))
        .chain(decision.errors.iter().map(|error| &error.policy));
    let (mut parts, mut places) = (Vec::new(), HashMap::new());
    for name in names {
        places.entry(name).or_insert_with(|| {
            parts.push(Part { name, ..Part::default() });
            parts.len() - 1
        });
    }
    decision.mutations.iter().for_each(|mutation| parts[places[&mutation.policy]].patch = &mutation.patch);
    decision.runs.iter().for_each(|run| parts[places[&run.policy]].elapsed += run.elapsed);
    decision.violations.iter().for_each(|violation| parts[places[&violation.policy]].violations.push(violation));
    decision.errors.iter().for_each(|error| parts[places[&error.policy]].errors.push(error));
    parts
}

impl Part<'_> {
    /// The weightiest thing that it did.
    fn result(&self) -> &'static str {
        let found = |effect: Effect| self.violations.iter().any(|it| it.effect == effect).then(|| effect.as_str());
        found(Effect::Denied)
            .or((!self.errors.is_empty()).then_some("failed"))
            .or_else(|| found(Effect::Waived))
            .or((!self.patch.is_empty()).then_some("changed"))
            .or_else(|| [Effect::Warned, Effect::Audited, Effect::Tolerated].into_iter().find_map(found))
            .unwrap_or("passed")
    }

    fn write(&self, out: &mut Builder, digest: Option<&Arc<str>>) {
        texts(out, [("name", self.name), ("digest", digest.map_or("", |it| it)), ("result", self.result())]);
        out.key("seconds").number(&format!("{:.6}", self.elapsed.as_secs_f64()));
        maps(out, "patch", self.patch, |out, op| {
            let name = match op {
                PatchOp::Add { .. } => "add",
                PatchOp::Replace { .. } => "replace",
                PatchOp::Remove { .. } => "remove",
            };
            out.key("op").string(name);
            out.key("path").string(op.path());
            op.value().into_iter().for_each(|value| out.key("value").node(value));
        });
        maps(out, "violations", &self.violations, |out, it| {
            texts(out, [("rule", &it.rule), ("path", it.path.as_deref().unwrap_or_default())]);
            finding(out, &it.message, it.effect, it.exemption.as_deref());
        });
        maps(out, "errors", &self.errors, |out, it| {
            out.key("kind").string(it.kind.as_str());
            finding(out, &it.message, it.effect, it.exemption.as_deref());
        });
    }
}

/// A list of maps, unless it would be empty.
fn maps<T>(out: &mut Builder, key: &str, items: &[T], write: impl Fn(&mut Builder, &T)) {
    if !items.is_empty() {
        out.key(key).list(|out| items.iter().for_each(|item| out.map(|out| write(out, item))));
    }
}

fn finding(out: &mut Builder, message: &str, effect: Effect, waiver: Option<&Waiver>) {
    texts(out, [("message", message), ("effect", effect.as_str())]);
    let Some(Waiver { name, owner, approval, expires, requester, .. }) = waiver else { return };
    out.key("exemption").map(|out| {
        texts(out, [("name", name), ("owner", owner), ("approval", approval.as_deref().unwrap_or_default())]);
        texts(out, [("expires", &expires.to_string()), ("requester", requester.as_deref().unwrap_or_default())]);
    });
}
