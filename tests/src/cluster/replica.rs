//! One `stile serve --cluster`, in place of a Pod of the chart's Deployment.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Relay;
use super::balancer::Member;
use crate::{Endpoint, Workspace};

/// Dropping it kills it, as a crash would.
pub struct Replica {
    // Fields drop in this order: out of the balancer first, and the files last.
    pub(super) member: Arc<Member>,
    pub(super) endpoint: Endpoint,
    /// Its only way to the API server.
    pub link: Relay,
    pub(super) _files: Workspace,
}

impl Replica {
    /// Returns once the balancer sends it connections.
    #[track_caller]
    pub fn wait_until_in_service(&mut self) {
        let member = &self.member;
        self.endpoint
            .process
            .wait_for("a replica to be ready", |_| member.is_ready().then_some(()).ok_or_else(String::new));
    }

    pub fn is_leader(&self) -> bool {
        self.metric("stile_leader ") == Some(1.0)
    }

    /// How many reviews have been sent to `/mutate` or `/validate`, as `phase` says.
    pub fn calls(&self, phase: &str) -> u64 {
        self.metric(&format!("stile_requests_total{{route=\"{phase}\"")).expect("a count of requests") as u64
    }

    /// Stops it as a kubelet does, and asserts that it ends well.
    #[track_caller]
    pub fn stop(mut self) {
        self.process.terminate();
        let status = self.process.wait_for_exit();
        assert!(status.success(), "a replica ended with {status}");
    }
}

impl Deref for Replica {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl DerefMut for Replica {
    fn deref_mut(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }
}
