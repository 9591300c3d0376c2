//! What Exemptions are judged against, beside the request.

use std::sync::Arc;

use futures::future::BoxFuture;
use stile_api::{ConfigSpec, Operation};
use stile_object::workload::{Template, Workloads};
use stile_object::{Request, WorkloadRef};
use stile_values::Doc;

use crate::ExemptionSet;

/// What must be known of the cluster.
pub trait Cluster: Sync {
    fn namespace(&self, name: &str) -> Option<Arc<Doc>>;

    fn has_resource(&self, group: &str, resource: &str) -> bool;

    /// What controls a ReplicaSet or a Job, if anything does. None if that is not known.
    fn controller_of<'a>(
        &'a self,
        namespace: &'a str,
        object: &'a WorkloadRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Option<Option<WorkloadRef>>>;
}

#[derive(Clone, Copy)]
pub struct Environment<'p> {
    pub exemption_set: &'p ExemptionSet,
    pub config: &'p ConfigSpec,
    pub workloads: &'p Workloads,
    pub cluster: &'p dyn Cluster,
}

/// The pod templates of a workload that is being created or updated.
pub fn templates_written_by<'r>(workloads: &Workloads, request: &'r Request) -> Vec<Template<'r>> {
    let head = &request.head;
    if !head.subresource.is_empty() || !matches!(head.operation, Operation::Create | Operation::Update) {
        return Vec::new();
    }
    workloads.templates(&head.group, &head.kind, request.subject())
}
