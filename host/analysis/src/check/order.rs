//! Which objects must be stored before those after them are judged.

use std::sync::mpsc::{Receiver, Sender, channel};

use stile_api::KindPattern;
use stile_manifest::Manifest;
use stile_object::{Request, kinds};
use stile_pipeline::Pipeline;
use stile_values::Node;

/// No later object starts until this is dropped.
pub type Barrier = Option<Sender<()>>;

/// The kinds of which a review may read stored objects.
pub fn kinds_read_by(pipeline: &Pipeline) -> Vec<KindPattern> {
    let mut kinds = Vec::new();
    for allowed in pipeline.policies().iter().map(|loaded| &loaded.spec.capabilities) {
        for pattern in &allowed.lookup {
            // Only a CRD tells which kind of its group a plural stands for.
            let kind = pattern.kind.clone().filter(|_| pattern.resource().is_none());
            kinds.push(KindPattern { group: pattern.group.clone(), kind });
        }
        if allowed.authorizer {
            kinds.push(KindPattern { group: Some("rbac.authorization.k8s.io".into()), kind: None });
        }
    }
    // An Exemption for a workload finds it through these.
    if !pipeline.exemption_set().exemptions.is_empty() {
        kinds.extend([KindPattern::exactly("apps", "ReplicaSet"), KindPattern::exactly("batch", "Job")]);
    }
    kinds
}

/// Each of `manifests`, as soon as all earlier ones of the kinds in `read` are done.
pub fn when_ready(manifests: &[Manifest], read: Vec<KindPattern>) -> impl Iterator<Item = (&Manifest, Barrier)> + Send {
    let mut last: Option<Receiver<()>> = None;
    manifests.iter().map(move |manifest| {
        if let Some(barrier) = last.take() {
            _ = barrier.recv();
        }
        let barrier;
        (barrier, last) = read.iter().any(|pattern| may_be_of(pattern, manifest.doc.root())).then(channel).unzip();
        (manifest, barrier)
    })
}

fn may_be_of(pattern: &KindPattern, document: Node<'_>) -> bool {
    let text = |path: &str| document.str_at(path).unwrap_or_default();
    Request::is_request(document) || pattern.matches(kinds::split_api_version(text("/apiVersion")).0, text("/kind"))
}
