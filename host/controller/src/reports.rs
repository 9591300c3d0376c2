//! The background scan, and its `openreports.io` Reports: one for each namespace, and one for the cluster.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use stile_kube::{Api, ApiResource, Error, RepeatedErrorLog, Selection, page};
use stile_object::text::one_line;
use stile_object::{Request, Requester, key_of};
use stile_pipeline::{Decision, Effect, Phase, Pipeline, redact};
use stile_values::{Doc, Node, pointer};

use crate::{Replica, Scan, Scanned};

const API_VERSION: &str = "openreports.io/v1alpha1";
const MAX_RESULTS: usize = 1000;
/// etcd takes 1.5 MiB for an object.
const MAX_RESULTS_BYTES: usize = 512 << 10;
const MAX_MESSAGE_BYTES: usize = 1024;
const RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Report {
    summary: Summary,
    results: Vec<Doc>,
    bytes: usize,
}

#[derive(Default, Serialize)]
struct Summary {
    pass: usize,
    fail: usize,
    warn: usize,
    error: usize,
    skip: usize,
}

/// By namespace; the cluster's own is under the empty name.
type Reports = BTreeMap<String, Report>;

pub(crate) async fn keep(replica: &Replica) {
    let Some(interval) = replica.options.scan_interval else { return };
    let (mut error_log, mut serving) = (RepeatedErrorLog::new("scan the cluster"), replica.serving.subscribe());
    loop {
        let loaded = serving.wait_for(|serving| serving.as_ref().is_some_and(|serving| !serving.pipeline.is_loading()));
        let Ok(Some(current)) = loaded.await.map(|serving| serving.clone()) else { return };
        let result = scan_and_write(replica, &current.pipeline).await;
        drop(current);
        error_log.note(&result);
        if result.is_ok() {
            replica.last_scan.store(Timestamp::now().as_second(), Ordering::Relaxed);
        }
        tokio::time::sleep(if result.is_ok() { interval } else { interval.min(RETRY) }).await;
    }
}

async fn scan_and_write(replica: &Replica, pipeline: &Pipeline) -> Result<(), Error> {
    if replica.context.discovery().get("openreports.io", "Report").is_none() {
        return Err(Error::new("the cluster lacks the CRDs of openreports.io"));
    }
    let requester = Requester { username: "stile-scan".into(), groups: vec!["system:authenticated".into()] };
    let mut scan = Scan::new(&replica.context, pipeline, &[], &requester);
    let (mut reports, mut missed) = (Reports::new(), Vec::new());
    while let Some(scanned) = scan.next().await {
        match scanned {
            Scanned::Object { request, .. } => {
                let mut decision = pipeline.review(&request, Phase::Stored, None).await;
                redact::decision(&request, &mut decision);
                if !(decision.runs.is_empty() && decision.errors.is_empty() && decision.violations.is_empty()) {
                    reports.entry(request.head.namespace.clone()).or_default().add(&request, &decision);
                }
                // The leader's other work, and requests, share this thread.
                tokio::task::yield_now().await;
            }
            // Half a scan would make violations seem to come and go.
            Scanned::Missed(what, error) if error.code.is_none() && !what.starts_with('/') => return Err(error),
            Scanned::Missed(what, _) => missed.push(what),
        }
    }
    if !missed.is_empty() {
        tracing::warn!(
            "the reports leave out what Stile cannot read: {}",
            one_line(missed.join(", "), MAX_MESSAGE_BYTES)
        );
    }
    let (api, name) = (&replica.context.api, &replica.options.service);
    let of_cluster = reports.remove_entry("").into_iter().collect();
    write(api, ApiResource::known(API_VERSION, "Report"), name, reports).await?;
    write(api, ApiResource::known(API_VERSION, "ClusterReport"), name, of_cluster).await
}

