//! What a grant binds of a pod template.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use stile_values::{Builder, Doc, Kind, Node, diff, pointer};

use super::GRANT_ANNOTATION;

/// Below a template or a Pod.
pub(super) const GRANT_PATH: &str = "/metadata/annotations/stile.dev~1grant";
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// What controllers, and the API server for a Job, add to their copy of a template.
const CONTROLLER_LABELS: [&str; 6] = [
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
    "pod-template-hash",
    "rollouts-pod-template-hash",
];

/// The grant in a template or on a Pod, unverified.
pub fn grant_in(template: Node<'_>) -> Option<&str> {
    template.get("metadata")?.get("annotations")?.get(GRANT_ANNOTATION)?.as_str()
}

pub(super) fn digest_of(template: Node<'_>) -> String {
    let json = canonical(template, &CONTROLLER_LABELS, &[GRANT_ANNOTATION, RESTARTED_AT]).to_string();
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, json.as_bytes()))
}

pub(super) fn differ_only_in_grant(old: Node<'_>, new: Node<'_>) -> bool {
    let [old, new] = [old, new].map(|template| canonical(template, &[], &[GRANT_ANNOTATION]));
    old.root().flat() == new.root().flat()
}

/// Whether they differ only in what Kueue sets when it starts a Job, and takes back when it stops one.
pub(super) fn differ_only_in_placement(old: Node<'_>, new: Node<'_>) -> bool {
    const PLACEMENT: [&str; 5] =
        ["/metadata", "/spec/affinity", "/spec/nodeSelector", "/spec/schedulingGates", "/spec/tolerations"];
    diff(old, new).iter().all(|op| PLACEMENT.iter().any(|place| pointer::below(op.path(), place).is_some()))
}

/// One spelling for a template: sorted, with no nulls, and with its labels and annotations always there.
fn canonical(template: Node<'_>, labels_left_out: &[&str], annotations_left_out: &[&str]) -> Doc {
    let metadata = template.get("metadata").unwrap_or(Node::NULL);
    Doc::build(|out| {
        out.list(|out| {
            write_map(template, &["metadata"], out);
            write_map(metadata, &["labels", "annotations"], out);
            write_map(metadata.get("labels").unwrap_or(Node::NULL), labels_left_out, out);
            write_map(metadata.get("annotations").unwrap_or(Node::NULL), annotations_left_out, out);
        });
    })
}

fn write_map(map: Node<'_>, left_out: &[&str], out: &mut Builder) {
    let mut entries: Vec<_> =
        map.entries().filter(|(key, value)| !value.is_null() && !left_out.contains(key)).collect();
    entries.sort_by_key(|(key, _)| *key);
    out.map(|out| entries.into_iter().for_each(|(key, value)| write(value, out.key(key))));
}

fn write(node: Node<'_>, out: &mut Builder) {
    match node.kind() {
        Kind::Map => write_map(node, &[], out),
        Kind::List => out.list(|out| node.items().for_each(|item| write(item, out))),
        _ => out.node(node),
    }
}
