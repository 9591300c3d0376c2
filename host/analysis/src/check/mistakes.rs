//! Slips in a manifest that would take it, or a part of it, past the policies.

use stile_manifest::Manifest;
use stile_object::Request;
use stile_object::schema::decode::{Unknown, UnknownField, unknown_fields};
use stile_pipeline::{Decision, Effect, HOST_POLICY, Pipeline, Violation};
use stile_values::pointer::field_path;

use crate::inputs::place_at;

#[derive(Default)]
pub struct Mistakes {
    /// With any of these the object gets no verdict. Each starts with its place.
    pub problems: Vec<String>,
    warnings: Vec<Violation>,
    notes: Vec<String>,
}

impl Mistakes {
    /// `request` is the one that was made of `manifest`.
    pub fn find(manifest: &Manifest, request: &Request, pipeline: &Pipeline) -> Self {
        let (mut found, head, object) = (Self::default(), &request.head, request.subject());
        if !head.is_undecoded {
            return found;
        }
        let problem = |path: &str, text: &str| format!("{}: {}: {text}", place_at(manifest, path), field_path(path));
        for UnknownField { path, why } in unknown_fields(object, &pipeline.context().schemas()) {
            match why {
                Unknown::Misspelt(name) => found.problems.push(problem(&path, &format!("no such field; write {name}"))),
                Unknown::Misplaced(place) => found.warn(path, format!("no such field here; there is one {place}")),
                Unknown::Pruned => found.warn(path, "the CRD has no such field, so no policy sees it".into()),
                Unknown::Newer => {
                    found.notes.push(format!("Stile knows no field {}, and left it as it is", field_path(&path)))
                }
            }
        }
        if let Some(path) = pipeline.workloads().missing_containers(&head.group, &head.kind, object) {
            let text = format!("the {} has no containers here, so there is no Pod to judge", head.kind);
            found.problems.push(problem(&path, &text));
        }
        found
    }

    fn warn(&mut self, path: String, message: String) {
        self.warnings.push(Violation {
            policy: HOST_POLICY.into(),
            rule: "unknown-field".into(),
            path: Some(path),
            message,
            effect: Effect::Warned,
            exemption: None,
        });
    }

    pub fn add_to(self, decision: &mut Decision) {
        decision.violations.extend(self.warnings);
        decision.notes.extend(self.notes);
    }
}
