//! One object's verdict, in the terms that every report shares.

use stile_manifest::Manifest;
use stile_object::text::one_line;
use stile_object::{Request, workload};
use stile_pipeline::{Decision, Effect, Phase, Pipeline, Waiver, redact};
use stile_values::pointer;

use super::FailOn;
use super::workloads::Checked;

/// More than a kind, a namespace and a name can be. Some reports repeat the title for each finding.
const MAX_TITLE_BYTES: usize = 512;

pub struct Verdict<'a> {
    pub manifest: &'a Manifest,
    pub request: Request,
    /// Free of Secret data, except for its `object` and `patch`.
    pub decision: Decision,
    /// Where a kind that is no known workload seems to hold a pod template.
    pub unjudged_template: Option<String>,
    /// For a Kueue Workload, one for each WorkloadCheck.
    pub checks: Vec<Checked>,
    title: String,
    /// Where the object is in its document, which may be a review.
    object_path: String,
}

/// A violation, or the error of a policy.
pub struct Finding<'a> {
    pub policy: &'a str,
    /// None for an error.
    pub rule: Option<&'a str>,
    pub path: Option<&'a str>,
    pub message: &'a str,
    pub effect: Effect,
    pub exemption: Option<&'a Waiver>,
}

impl<'a> Verdict<'a> {
    pub async fn reach(pipeline: &Pipeline, manifest: &'a Manifest, request: Request, phase: Phase) -> Self {
        let mut decision = pipeline.review(&request, phase, None).await;
        redact::decision(&request, &mut decision);
        let templates = pipeline.workloads().templates(&request.head.group, &request.head.kind, request.subject());
        let is_unknown = decision.skipped.is_none() && templates.is_empty();
        let object = request.object.as_ref().filter(|_| is_unknown);
        let unjudged_template = object.and_then(|object| workload::find_template(object.root()));
        let (title, object_path) = (title(&request), object_path(manifest, &request));
        Self { manifest, request, decision, unjudged_template, checks: Vec::new(), title, object_path }
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding<'_>> {
        Finding::all(&self.decision)
    }

    /// The findings of the policies, and one for each check that is not Ready.
    pub fn all_findings(&self) -> impl Iterator<Item = Finding<'_>> {
        self.findings().chain(self.checks.iter().filter_map(Checked::finding))
    }

    fn a_check_has(&self, effect: Effect) -> bool {
        self.checks.iter().any(|checked| checked.effect() == Some(effect))
    }

    pub fn allowed(&self) -> bool {
        self.decision.allowed() && !self.a_check_has(Effect::Denied)
    }

    pub fn has_warnings(&self) -> bool {
        self.decision.has(Effect::Warned) || self.a_check_has(Effect::Warned) || self.unjudged_template.is_some()
    }

    pub fn fails(&self, fail_on: FailOn) -> bool {
        !self.allowed() || (fail_on == FailOn::Warn && self.has_warnings())
    }

    /// None for a cluster-scoped object.
    pub fn namespace(&self) -> Option<&str> {
        Some(&*self.request.head.namespace).filter(|name| !name.is_empty())
    }

    /// Such as `Deployment shop/web`.
    pub fn title(&self) -> String {
        self.title.clone()
    }

    /// The line of a field of the object, which may lie inside a review; without a field, of the document.
    pub fn line_of(&self, path: Option<&str>) -> usize {
        path.map_or(self.manifest.line, |path| self.manifest.line_of(&[&self.object_path, path].concat()))
    }

    /// The Helm template to point at, where the input itself is no file that anyone could open.
    pub fn template(&self) -> Option<&str> {
        self.manifest.origin.as_deref().filter(|_| self.manifest.source == "-")
    }

    /// `file:line: `, or the Helm template; nothing for an object of a cluster.
    pub fn place_of(&self, path: Option<&str>) -> String {
        match (self.template(), self.line_of(path)) {
            (Some(template), _) => format!("{template}: "),
            (None, 0) => String::new(),
            (None, line) => format!("{}:{line}: ", self.manifest.source),
        }
    }

    pub fn template_warning(&self) -> Option<String> {
        let path = self.unjudged_template.as_deref()?;
        Some(format!(
            "{} seems to hold a pod template at {}, which was not checked; add its kind to workloadKinds in the StileConfig",
            self.title(),
            pointer::field_path(path)
        ))
    }
}

fn title(request: &Request) -> String {
    let name = Some(request.display_name()).filter(|name| !name.is_empty()).unwrap_or("(no name)");
    let separator = if request.head.namespace.is_empty() { "" } else { "/" };
    one_line(format!("{} {}{separator}{name}", request.head.kind, request.head.namespace), MAX_TITLE_BYTES)
}

fn object_path(manifest: &Manifest, request: &Request) -> String {
    let document = manifest.doc.root();
    if !Request::is_request(document) {
        return String::new();
    }
    let envelope = if document.str_at("/kind").is_some() { "/request" } else { "" };
    [envelope, if request.object.is_some() { "/object" } else { "/oldObject" }].concat()
}

impl Finding<'_> {
    pub fn all(decision: &Decision) -> impl Iterator<Item = Finding<'_>> {
        let violations = decision.violations.iter().map(|violation| Finding {
            policy: &violation.policy,
            rule: Some(&violation.rule),
            path: violation.path.as_deref(),
            message: &violation.message,
            effect: violation.effect,
            exemption: violation.exemption.as_deref(),
        });
        violations.chain(decision.errors.iter().map(|error| Finding {
            policy: &error.policy,
            rule: None,
            path: None,
            message: &error.message,
            effect: error.effect,
            exemption: error.exemption.as_deref(),
        }))
    }

    /// `policy/rule`, or the policy alone for an error.
    pub fn id(&self) -> String {
        self.rule.map_or_else(|| self.policy.to_owned(), |rule| format!("{}/{rule}", self.policy))
    }

    /// The field, if there is one, the message, and any Exemption.
    pub fn detail(&self) -> String {
        let detail = match (self.rule, self.path.filter(|path| !path.is_empty())) {
            (None, _) => format!("the policy failed: {}", self.message),
            (_, Some(path)) => format!("{}: {}", pointer::field_path(path), self.message),
            (_, None) => self.message.to_owned(),
        };
        let Some(Waiver { name, owner, expires, is_unverified, .. }) = self.exemption else { return detail };
        let doubt = if *is_unverified { ", by an unverified grant" } else { "" };
        format!("{detail} (Exemption {name}, owner {owner}, expires {expires}{doubt})")
    }
}
