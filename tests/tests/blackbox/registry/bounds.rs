//! A registry whose answer has no end.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use stile_tests::assert_mentions;
use stile_tests::registry::digest;
use stile_tests::stub::{Stub, response};

use super::user::User;

/// Far more than any limit and all the buffers on the way.
const TOO_MUCH: usize = 128 << 20;

/// With no length, so that only counting can stop it.
fn flood(status: u16, out: &mut dyn Write, sent: &AtomicUsize) -> io::Result<()> {
    write!(out, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n")?;
    let piece = vec![b' '; 1 << 16];
    while sent.fetch_add(piece.len(), Ordering::Relaxed) < TOO_MUCH {
        out.write_all(&piece)?;
    }
    Ok(())
}

#[test]
fn a_manifest_a_blob_a_token_and_an_error_are_each_read_only_so_far() {
    for (flooded, status, cause) in [
        ("/manifests/", 200, "more than the 4194304 bytes"),
        ("/blobs/", 200, "more than the 6 bytes"),
        ("/token", 200, "more than the 1048576 bytes"),
        ("/manifests/", 400, "answered 400"),
    ] {
        let sent = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&sent);
        let tokens = Stub::start(None, move |_, out| flood(status, out, &counter));
        let (counter, challenge) =
            (Arc::clone(&sent), format!("www-authenticate: Bearer realm=\"http://{}/token\"\r\n", tokens.address));
        let registry = Stub::start(None, move |target, out| {
            let layer = json!({"mediaType": "application/wasm", "digest": digest(b"module"), "size": 6});
            match flooded {
                "/token" => out.write_all(&response(401, &challenge, b"")),
                _ if target.contains(flooded) => flood(status, out, &counter),
                _ => out.write_all(&response(200, "", json!({"layers": [layer]}).to_string().as_bytes())),
            }
        });
        let (user, address) = (User::new(), registry.address.to_string());
        let pull = user.stile(&["pull", "--plain-http", &address, &format!("oci://{address}/policy:v1")]);
        assert_mentions(&pull.run().expect_code(2).stderr, &[cause]);
        assert!(sent.load(Ordering::Relaxed) < TOO_MUCH / 2, "{flooded} was read on and on");
    }
}
