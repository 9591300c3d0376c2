//! What the server asks of the place where it runs, such as a cluster.

use std::time::Instant;

use futures::future::BoxFuture;
use stile_api::{API_VERSION, Invalid, Operation};
use stile_object::Request;
use stile_pipeline::{Decision, Phase};

pub trait Environment: Send + Sync {
    /// Why the server should not be sent reviews yet.
    fn unready(&self) -> Option<&'static str>;

    /// Read at each scrape.
    fn gauges(&self) -> Vec<Gauge>;

    /// Hears of each decision. It must not wait.
    fn note(&self, _decision: &Decision) {}

    /// Checks one of Stile's own resources as it is created or updated.
    fn vet<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Vetting>;
}

/// Several with one name form a family.
pub struct Gauge {
    /// Without `stile_`. One that ends in `_total` is exposed as a counter.
    pub name: &'static str,
    pub help: &'static str,
    pub labels: Vec<(&'static str, String)>,
    pub value: i64,
}

#[derive(Default)]
pub struct Vetting {
    pub refusals: Vec<Invalid>,
    pub warnings: Vec<String>,
}

/// Nothing, unless the request writes one of Stile's own resources.
pub(crate) async fn vet(
    environment: Option<&dyn Environment>,
    request: &Request,
    phase: Phase,
    deadline: Instant,
) -> Vetting {
    let Some(environment) = environment.filter(|_| phase.validates() && writes_own_resource(request)) else {
        return Vetting::default();
    };
    // A refusal here could keep an operator from mending the policy that makes the server slow.
    tokio::time::timeout_at(deadline.into(), environment.vet(request)).await.unwrap_or_else(|_| Vetting {
        refusals: Vec::new(),
        warnings: vec!["Stile ran out of time to check this resource; its status will say whether it works".into()],
    })
}

fn writes_own_resource(request: &Request) -> bool {
    let head = &request.head;
    API_VERSION.split_once('/').is_some_and(|(group, _)| head.group == group)
        && head.subresource.is_empty()
        && matches!(head.operation, Operation::Create | Operation::Update)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;
    use stile_values::Doc;

    use super::*;

    /// Refuses everything, and takes for ever over a resource named `slow`.
    struct Strict;

    impl Environment for Strict {
        fn unready(&self) -> Option<&'static str> {
            None
        }

        fn gauges(&self) -> Vec<Gauge> {
            Vec::new()
        }

        fn vet<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Vetting> {
            Box::pin(async move {
                if request.name() == Some("slow") {
                    std::future::pending::<()>().await;
                }
                Vetting { refusals: vec![Invalid::new("/spec", "no")], warnings: Vec::new() }
            })
        }
    }

    async fn vetted(phase: Phase, operation: &str, group: &str, subresource: &str, name: &str) -> Vetting {
        let (kind, object) = (json!({"group": group, "kind": "WasmPolicy"}), json!({"metadata": {"name": name}}));
        let request = json!({
            "operation": operation, "kind": kind, "subResource": subresource, "object": object, "oldObject": object,
        });
        let request = Request::read(Doc::from(request).root()).unwrap();
        vet(Some(&Strict), &request, phase, Instant::now() + Duration::from_millis(10)).await
    }

    #[tokio::test]
    async fn only_writes_of_stiles_own_resources_are_vetted_and_only_when_validating() {
        for (phase, operation, group, subresource, refusals) in [
            (Phase::Validate, "CREATE", "stile.dev", "", 1),
            (Phase::Both, "UPDATE", "stile.dev", "", 1),
            (Phase::Mutate, "CREATE", "stile.dev", "", 0),
            (Phase::Validate, "DELETE", "stile.dev", "", 0),
            (Phase::Validate, "UPDATE", "stile.dev", "status", 0),
            (Phase::Validate, "CREATE", "apps", "", 0),
        ] {
            let vetting = vetted(phase, operation, group, subresource, "quick").await;
            assert_eq!(vetting.refusals.len(), refusals, "{operation} {group} {subresource}");
        }
    }

    #[tokio::test]
    async fn past_the_deadline_a_resource_is_allowed_with_a_warning() {
        let vetting = vetted(Phase::Validate, "CREATE", "stile.dev", "", "slow").await;
        assert!(vetting.refusals.is_empty() && vetting.warnings[0].contains("ran out of time"));
    }
}
