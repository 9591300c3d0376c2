//! Stands in for the Service, and for the kubelets whose probes decide its endpoints.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::Relay;
use crate::tls::probe_client;

const PROBE_PERIOD: Duration = Duration::from_millis(100);

/// Gives new connections to the ready members in turn. Like a Service, it leaves open ones where they are.
pub(super) struct Balancer {
    relay: Relay,
    members: Arc<Mutex<Vec<Weak<Member>>>>,
}

/// It leaves the balancer on drop.
pub(super) struct Member {
    address: SocketAddr,
    passed_probe: AtomicBool,
}

impl Balancer {
    pub fn start() -> Self {
        let members = Arc::<Mutex<Vec<Weak<Member>>>>::default();
        let (candidates, mut turn) = (Arc::clone(&members), 0);
        let relay = Relay::start(move || {
            let candidates = candidates.lock().expect("no panic while locked");
            let ready: Vec<_> = candidates.iter().filter_map(Weak::upgrade).filter(|each| each.is_ready()).collect();
            turn += 1;
            ready.get(turn % ready.len().max(1)).map(|member| member.address)
        });
        Self { relay, members }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.relay.address)
    }

    pub fn add(&self, address: SocketAddr) -> Arc<Member> {
        let member = Arc::new(Member { address, passed_probe: AtomicBool::new(false) });
        let probed = Arc::downgrade(&member);
        self.members.lock().expect("no panic while locked").push(probed.clone());
        std::thread::spawn(move || {
            let client = probe_client();
            loop {
                let answer = client.get(format!("https://{address}/readyz")).send();
                let passed = answer.is_ok_and(|answer| answer.status().is_success() && answer.bytes().is_ok());
                match probed.upgrade() {
                    Some(member) => member.passed_probe.store(passed, Ordering::Relaxed),
                    None => return,
                }
                std::thread::sleep(PROBE_PERIOD);
            }
        });
        member
    }
}

impl Member {
    pub fn is_ready(&self) -> bool {
        self.passed_probe.load(Ordering::Relaxed)
    }
}
