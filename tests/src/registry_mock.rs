//! A registry on loopback, in plain HTTP, that holds one module and fails on demand.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use serde_json::json;

use crate::registry::{basic_login, digest};
use crate::stub::response;

/// What its token service gives.
pub const TOKEN: &str = "test-token";

const TLS_HANDSHAKE: u8 = 0x16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behaviour {
    Healthy,
    /// Wants a token, which it gives for the login of the real test registry.
    NeedsToken,
    /// Answers everything with this status.
    Fails(u16),
    /// Answers the next `times` requests with 429 and a `Retry-After` of `seconds`.
    Throttles {
        times: usize,
        seconds: u32,
    },
    /// Hangs up halfway through the module.
    TruncatesBlob,
    /// Sends a module of the right size, with one byte changed.
    AltersBlob,
    /// Sends the same manifest with a space added, whatever digest was asked for.
    AltersManifest,
    /// Holds back the module until the behaviour changes.
    StallsBlob,
    /// Wants a token, and then sends for the module to the mock on this port, by way of a second redirect there.
    RedirectsBlob(u16),
    /// Has every blob, and sends a manifest that is pushed on to a login page.
    RedirectsPush,
}

pub struct MockRegistry(Arc<Shared>);

struct Shared {
    address: SocketAddr,
    module: Vec<u8>,
    manifest: String,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    behaviour: Behaviour,
    /// Each target, with its Authorization header.
    requests: Vec<String>,
    stopped: bool,
}

impl MockRegistry {
    pub fn start(module: &[u8], behaviour: Behaviour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port on loopback");
        let blob =
            |media_type, bytes: &[u8]| json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()});
        let manifest = json!({
            "schemaVersion": 2,
            "config": blob("application/vnd.wasm.config.v0+json", b"{}"),
            "layers": [blob("application/wasm", module)],
        });
        let shared = Arc::new(Shared {
            address: listener.local_addr().expect("our own address"),
            module: module.to_vec(),
            manifest: manifest.to_string(),
            state: Mutex::new(State { behaviour, requests: Vec::new(), stopped: false }),
            changed: Condvar::new(),
        });
        let mock = Self(Arc::clone(&shared));
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.state().stopped) {
                let shared = Arc::clone(&shared);
                // A client that hangs up is no failure of the mock.
                thread::spawn(move || _ = shared.serve(socket));
            }
        });
        mock
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        self.0.address.to_string()
    }

    pub fn port(&self) -> u16 {
        self.0.address.port()
    }

    /// The module, by tag.
    pub fn reference(&self) -> String {
        format!("oci://{}/policy:v1", self.0.address)
    }

    /// The module, by digest.
    pub fn pinned_reference(&self) -> String {
        format!("oci://{}/policy@{}", self.0.address, digest(self.0.manifest.as_bytes()))
    }

    pub fn behave(&self, behaviour: Behaviour) {
        self.0.state().behaviour = behaviour;
        self.0.changed.notify_all();
    }

    /// How many requests so far had `part` in their path, query or Authorization header.
    pub fn requests_for(&self, part: &str) -> usize {
        self.0.state().requests.iter().filter(|target| target.contains(part)).count()
    }
}

impl Drop for MockRegistry {
    fn drop(&mut self) {
        self.0.state().stopped = true;
        self.behave(Behaviour::Healthy);
        // Wakes the listener, so that it sees the stop.
        _ = TcpStream::connect(self.0.address);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic while locked")
    }

    /// Answers one request.
    fn serve(&self, mut socket: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(&socket);
        if reader.fill_buf()?.first() == Some(&TLS_HANDSHAKE) {
            return socket.write_all(&response(400, "", b""));
        }
        let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        let authorization = headers.find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        socket.write_all(&self.answer(target, authorization.map_or("", |(_, value)| value)))
    }

    fn answer(&self, target: &str, authorization: &str) -> Vec<u8> {
        let mut state = self.state();
        state.requests.push(format!("{target} {authorization}"));
        match state.behaviour {
            _ if target.starts_with("/again/") => {
                response(307, &format!("location: {}\r\n", &target["/again".len()..]), b"")
            }
            Behaviour::RedirectsPush if target.contains("/manifests/") => response(302, "location: /login\r\n", b""),
            Behaviour::RedirectsPush => response(200, "", b""),
            Behaviour::Fails(status) => response(status, "", b""),
            Behaviour::Throttles { times: times @ 1.., seconds } => {
                state.behaviour = Behaviour::Throttles { times: times - 1, seconds };
                response(429, &format!("retry-after: {seconds}\r\n"), b"")
            }
            Behaviour::NeedsToken | Behaviour::RedirectsBlob(_) if authorization != format!("Bearer {TOKEN}") => {
                self.log_in(target, authorization)
            }
            Behaviour::RedirectsBlob(port) if target.contains("/blobs/") => {
                response(307, &format!("location: http://127.0.0.1:{port}/again{target}\r\n"), b"")
            }
            Behaviour::StallsBlob if target.contains("/blobs/") => {
                drop(self.changed.wait_while(state, |state| state.behaviour == Behaviour::StallsBlob));
                self.content(target, Behaviour::Healthy)
            }
            behaviour => self.content(target, behaviour),
        }
    }

    fn log_in(&self, target: &str, authorization: &str) -> Vec<u8> {
        if !target.starts_with("/token?") {
            let challenge =
                format!("www-authenticate: Bearer realm=\"http://{}/token\",service=\"mock\"\r\n", self.address);
            return response(401, &challenge, b"");
        }
        let names_all = target.contains("service=mock") && target.contains("scope=repository%3Apolicy%3Apull");
        if names_all && authorization == format!("Basic {}", basic_login(crate::registry::PASSWORD)) {
            response(200, "", json!({"token": TOKEN}).to_string().as_bytes())
        } else {
            response(401, "", b"")
        }
    }

    fn content(&self, target: &str, behaviour: Behaviour) -> Vec<u8> {
        let manifest = target.strip_prefix("/v2/policy/manifests/");
        if manifest.is_some_and(|name| name == "v1" || name == digest(self.manifest.as_bytes())) {
            let padding = if behaviour == Behaviour::AltersManifest { " " } else { "" };
            return response(200, "", format!("{}{padding}", self.manifest).as_bytes());
        }
        if target != format!("/v2/policy/blobs/{}", digest(&self.module)) {
            return response(404, "", b"");
        }
        let mut bytes = response(200, "", &self.module);
        let middle = bytes.len() / 2;
        match behaviour {
            Behaviour::TruncatesBlob => bytes.truncate(middle),
            Behaviour::AltersBlob => bytes[middle] ^= 1,
            _ => {}
        }
        bytes
    }
}
