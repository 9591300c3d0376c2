//! Shows what an API server asks about objects that controllers make, and what it is told.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use rustls::ClientConfig;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::wire::Connection;
use crate::{Answer, Server};

/// A proxy that passes each call to a server unchanged and keeps a copy. It has the server's
/// certificate, and stops on drop.
pub struct Recorder {
    pub address: SocketAddr,
    relay: Arc<Relay>,
    _runtime: Runtime,
}

/// One webhook call.
#[derive(Clone)]
pub struct Exchange {
    /// `/mutate` or `/validate`.
    pub path: String,
    pub review: Value,
    /// The review exactly as it was sent.
    pub review_text: String,
    pub reply: Value,
}

impl Exchange {
    pub fn object(&self) -> &Value {
        &self.review["request"]["object"]
    }

    pub fn answer(&self) -> Answer {
        Answer::to(&self.review, &self.reply)
    }
}

impl Recorder {
    pub fn before(server: &Server) -> Self {
        let relay = Arc::new(Relay {
            acceptor: server.certificate.server_config().into(),
            upstream: server.address,
            trust: server.certificate.client_config(),
            exchanges: Mutex::default(),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build();
        let runtime = runtime.expect("a runtime");
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a port on loopback");
        let address = listener.local_addr().expect("the listener's address");
        runtime.spawn(Arc::clone(&relay).accept(listener));
        Self { address, relay, _runtime: runtime }
    }

    /// The calls to `path` so far that ask to create a `kind`, oldest first.
    pub fn creations(&self, path: &str, kind: &str) -> Vec<Exchange> {
        let exchanges = self.relay.exchanges.lock().expect("no panic while recording");
        let wanted = |exchange: &&Exchange| {
            let request = &exchange.review["request"];
            exchange.path == path && request["operation"] == "CREATE" && request["kind"]["kind"] == kind
        };
        exchanges.iter().filter(wanted).cloned().collect()
    }
}

struct Relay {
    acceptor: TlsAcceptor,
    upstream: SocketAddr,
    trust: Arc<ClientConfig>,
    exchanges: Mutex<Vec<Exchange>>,
}

impl Relay {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(Arc::clone(&self).serve(socket));
        }
    }

    /// An error closes the connection, which the API server reports as a failed call.
    async fn serve(self: Arc<Self>, socket: TcpStream) -> io::Result<()> {
        let mut caller = Connection::new(self.acceptor.accept(socket).await?);
        loop {
            let request = caller.receive().await?;
            // A new one each time, as the server may have closed an idle one.
            let mut server = Connection::open(self.upstream, Arc::clone(&self.trust)).await?;
            server.send(request.bytes).await?;
            let response = server.receive().await?;
            let exchange = Exchange {
                path: request.first_line.split([' ', '?']).nth(1).unwrap_or_default().to_owned(),
                review: serde_json::from_slice(request.body)?,
                review_text: String::from_utf8_lossy(request.body).into_owned(),
                reply: serde_json::from_slice(response.body)?,
            };
            self.exchanges.lock().expect("no panic while recording").push(exchange);
            caller.send(response.bytes).await?;
        }
    }
}
