//! Kueue's AdmissionCheck protocol, so that a check is one function of a policy. [`Gate`] decides, with no cluster.

mod answer;
mod gate;
mod input;
mod pods;
mod reserved;
mod updates;
mod waits;
mod workload;

pub use answer::{PodSetUpdate, State, Toleration};
pub use gate::{CheckResult, Gate, depend_on_each_other};
pub use input::Situation;
pub use reserved::{Reserved, is_workload};
pub use waits::{Cause, Wait, is_provisioning_request};
pub use workload::{Workload, items, text};

/// The `controllerName` of an AdmissionCheck that Stile keeps.
pub const CONTROLLER_NAME: &str = "stile.dev/policy";
/// Kueue's API group.
pub const GROUP: &str = "kueue.x-k8s.io";
