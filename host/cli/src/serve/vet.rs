//! Refusing, at `kubectl apply`, a resource that is plainly wrong.

use std::sync::Arc;

use jiff::Timestamp;
use stile_api::{Invalid, ModuleRef, Resource, ResourceKind, Spec, with_dropped_nulls};
use stile_cluster::Replica;
use stile_object::{Request, kinds};
use stile_pipeline::check_exemption;
use stile_values::Doc;
use stile_webhook::Vetting;
use tokio::sync::Semaphore;

use crate::load::checks::in_module;
use crate::load::stored::{admit_policy, check_team_count, refuse_file};
use crate::load::{Loader, verifier};

/// Anyone who may write a WasmPolicy can ask for this work.
static TURNS: Semaphore = Semaphore::const_new(2);

pub async fn resource(replica: &Replica, loader: &Arc<Loader>, request: &Request) -> Vetting {
    let mut vetting = Vetting::default();
    // A resource that is wrong already can still be labelled, and lose its finalizers.
    let is_same_spec =
        request.old_object.as_ref().is_some_and(|old| old.root().get("spec") == request.subject().get("spec"));
    if let Some(kind) = ResourceKind::named(&request.head.kind).filter(|_| !is_same_spec) {
        vetting.refusals.extend(check(kind, replica, loader, request, &mut vetting.warnings).await.err());
    }
    vetting
}

async fn check(
    kind: ResourceKind,
    replica: &Replica,
    loader: &Arc<Loader>,
    request: &Request,
    warnings: &mut Vec<String>,
) -> Result<(), Invalid> {
    let resource = Resource::read(with_dropped_nulls(request.subject()).as_ref().map_or(request.subject(), Doc::root))?;
    if kind == ResourceKind::StileConfig {
        let configs = replica.resources.of_kind(kind);
        return match configs.first().filter(|first| first.name() != resource.name && request.old_object.is_none()) {
            Some(first) => Err(Invalid::new("", format!("there is already a StileConfig, {}", first.name()))),
            None => Ok(()),
        };
    }
    if kind == ResourceKind::WasmPolicy && request.old_object.is_none() {
        let policies = replica.resources.of_kind(kind);
        check_team_count(policies.iter().filter(|policy| policy.namespace() == request.head.namespace).count())?;
    }
    let config = replica.pipeline().map(|pipeline| pipeline.config().clone()).unwrap_or_default();
    if let Spec::Check(spec) = resource.spec {
        let loader = Arc::clone(loader);
        return in_turn(move || {
            spec.checks.iter().enumerate().try_for_each(|(place, entry)| {
                let checked = match entry.module {
                    ModuleRef::Builtin(_) => loader.check_module("", entry).map(drop),
                    _ => verifier(&entry.module, &entry.verify).map(drop).map_err(|fault| fault.invalid),
                };
                refuse_file(&entry.module).and(checked).map_err(|invalid| in_module(place, invalid))
            })
        })
        .await;
    }
    if let Spec::Exemption(spec) = &resource.spec {
        return check_exemption(spec, &config, Timestamp::now());
    }
    let spec = admit_policy(resource, &config)?;
    let is_subresource = |kind: &str| kinds::SUBRESOURCE_KINDS.iter().any(|(known, ..)| *known == kind);
    let named = spec.matching.kinds.iter().filter(|pattern| !pattern.kind.as_deref().is_some_and(is_subresource));
    let unknown = named.filter(|pattern| !replica.context.has_kind(pattern));
    warnings.extend(unknown.map(|pattern| format!("match.kinds: the cluster has no kind {pattern}")));
    if let ModuleRef::Oci(_) = spec.module {
        if spec.fails_closed() && spec.matching.kinds.is_empty() {
            warnings.push(
                "set match.kinds: without it, a module that cannot be pulled refuses writes of every kind".into(),
            );
        }
        return verifier(&spec.module, &spec.verify).map(drop).map_err(|fault| fault.invalid);
    }
    let loader = Arc::clone(loader);
    let load = move || loader.module(&spec.module, &spec.verify, false)?.configure("".into(), None, spec).map(drop);
    in_turn(move || load().map_err(|fault| fault.invalid)).await
}

async fn in_turn(load: impl FnOnce() -> Result<(), Invalid> + Send + 'static) -> Result<(), Invalid> {
    let turn = TURNS.acquire().await;
    tokio::task::spawn_blocking(move || (load(), turn).0).await.unwrap_or(Ok(()))
}
