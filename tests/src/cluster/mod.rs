//! A real Kubernetes control plane on loopback.
//!
//! There is no kubelet and no scheduler: controllers make Pods, and the Pods stay Pending.

mod access;
mod control_plane;
mod programs;
mod recorder;
mod webhooks;

pub use control_plane::Cluster;
pub use programs::{free_port, program};
pub use recorder::{Exchange, Recorder};
