//! The time and the random bytes of an evaluation, which stay the same if it is restarted.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use ring::hmac;
use ring::rand::SystemRandom;
use stile_object::Request;
use stile_values::Doc;

static EVALUATIONS: AtomicU64 = AtomicU64::new(0);
static KEY: LazyLock<Option<hmac::Key>> =
    LazyLock::new(|| hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new()).ok());

#[derive(Clone, Copy)]
pub(crate) struct Ambient {
    pub now: Timestamp,
    number: u64,
}

impl Ambient {
    pub fn of(request: &Request) -> Self {
        let given = request.head.now.and_then(|second| Timestamp::from_second(second).ok());
        Self { now: given.unwrap_or_else(Timestamp::now), number: EVALUATIONS.fetch_add(1, Ordering::Relaxed) }
    }

    /// What a lookup finds may have lapsed, so a policy that looks objects up has the time in the whole request too.
    pub fn dated(&self, request: &Request) -> Request {
        let now = Doc::build(|out| out.string(&format!("{:.0}", self.now)));
        request.clone().with_extras(&[("now", now.root())])
    }

    /// The text at a pointer into the review, if it is one of these.
    pub fn at(&self, pointer: &str) -> Option<String> {
        match pointer {
            "/now" => Some(format!("{:.0}", self.now)),
            "/random" => Some(hex::encode(hmac::sign(KEY.as_ref()?, &self.number.to_le_bytes()))),
            _ => None,
        }
    }
}
