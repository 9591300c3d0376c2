//! What a grant binds of a pod template.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use stile_object::Request;
use stile_values::{Builder, Doc, Edit, Kind, Node, Quantity, apply, diff, pointer};

use super::GRANT_ANNOTATION;
use super::defaults::is_implied;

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

/// What decoding gives every PodSpec. A cluster's grant binds these, and one that was issued for a file does not.
const SPEC_DEFAULTS: [(&str, &str); 5] = [
    ("/spec/dnsPolicy", r#""ClusterFirst""#),
    ("/spec/restartPolicy", r#""Always""#),
    ("/spec/schedulerName", r#""default-scheduler""#),
    ("/spec/securityContext", "{}"),
    ("/spec/terminationGracePeriodSeconds", "30"),
];

/// The digest that a new grant gets.
pub(super) fn digest_of(request: &Request, template: Node<'_>) -> String {
    let digest = if request.head.is_undecoded { digest_without_defaults } else { digest_as_given };
    digest(request.subject(), template)
}

fn digest_without_defaults(workload: Node<'_>, template: Node<'_>) -> String {
    let defaults =
        SPEC_DEFAULTS.iter().filter(|(path, json)| template.at(path).is_some_and(|at| at.to_json() == *json));
    let removals: Vec<Edit> = defaults.map(|(path, _)| Edit::Remove { path: (*path).into() }).collect();
    let written = apply(template, &removals).ok();
    digest_as_given(workload, written.as_ref().map_or(template, Doc::root))
}

/// The grant may have been issued before the template was decoded, as for a file or a review written by hand.
pub(super) fn has_digest(request: &Request, template: Node<'_>, digest: &str) -> bool {
    [digest_as_given, digest_without_defaults].iter().any(|digest_of| digest == digest_of(request.subject(), template))
}

fn digest_as_given(workload: Node<'_>, template: Node<'_>) -> String {
    let mut json = canonical(template, &CONTROLLER_LABELS, &[GRANT_ANNOTATION, RESTARTED_AT]).to_string();
    // A StatefulSet's claims take the place of the template's volumes of the same names.
    let claims = workload.at("/spec/volumeClaimTemplates").unwrap_or(Node::NULL).items();
    json.extend(claims.filter_map(|claim| claim.at("/metadata/name")).map(Node::to_json));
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

/// One spelling for a template: sorted, with no nulls or defaults, and with its labels and annotations always there.
fn canonical(template: Node<'_>, labels_left_out: &[&str], annotations_left_out: &[&str]) -> Doc {
    let metadata = template.get("metadata").unwrap_or(Node::NULL);
    Doc::build(|out| {
        out.list(|out| {
            write_map("template", template, &["metadata"], out);
            write_map("metadata", metadata, &["labels", "annotations"], out);
            for (field, left_out) in [("labels", labels_left_out), ("annotations", annotations_left_out)] {
                write_map(field, metadata.get(field).unwrap_or(Node::NULL), left_out, out);
            }
        });
    })
}

fn write_map(field: &str, map: Node<'_>, left_out: &[&str], out: &mut Builder) {
    let counts = |(key, value): &(&str, Node<'_>)| !left_out.contains(key) && !is_implied(field, map, key, *value);
    let mut entries: Vec<_> = map.entries().filter(counts).collect();
    entries.sort_by_key(|(key, _)| *key);
    out.map(|out| {
        for (key, value) in entries {
            let is_amount = matches!((field, key), ("limits" | "requests", _) | ("emptyDir", "sizeLimit"));
            match is_amount.then(|| value.to_json().trim_matches('"').parse::<Quantity>()) {
                Some(Ok(amount)) => out.key(key).string(&amount.nanos().to_string()),
                _ => write(key, value, out.key(key)),
            }
        }
    });
}

fn write(field: &str, node: Node<'_>, out: &mut Builder) {
    match node.kind() {
        Kind::Map => write_map(field, node, &[], out),
        Kind::List => out.list(|out| node.items().for_each(|item| write(field, item, out))),
        _ => out.node(node),
    }
}
