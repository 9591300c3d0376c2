//! Writing one check's entry in a Workload's status.

use jiff::Timestamp;
use serde_json::{Value, json};
use stile_gate::{CheckResult, State, Workload, items, text};
use stile_kube::{Api, Error, Watch};
use stile_values::Node;

/// Writes by server-side apply, which leaves all other fields alone, and only onto the very version that was read:
/// a Ready must not land after an eviction. The watch's copy has the result at once.
pub(crate) async fn apply_status(
    api: &Api,
    watch: &Watch,
    object: Node<'_>,
    manager: &str,
    status: Value,
) -> Result<(), Error> {
    let metadata =
        |key: &str| object.get("metadata").map_or("", |all| all.get(key).and_then(Node::as_str).unwrap_or_default());
    let patch = json!({
        "apiVersion": text(object, "/apiVersion"),
        "kind": text(object, "/kind"),
        "metadata": {"name": metadata("name"), "uid": metadata("uid"), "resourceVersion": metadata("resourceVersion")},
        "status": status,
    });
    let path = watch.selection().resource.path(metadata("namespace"), metadata("name")) + "/status";
    watch.remember(&api.apply_as(manager, &path, &patch).await?);
    Ok(())
}

/// The entry that says `verdict`; none if the Workload is to stay as it is.
pub(crate) fn entry(workload: Workload<'_>, check: &str, verdict: &CheckResult) -> Option<Value> {
    let (old, old_state) = (workload.check(check)?, workload.state(check));
    let has_updates = items(old, "/podSetUpdates").next().is_some();
    let is_settled = match (old_state, verdict.state) {
        (State::Ready, State::Ready) => true,
        // A job that runs cannot wait, and a module's passing failure is no reason to stop it.
        (State::Ready, State::Pending) => workload.is_admitted(),
        (State::Pending, State::Pending) => text(old, "/message") == verdict.message && !has_updates,
        _ => false,
    };
    if is_settled {
        return None;
    }
    let since = old.str_at("/lastTransitionTime").filter(|_| old_state == verdict.state).map(str::to_owned);
    let mut entry = json!({
        "name": check,
        "state": verdict.state.as_str(),
        "message": verdict.message,
        "lastTransitionTime": since.unwrap_or_else(|| format!("{:.0}", Timestamp::now())),
    });
    // To leave the field out would not remove it once Kueue has applied it too.
    if has_updates || !verdict.pod_set_updates.is_empty() {
        entry["podSetUpdates"] = json!(verdict.pod_set_updates);
    }
    if verdict.state == State::Retry {
        entry["requeueAfterSeconds"] =
            json!(i32::try_from(verdict.after.unwrap_or_default().as_secs()).unwrap_or(i32::MAX));
    }
    Some(entry)
}
