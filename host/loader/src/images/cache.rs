//! What was found lately.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ring::digest::{SHA256, digest};
use stile_pipeline::ImageQuery;
use stile_values::Image;

const MAX_ENTRIES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;
/// A tag may move, and an image gain an attestation.
const SHORT_LIFETIME: Duration = Duration::from_secs(60);
/// Otherwise a digest can only lose its signature.
const LONG_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub image: Image,
    query: Discriminant<ImageQuery>,
    /// Their hash, since a trust root is long.
    signers: Vec<u8>,
}

impl Key {
    pub fn new(image: &Image, query: &ImageQuery) -> Self {
        let signers = match query {
            ImageQuery::Signature(json) | ImageQuery::Attestations(json) => {
                digest(&SHA256, json.as_bytes()).as_ref().to_vec()
            }
            ImageQuery::Metadata | ImageQuery::Manifest => Vec::new(),
        };
        Self { image: image.clone(), query: discriminant(query), signers }
    }

    fn lifetime(&self) -> Duration {
        let may_grow = self.query == discriminant(&ImageQuery::Attestations(String::new()));
        if may_grow || self.image.digest().is_none() { SHORT_LIFETIME } else { LONG_LIFETIME }
    }
}

#[derive(Default)]
pub(super) struct Cache {
    /// Each answer, and when to stop believing it.
    entries: HashMap<Key, (Arc<str>, Instant)>,
    bytes: usize,
}

impl Cache {
    pub fn get(&self, key: &Key) -> Option<Arc<str>> {
        self.entries.get(key).filter(|(_, expiry)| Instant::now() < *expiry).map(|(found, _)| Arc::clone(found))
    }

    pub fn keep(&mut self, key: Key, digest: &str, found: &Arc<str>) {
        if found.len() > MAX_BYTES / 2 {
            return;
        }
        // A Pod whose tag was pinned comes back by its digest.
        let pinned = key.image.digest().is_none().then(|| format!("{}@{digest}", key.image).parse::<Image>().ok());
        let pinned = pinned.flatten().map(|image| Key { image, ..key.clone() });
        for key in pinned.into_iter().chain([key]) {
            self.remove(&key);
            while self.entries.len() >= MAX_ENTRIES || self.bytes + found.len() > MAX_BYTES {
                let oldest = self.entries.iter().min_by_key(|(_, (_, expiry))| *expiry).map(|(key, _)| key.clone());
                let Some(oldest) = oldest else { break };
                self.remove(&oldest);
            }
            let expiry = Instant::now() + key.lifetime();
            self.bytes += found.len();
            self.entries.insert(key, (Arc::clone(found), expiry));
        }
    }

    fn remove(&mut self, key: &Key) {
        self.bytes -= self.entries.remove(key).map_or(0, |(found, _)| found.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_bounded_and_knows_a_tag_by_its_digest_too() {
        let (mut cache, digest) = (Cache::default(), format!("sha256:{}", "a".repeat(64)));
        let key = |name: String| Key::new(&name.parse().unwrap(), &ImageQuery::Metadata);
        for number in 0..MAX_ENTRIES / 2 + 10 {
            cache.keep(key(format!("example.com/app:{number}")), &digest, &"{}".into());
        }
        assert_eq!(cache.entries.len(), MAX_ENTRIES);
        assert!(cache.get(&key(format!("example.com/app:0@{digest}"))).is_some());
        assert!(cache.get(&key("example.com/app:0".into())).is_none());

        let (mut cache, large) = (Cache::default(), Arc::from(" ".repeat(MAX_BYTES / 4)));
        (0..5).for_each(|number| cache.keep(key(format!("example.com/large:{number}")), &digest, &large));
        assert_eq!((cache.entries.len(), cache.bytes), (4, MAX_BYTES));
    }
}
