//! Puts a webhook server in the way of a cluster's writes.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Cluster;
use crate::{Certificate, wait_until};

const PHASES: [(&str, &str); 2] =
    [("mutate", "MutatingWebhookConfiguration"), ("validate", "ValidatingWebhookConfiguration")];

impl Cluster {
    /// Sends every create and update, in every namespace, to `/mutate` and `/validate` at `address`,
    /// failing closed. It replaces an earlier registration, and returns once both are in force.
    pub fn register(&self, address: SocketAddr, certificate: &Certificate) {
        // The port tells this registration from earlier ones in the API server's metrics.
        let name = |phase: &str| format!("{phase}-{}.stile.dev", address.port());
        let configurations = PHASES
            .map(|(phase, kind)| configuration(kind, &name(phase), &format!("https://{address}/{phase}"), certificate));
        self.apply(&configurations).expect_code(0);
        let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}});
        wait_until("the API server to call both webhooks", || {
            _ = self.create("/api/v1/namespaces/default/configmaps?dryRun=All", &probe);
            let metrics = self.site.get("/metrics").unwrap_or_default();
            PHASES.iter().all(|(phase, _)| metrics.contains(&name(phase)))
        });
    }
}

fn configuration(kind: &str, name: &str, url: &str, certificate: &Certificate) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": "stile"},
        "webhooks": [{
            "name": name,
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(&certificate.pem)},
            "rules": [{
                "apiGroups": ["*"],
                "apiVersions": ["*"],
                "resources": ["*", "pods/ephemeralcontainers", "pods/resize"],
                "operations": ["CREATE", "UPDATE"],
            }],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
        }],
    })
}
