//! Publishing a component.

use std::io::Cursor;
use std::sync::Arc;

use jiff::Timestamp;
use reqwest::Method;
use reqwest::blocking::{Body, RequestBuilder};
use reqwest::header::LOCATION;
use serde_json::json;
use stile_values::Image;

use crate::manifest::{Descriptor, Digest, MANIFEST, WASM_CONFIG, WASM_LAYER};
use crate::progress::Progress;
use crate::reply::{SMALL_REPLY_BYTES, TRANSFER_TIMEOUT};
use crate::repository::{Call, Repository};
use crate::{Client, Error, pull};

/// A component, and what its manifest says of it.
pub struct Upload<'a> {
    pub component: &'a [u8],
    pub file_name: &'a str,
    pub version: &'a str,
    pub description: &'a str,
    pub imports: &'a [String],
    pub exports: &'a [String],
    pub created: Timestamp,
}

impl Client {
    /// Returns the manifest's digest.
    pub fn push(&self, image: &Image, upload: &Upload<'_>) -> Result<String, Error> {
        if image.digest().is_some() {
            return Err(Error::Refused("push to a tag; the digest follows from the content".into()));
        }
        let mut repository = Repository::open(&self.options, image, "pull,push")?;
        let mut layer = repository.upload(WASM_LAYER, upload.component)?;
        // `oras pull` writes only the layers that have a title.
        layer.annotations.insert("org.opencontainers.image.title".into(), upload.file_name.into());
        let config = json!({
            "created": upload.created,
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer.digest],
            "component": {"imports": upload.imports, "exports": upload.exports},
        });
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": repository.upload(WASM_CONFIG, config.to_string().as_bytes())?,
            "layers": [layer],
            "annotations": {
                "org.opencontainers.image.version": upload.version,
                "org.opencontainers.image.description": upload.description,
            },
        })
        .to_string();
        let prepare = |request: RequestBuilder| request.header("content-type", MANIFEST).body(manifest.clone());
        repository.send(Method::PUT, &format!("manifests/{}", pull::tag(image)), &prepare)?;
        Ok(Digest::of(manifest.as_bytes()).as_str().to_owned())
    }
}

impl Repository {
    /// Returns the answer's Location.
    fn send(
        &mut self,
        method: Method,
        target: &str,
        prepare: &dyn Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Option<String>, Error> {
        let reply = self.call(&Call { method, target, prepare, max_reply_bytes: SMALL_REPLY_BYTES })?;
        Ok(reply.header(LOCATION).map(Into::into))
    }

    fn upload(&mut self, media_type: &str, bytes: &[u8]) -> Result<Descriptor, Error> {
        let blob = Descriptor::of(media_type, bytes);
        match self.send(Method::HEAD, &format!("blobs/{}", blob.digest.as_str()), &|request| request) {
            Err(Error::NotFound(_)) => {}
            already_there => return already_there.map(|_| blob),
        }
        let location = self.send(Method::POST, "blobs/uploads/", &|request| request.header("content-length", 0))?;
        let location = location.ok_or_else(|| Error::Refused("the registry named no place to upload to".into()))?;
        let target =
            format!("{location}{}digest={}", if location.contains('?') { '&' } else { '?' }, blob.digest.as_str());
        let (bytes, label): (Arc<[u8]>, _) = (bytes.into(), self.progress_label("Pushing", blob.size));
        self.send(Method::PUT, &target, &|request| {
            let body = Body::sized(Progress::new(Cursor::new(Arc::clone(&bytes)), label.clone(), blob.size), blob.size);
            request.header("content-type", "application/octet-stream").timeout(TRANSFER_TIMEOUT).body(body)
        })?;
        Ok(blob)
    }
}