impl Report {
    fn add(&mut self, request: &Request, decision: &Decision) {
        let mut passed: HashSet<&str> = decision.runs.iter().map(|run| &*run.policy).collect();
        for violation in &decision.violations {
            passed.remove(&*violation.policy);
            let (result, count) = match violation.effect {
                Effect::Denied | Effect::Audited => ("fail", &mut self.summary.fail),
                Effect::Warned => ("warn", &mut self.summary.warn),
                Effect::Waived | Effect::Tolerated | Effect::Baselined => ("skip", &mut self.summary.skip),
            };
            *count += 1;
            let entry = json!({"policy": &*violation.policy, "rule": violation.rule, "result": result});
            self.list(entry, request, violation.path.as_deref(), &violation.message);
        }
        for error in &decision.errors {
            passed.remove(&*error.policy);
            self.summary.error += 1;
            self.list(json!({"policy": &*error.policy, "result": "error"}), request, None, &error.message);
        }
        self.summary.pass += passed.len();
    }

    fn list(&mut self, mut entry: Value, request: &Request, path: Option<&str>, message: &str) {
        if self.results.len() == MAX_RESULTS || self.bytes > MAX_RESULTS_BYTES {
            return;
        }
        let head = &request.head;
        let reference = [
            ("apiVersion", head.api_version()),
            ("kind", head.kind.clone()),
            ("namespace", head.namespace.clone()),
            ("name", request.display_name().to_owned()),
            ("uid", request.subject().str_at("/metadata/uid").unwrap_or_default().to_owned()),
            ("fieldPath", one_line(path.map(pointer::field_path).unwrap_or_default(), MAX_MESSAGE_BYTES)),
        ];
        entry["resources"] = json!([Value::from_iter(reference.into_iter().filter(|(_, text)| !text.is_empty()))]);
        entry["message"] = one_line(message.to_owned(), MAX_MESSAGE_BYTES).into();
        entry["source"] = "stile".into();
        self.bytes += entry.to_string().len();
        if self.bytes <= MAX_RESULTS_BYTES {
            self.results.push(entry.into());
        }
    }

    fn is_stored_as(&self, stored: Node<'_>) -> bool {
        stored.get("summary") == Some(Doc::from(json!(self.summary)).root())
            && stored.get("results").unwrap_or(Node::NULL).items().eq(self.results.iter().map(Doc::root))
    }
}

/// Makes the stored reports of one kind equal `reports`, with no write to one that already does.
async fn write(api: &Api, resource: ApiResource, name: &str, mut reports: Reports) -> Result<(), Error> {
    let (selection, mut token) = (Selection::named(resource.clone(), "", name), None);
    loop {
        let stored = page(api, &selection, token.as_deref()).await?;
        for object in &stored.objects {
            let (namespace, _) = key_of(object.root());
            match reports.get(&namespace) {
                None => api.delete(&resource.path(&namespace, name)).await.or_else(unless_gone)?,
                Some(report) if report.is_stored_as(object.root()) => _ = reports.remove(&namespace),
                Some(_) => {}
            }
        }
        token = stored.next;
        if token.is_none() {
            break;
        }
    }
    // One namespace that refuses its report must not cost the others theirs.
    let mut refused = Vec::new();
    for (namespace, report) in reports {
        let results = report.results.iter().filter_map(|entry| serde_json::from_str(&entry.to_string()).ok());
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": resource.kind,
            "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": "stile"}},
            "summary": report.summary,
            "results": results.collect::<Vec<Value>>(),
        });
        match api.apply(&resource.path(&namespace, name), &object).await.or_else(unless_gone) {
            Err(error) if error.is_forbidden() => refused.push(error),
            result => result?,
        }
    }
    if let Some(first) = refused.first() {
        tracing::warn!("{} of the reports were refused, such as: {first}", refused.len());
    }
    Ok(())
}

/// A namespace may be deleted between the scan and the write.
fn unless_gone(error: Error) -> Result<(), Error> {
    if error.is_not_found() || error.to_string().contains("is being terminated") { Ok(()) } else { Err(error) }
}
