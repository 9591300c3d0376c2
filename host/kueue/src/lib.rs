//! Kueue's AdmissionCheck protocol, so that a check is one function of a policy.
//!
//! [`Gate`] decides, with no cluster. [`Controller`] carries its decisions out.

mod answer;
mod controller;
mod gate;
mod input;
mod pods;
mod updates;
mod waits;
mod workload;

pub use answer::{PodSetUpdate, State, Toleration};
pub use controller::{CheckLoader, Controller, Counts};
pub use gate::{Gate, Situation, Verdict, depend_on_each_other};
pub use waits::Wait;
pub use workload::Workload;

/// The `controllerName` of an AdmissionCheck that Stile keeps.
pub const CONTROLLER_NAME: &str = "stile.dev/policy";
/// Kueue's API group.
pub const GROUP: &str = "kueue.x-k8s.io";
