//! The key ring that signs grants.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use ring::hmac::{self, HMAC_SHA256};
use ring::rand::{SecureRandom, SystemRandom};

const MIN_KEY_BYTES: usize = 16;
/// How long a new key only verifies, so that no replica signs with a key that another has yet to see.
const SETTLE: Duration = Duration::from_secs(5);

/// Why a key ring cannot be used. It never quotes a key.
#[derive(Debug, thiserror::Error)]
pub enum KeyRingError {
    #[error("it holds no key")]
    Empty,
    #[error("the key on line {0} is shorter than {MIN_KEY_BYTES} bytes; make one with `openssl rand -base64 32`")]
    Short(usize),
    #[error("the system gives no random numbers")]
    NoRandomness,
}

/// The first key signs, and all verify. Clones share the ring, so it can be replaced while a server runs.
#[derive(Clone, Default)]
pub struct GrantKeys(Arc<RwLock<Ring>>);

#[derive(Default)]
struct Ring {
    keys: Vec<Key>,
    believes_all: bool,
}

struct Key {
    id: String,
    secret: hmac::Key,
    /// None for one that may sign at once.
    added: Option<Instant>,
}

impl Key {
    fn new(bytes: &[u8]) -> Self {
        let secret = hmac::Key::new(HMAC_SHA256, bytes);
        Self { id: hex::encode(&hmac::sign(&secret, b"key id").as_ref()[..6]), secret, added: None }
    }
}

impl GrantKeys {
    /// The text of a ring with one new key.
    pub fn generate() -> Result<String, KeyRingError> {
        let mut bytes = [0; 32];
        SystemRandom::new().fill(&mut bytes).map_err(|_| KeyRingError::NoRandomness)?;
        Ok(hex::encode(bytes) + "\n")
    }

    /// A key that everyone knows, with which a command can predict what a server would do. No server accepts it.
    pub fn for_preview() -> Self {
        Self(Arc::new(RwLock::new(Ring { keys: vec![Key::new(b"preview")], believes_all: false })))
    }

    /// Takes every signature on trust, for a report by someone who may not read the keys.
    pub fn unchecked() -> Self {
        Self(Arc::new(RwLock::new(Ring { keys: vec![Key::new(b"preview")], believes_all: true })))
    }

    /// Reads a key from each line that is not blank or a `#` comment. What is not text is one key.
    pub fn load(&self, file: &[u8]) -> Result<(), KeyRingError> {
        let is_text = |text: &str| !text.contains(|found: char| found.is_control() && !found.is_whitespace());
        // Random bytes can pass for UTF-16, but not for ASCII in it.
        let text = stile_object::decode_text(file)
            .ok()
            .filter(|text| is_text(text) && (str::from_utf8(file).is_ok() || text.is_ascii()));
        let lines: Vec<&[u8]> = match &text {
            Some(text) => text.trim_start_matches('\u{feff}').lines().map(|line| line.trim().as_bytes()).collect(),
            None => vec![file],
        };
        let lines =
            lines.into_iter().zip(1..).filter(|(line, _)| !line.is_empty() && (text.is_none() || line[0] != b'#'));
        let read = |(line, number): (&[u8], usize)| {
            if line.len() < MIN_KEY_BYTES { Err(KeyRingError::Short(number)) } else { Ok(Key::new(line)) }
        };
        let mut keys = lines.map(read).collect::<Result<Vec<Key>, _>>()?;
        if keys.is_empty() {
            return Err(KeyRingError::Empty);
        }
        let mut ring = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for key in keys.iter_mut().filter(|_| !ring.keys.is_empty()) {
            key.added = ring.keys.iter().find(|old| old.id == key.id).map_or(Some(Instant::now()), |old| old.added);
        }
        ring.keys = keys;
        Ok(())
    }

    /// Whether it is [`Self::unchecked`].
    pub fn is_unchecked(&self) -> bool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).believes_all
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).keys.is_empty()
    }

    /// `message` is given the key's id. None if there is no key.
    pub(super) fn sign(&self, message: impl FnOnce(&str) -> String) -> Option<(String, hmac::Tag)> {
        let ring = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let settled = ring.keys.iter().find(|key| key.added.is_none_or(|added| added.elapsed() >= SETTLE));
        let key = settled.or(ring.keys.first())?;
        let message = message(&key.id);
        let tag = hmac::sign(&key.secret, message.as_bytes());
        Some((message, tag))
    }

    pub(super) fn verify(&self, id: &str, message: &str, tag: &[u8]) -> bool {
        let ring = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut keys = ring.keys.iter().filter(|key| key.id == id);
        ring.believes_all || keys.any(|key| hmac::verify(&key.secret, message.as_bytes(), tag).is_ok())
    }
}
