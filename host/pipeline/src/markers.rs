//! Pointing out what was put on a workload's own metadata, where its Pods never get it.

use stile_object::Request;
use stile_object::workload::Template;

use crate::grant::{GRANT_ANNOTATION, grant_in};
use crate::review::Review;
use crate::select::label;

impl Review<'_> {
    pub(crate) fn note_misplaced(&mut self, request: &Request, template: &Template<'_>) {
        let (workload, kind) = (request.subject(), &request.head.kind);
        let place = stile_values::pointer::field_path(&template.path);
        if grant_in(workload).is_some() && grant_in(template.node).is_none() {
            self.decision.notes.push(format!(
                "the annotation {GRANT_ANNOTATION} on the {kind}'s own metadata does not reach its Pods; \
                 Stile writes grants into {place} itself"
            ));
        }
        for bound in &self.pipeline.selecting_pods {
            let selector = &bound.spec.matching.object_selector;
            let is_misplaced = |key: &&String| label(template.node, key).is_none() && label(workload, key).is_some();
            let keys = selector.match_labels.keys().chain(selector.match_expressions.iter().map(|entry| &entry.key));
            let Some(key) = keys.into_iter().find(is_misplaced).filter(|_| bound.reaches(request.scope())) else {
                continue;
            };
            let if_moved = selector.matches(|key| label(template.node, key).or_else(|| label(workload, key)));
            if if_moved != selector.matches(|key| label(template.node, key)) {
                self.decision.notes.push(format!(
                    "the policy {} goes by the label {key}, which on the {kind}'s own metadata does not reach its Pods; \
                     put it in {place}.metadata.labels",
                    bound.name
                ));
            }
        }
    }
}
