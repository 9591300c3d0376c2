//! Joining pod set updates, and catching the conflicts for which Kueue would fail the Workload for good.

use stile_values::Node;

use crate::input::PodSet;
use crate::workload::{items, text};
use crate::{GROUP, PodSetUpdate, Workload};

const MAX_TOLERATIONS: usize = 8;
/// A Job's template has these, and Kueue leaves them out of the Workload's.
const HIDDEN_LABELS: [&str; 3] = ["job-name", "controller-uid", "batch.kubernetes.io/controller-uid"];

/// Adds `update` to `all`, which keeps one for each pod set, since Kueue reads only the first.
pub(crate) fn add(
    all: &mut Vec<PodSetUpdate>,
    update: PodSetUpdate,
    pod_sets: &[PodSet<'_>],
    workload: Workload<'_>,
    check: &str,
) -> Result<(), String> {
    let name = update.name.clone();
    let pod_set = pod_sets.iter().find(|pod_set| pod_set.name == name);
    let template =
        pod_set.ok_or_else(|| format!("it updates the pod set {name:?}, which the Workload lacks"))?.template.root();
    let place = all.iter().position(|known| known.name == name).unwrap_or_else(|| {
        all.push(PodSetUpdate { name: name.clone(), ..PodSetUpdate::default() });
        all.len() - 1
    });
    let joined = &mut all[place];
    let maps = [
        ("labels", "/metadata/labels", update.labels, &mut joined.labels),
        ("annotations", "/metadata/annotations", update.annotations, &mut joined.annotations),
        ("nodeSelector", "/spec/nodeSelector", update.node_selector, &mut joined.node_selector),
    ];
    for (field, in_template, new, known) in maps {
        for (key, value) in new {
            let differs =
                |map: Option<Node<'_>>| map.and_then(|map| map.get(&key)?.as_str()).is_some_and(|set| set != value);
            let mut others =
                workload.checks().filter(|other| text(*other, "/name") != check && text(*other, "/state") == "Ready");
            let other = others.find(|other| {
                items(*other, "/podSetUpdates")
                    .any(|theirs| text(theirs, "/name") == name && differs(theirs.get(field)))
            });
            let rival = match other {
                Some(other) => format!("the check {}", text(other, "/name")),
                None if differs(template.at(in_template)) => "its template or flavor".into(),
                None if known.get(&key).is_some_and(|set| *set != value) => "an earlier update".into(),
                None if field != "nodeSelector" && key.starts_with(&format!("{GROUP}/")) => "Kueue's own keys".into(),
                None if field == "labels" && HIDDEN_LABELS.contains(&&*key) => "a Job's own labels".into(),
                None => {
                    known.insert(key, value);
                    continue;
                }
            };
            return Err(format!("its update of {field} {key:?} in the pod set {name} conflicts with {rival}"));
        }
    }
    for toleration in update.tolerations {
        if !joined.tolerations.contains(&toleration) {
            joined.tolerations.push(toleration);
        }
        if joined.tolerations.len() > MAX_TOLERATIONS {
            return Err(format!(
                "it adds more than Kueue's limit of {MAX_TOLERATIONS} tolerations to the pod set {name}"
            ));
        }
    }
    Ok(())
}
