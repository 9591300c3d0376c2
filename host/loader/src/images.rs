//! The signatures of container images, behind a bounded cache.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use stile_api::Verify;
use stile_pipeline::{ImageVerdict, ImageVerifier};
use stile_registry::{Client, Error, Options};
use stile_signature::Verifier;
use stile_values::Image;

const MAX_CACHED: usize = 4096;
const MAX_IN_FLIGHT: usize = 32;
/// How long a signature is believed: a tag may move, and a digest only lose its signature.
const TAG_LIFETIME: Duration = Duration::from_secs(60);
const DIGEST_LIFETIME: Duration = Duration::from_secs(600);

/// Signers are shared, since a trust root is long and every entry would hold one.
type Key = (Image, Arc<Verify>);

#[derive(Clone)]
pub struct ImageSignatures {
    client: Arc<Client>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each digest, and when to stop believing it. A refusal may be a registry's passing error, so is never kept.
    signed: HashMap<Key, (String, Instant)>,
    /// All the Pods of a rollout wait for one check.
    in_flight: HashMap<Key, Arc<Pending>>,
}

#[derive(Default)]
struct Pending {
    verdict: Mutex<Option<ImageVerdict>>,
    done: Condvar,
}

impl ImageSignatures {
    pub fn new(options: Options) -> Self {
        // Whoever can create a Pod chooses the images, so nothing of them goes to disk.
        let client = Client::new(Options { cache_dir: None, progress: false, ..options });
        Self { client: Arc::new(client), state: Arc::default() }
    }

    /// The verdict if it is known at once, or else the check to wait for.
    fn begin(&self, key: Key) -> Result<ImageVerdict, Arc<Pending>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((digest, _)) = state.signed.get(&key).filter(|(_, expiry)| Instant::now() < *expiry) {
            return Ok(ImageVerdict::Signed(digest.clone()));
        }
        if let Some(pending) = state.in_flight.get(&key) {
            return Err(Arc::clone(pending));
        }
        if state.in_flight.len() >= MAX_IN_FLIGHT {
            return Ok(ImageVerdict::Unknown("too many images are being verified at once".into()));
        }
        let (this, own_key) = (self.clone(), key.clone());
        match std::thread::Builder::new().name("verify-image".into()).spawn(move || this.run(own_key)) {
            Ok(_) => Err(Arc::clone(state.in_flight.entry(key).or_default())),
            Err(error) => Ok(ImageVerdict::Unknown(format!("cannot start a thread: {error}"))),
        }
    }

    fn run(&self, key: Key) {
        let verdict = self.ask_registry(&key.0, &key.1).unwrap_or_else(|error| match error {
            Error::NotFound(_) => ImageVerdict::Refused("the registry has no such image".into()),
            error => ImageVerdict::Unknown(error.to_string()),
        });
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pending) = state.in_flight.remove(&key) {
            *pending.verdict.lock().unwrap_or_else(PoisonError::into_inner) = Some(verdict.clone());
            pending.done.notify_all();
        }
        if let ImageVerdict::Signed(digest) = verdict {
            state.remember(key, digest);
        }
    }

    fn ask_registry(&self, image: &Image, signers: &Verify) -> Result<ImageVerdict, Error> {
        let verifier =
            Verifier::new(signers).map_err(|error| Error::Refused(error.to_string().replace("spec.verify.", "")))?;
        let mut artifact = self.client.resolve(image)?;
        let digest = artifact.digest().to_owned();
        Ok(match verifier.verify(&digest, artifact.evidence()?) {
            Ok(_) => ImageVerdict::Signed(digest),
            Err(stile_signature::Error::OtherSigner) => ImageVerdict::Refused("it is signed by someone else".into()),
            Err(error) => ImageVerdict::Refused(error.to_string().replace("the module", "the image")),
        })
    }
}

impl State {
    fn remember(&mut self, (image, signers): Key, digest: String) {
        let signers =
            self.signed.keys().map(|(_, known)| known).find(|known| **known == signers).cloned().unwrap_or(signers);
        // A Pod whose tag was pinned comes back by its digest.
        let pinned = image.digest().is_none().then(|| format!("{image}@{digest}").parse::<Image>().ok()).flatten();
        for image in pinned.into_iter().chain([image]) {
            if self.signed.len() >= MAX_CACHED {
                let oldest = self.signed.iter().min_by_key(|(_, (_, expiry))| *expiry).map(|(key, _)| key.clone());
                oldest.map(|key| self.signed.remove(&key));
            }
            let lifetime = if image.digest().is_some() { DIGEST_LIFETIME } else { TAG_LIFETIME };
            self.signed.insert((image, Arc::clone(&signers)), (digest.clone(), Instant::now() + lifetime));
        }
    }
}

impl ImageVerifier for ImageSignatures {
    fn verify(
        &self,
        image: &Image,
        signers: &Verify,
        patience: &mut dyn FnMut() -> Option<Duration>,
    ) -> Option<ImageVerdict> {
        let pending = match self.begin((image.clone(), Arc::new(signers.clone()))) {
            Ok(verdict) => return Some(verdict),
            Err(pending) => pending,
        };
        let mut verdict = pending.verdict.lock().unwrap_or_else(PoisonError::into_inner);
        while verdict.is_none() {
            verdict = pending.done.wait_timeout(verdict, patience()?).unwrap_or_else(PoisonError::into_inner).0;
        }
        verdict.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_is_bounded_and_knows_a_tag_by_its_digest_too() {
        let (mut state, digest) = (State::default(), format!("sha256:{}", "a".repeat(64)));
        let key = |name: String| (name.parse().unwrap(), Arc::default());
        for number in 0..MAX_CACHED / 2 + 10 {
            state.remember(key(format!("example.com/app:{number}")), digest.clone());
        }
        assert_eq!(state.signed.len(), MAX_CACHED);
        assert!(state.signed.contains_key(&key(format!("example.com/app:0@{digest}"))));
        assert!(!state.signed.contains_key(&key("example.com/app:0".into())));
    }
}
