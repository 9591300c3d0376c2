//! Refusing, at `kubectl apply`, a resource that is plainly wrong, and warning as `stile lint` does.

use std::sync::Arc;

use jiff::Timestamp;
use stile_api::{Invalid, MAX_MODULE_BYTES, ModuleRef, PolicySpec, Resource, ResourceKind, Spec};
use stile_cluster::{Replica, Stored};
use stile_object::Request;
use stile_pipeline::{Bound, Broken, check_exemption};
use stile_webhook::Vetting;
use tokio::sync::Semaphore;

use crate::lint::{self, Warning};
use crate::load::stored::{admit_policy, check_team_count};
use crate::load::{Loader, policy_name, verifier};

/// Anyone who may write a WasmPolicy can ask for this work.
static TURNS: Semaphore = Semaphore::const_new(2);

pub async fn resource(replica: &Replica, loader: &Arc<Loader>, request: &Request) -> Vetting {
    let mut vetting = Vetting::default();
    // A resource that is wrong already can still be labelled, and lose its finalizers.
    let is_same_spec =
        request.old_object.as_ref().is_some_and(|old| old.root().get("spec") == request.subject().get("spec"));
    if let Some(kind) = ResourceKind::named(&request.head.kind).filter(|_| !is_same_spec) {
        match check(kind, replica, loader, request).await {
            Ok(warnings) => vetting.warnings.extend(warnings.iter().map(|warning| warning.invalid.to_string())),
            Err(invalid) => vetting.refusals.push(invalid),
        }
    }
    vetting
}

async fn check(
    kind: ResourceKind,
    replica: &Replica,
    loader: &Arc<Loader>,
    request: &Request,
) -> Result<Vec<Warning>, Invalid> {
    let resource = Resource::read(request.subject())?;
    if kind == ResourceKind::StileConfig {
        let configs = replica.resources.of_kind(kind);
        return match configs.first().filter(|first| first.name() != resource.name && request.old_object.is_none()) {
            Some(first) => Err(Invalid::new("", format!("there is already a StileConfig, {}", first.name()))),
            None => Ok(Vec::new()),
        };
    }
    if kind == ResourceKind::WasmPolicy && request.old_object.is_none() {
        let policies = replica.resources.of_kind(kind);
        check_team_count(policies.iter().filter(|policy| policy.namespace() == request.head.namespace).count())?;
    }
    let pipeline = replica.pipeline();
    let config = pipeline.as_ref().map(|pipeline| pipeline.config().clone()).unwrap_or_default();
    let mut policies = pipeline.map(|pipeline| pipeline.policies().to_vec()).unwrap_or_default();
    if let Spec::Exemption(spec) = &resource.spec {
        check_exemption(spec, &config, Timestamp::now())?;
        let stored =
            [ResourceKind::ClusterWasmPolicy, ResourceKind::WasmPolicy].map(|kind| replica.resources.of_kind(kind));
        let name =
            |stored: &Stored| policy_name(stored.name(), Some(stored.namespace()).filter(|name| !name.is_empty()));
        let declared: Vec<String> = stored.iter().flatten().map(name).collect();
        return Ok(lint::of_exemption(spec, &policies, &declared, Timestamp::now()));
    }
    let team = (kind == ResourceKind::WasmPolicy).then_some(&*request.head.namespace);
    let (name, team) = (policy_name(&resource.name, team).into(), team.map(Into::into));
    let spec = admit_policy(resource, &config)?;
    let bound = if let ModuleRef::Oci(_) = spec.module {
        verifier(&spec.module, &spec.verify).map_err(|fault| fault.invalid)?;
        Bound { name, team, spec, policy: Arc::new(Broken::still_loading()), digest: None }
    } else {
        let Some(loaded) = load_builtin(Arc::clone(loader), spec).await else { return Ok(Vec::new()) };
        Bound { name, team, ..loaded? }
    };
    policies.retain(|other| other.name != bound.name);
    policies.push(bound.clone());
    Ok(lint::of_policy(&bound, &policies))
}

/// None if the attempt itself broke down.
async fn load_builtin(loader: Arc<Loader>, spec: Arc<PolicySpec>) -> Option<Result<Bound, Invalid>> {
    let turn = TURNS.acquire().await;
    let load = move || {
        let _turn = turn;
        loader.module(&spec.module, &spec.verify, MAX_MODULE_BYTES)?.configure("".into(), None, spec)
    };
    Some(tokio::task::spawn_blocking(load).await.ok()?.map_err(|fault| fault.invalid))
}
