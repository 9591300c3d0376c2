//! What registries say of container images, behind a bounded cache.

mod answers;
mod cache;

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use stile_pipeline::{ImageAnswer, ImageQuery, ImageVerifier};
use stile_registry::{Client, Options};
use stile_signature::TrustRoot;
use stile_values::Image;

use self::answers::Registries;
use self::cache::{Cache, Key};

const MAX_IN_FLIGHT: usize = 32;

#[derive(Clone)]
pub struct Images {
    registries: Arc<Registries>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// A refusal may be a registry's passing error, so is never kept.
    found: Cache,
    /// All the Pods of a rollout wait for one answer.
    in_flight: HashMap<Key, Arc<Pending>>,
}

#[derive(Default)]
struct Pending {
    answer: Mutex<Option<ImageAnswer>>,
    done: Condvar,
}

impl Images {
    /// `trust_root` is for signers that name none.
    pub fn new(options: Options, trust_root: Option<TrustRoot>) -> Self {
        // Whoever can create a Pod chooses the images, so nothing of them goes to disk.
        let client = Client::new(Options { cache_dir: None, progress: false, ..options });
        Self { registries: Arc::new(Registries { client, trust_root }), state: Arc::default() }
    }

    /// The answer if it is known at once, or else the one to wait for.
    fn begin(&self, image: &Image, query: ImageQuery) -> Result<ImageAnswer, Arc<Pending>> {
        let key = Key::new(image, &query);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = state.found.get(&key) {
            return Ok(ImageAnswer::Found(found));
        }
        if let Some(pending) = state.in_flight.get(&key) {
            return Err(Arc::clone(pending));
        }
        if state.in_flight.len() >= MAX_IN_FLIGHT {
            return Ok(ImageAnswer::Unknown("too many images are being verified at once".into()));
        }
        let (this, own_key) = (self.clone(), key.clone());
        match std::thread::Builder::new().name("verify-image".into()).spawn(move || this.run(own_key, &query)) {
            Ok(_) => Err(Arc::clone(state.in_flight.entry(key).or_default())),
            Err(error) => Ok(ImageAnswer::Unknown(format!("cannot start a thread: {error}"))),
        }
    }

    fn run(&self, key: Key, query: &ImageQuery) {
        let result = self.registries.answer(&key.image, query);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let pending = state.in_flight.remove(&key);
        let answer = match result {
            Ok((digest, found)) => {
                state.found.keep(key, &digest, &found);
                ImageAnswer::Found(found)
            }
            Err(answer) => answer,
        };
        if let Some(pending) = pending {
            *pending.answer.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
            pending.done.notify_all();
        }
    }
}

impl ImageVerifier for Images {
    fn ask(
        &self,
        image: &Image,
        query: ImageQuery,
        patience: &mut dyn FnMut() -> Option<Duration>,
    ) -> Option<ImageAnswer> {
        let pending = match self.begin(image, query) {
            Ok(answer) => return Some(answer),
            Err(pending) => pending,
        };
        let mut answer = pending.answer.lock().unwrap_or_else(PoisonError::into_inner);
        while answer.is_none() {
            answer = pending.done.wait_timeout(answer, patience()?).unwrap_or_else(PoisonError::into_inner).0;
        }
        answer.clone()
    }

    fn distrust(&self, certificate: &[u8], chain: Option<&[Vec<u8>]>, time: u64) -> Result<Option<String>, String> {
        stile_signature::distrust(certificate, chain, time)
    }
}
