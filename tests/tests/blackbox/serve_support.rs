//! What the tests of `stile serve` share.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustls::{ClientConnection, StreamOwned};
use serde_json::Value;
use stile_tests::Server;

/// An HTTP/1.1 connection on which a test sends each byte itself.
pub struct RawClient(BufReader<StreamOwned<ClientConnection, TcpStream>>);

pub struct RawResponse {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl RawClient {
    pub fn connect(server: &Server) -> Self {
        Self::offering(server, &[])
    }

    /// With these protocols in the TLS handshake.
    pub fn offering(server: &Server, protocols: &[&str]) -> Self {
        let (mut socket, mut config) = (connect_without_tls(server), (*server.certificate.client_config()).clone());
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        let mut tls = ClientConnection::new(config.into(), server.address.ip().into()).unwrap();
        tls.complete_io(&mut socket).expect("a TLS handshake");
        Self(BufReader::new(StreamOwned::new(tls, socket)))
    }

    #[track_caller]
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(bytes.as_ref()).expect("an open connection");
        self
    }

    /// Sends the headers of a POST, and none of its body.
    #[track_caller]
    pub fn announce(&mut self, path: &str, length: usize) -> &mut Self {
        self.send(format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"))
    }

    #[track_caller]
    pub fn post(&mut self, path: &str, review: &Value) -> RawResponse {
        let body = review.to_string();
        self.announce(path, body.len()).send(body).response()
    }

    #[track_caller]
    pub fn response(&mut self) -> RawResponse {
        let mut headers = String::new();
        while !headers.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut headers).expect("a response"), 0, "closed after {headers:?}");
        }
        headers.make_ascii_lowercase();
        let length = headers.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).expect("a whole body");
        let status = headers.split(' ').nth(1).unwrap().parse().unwrap();
        RawResponse { status, headers, body: String::from_utf8(body).unwrap() }
    }

    /// How many bytes came before the connection ended, in whatever way.
    pub fn read_until_closed(&mut self) -> usize {
        let mut rest = Vec::new();
        _ = self.0.read_to_end(&mut rest);
        rest.len()
    }

    #[track_caller]
    pub fn expect_closed(&mut self) {
        expect_closed(&mut self.0);
    }
}

pub fn connect_without_tls(server: &Server) -> TcpStream {
    let socket = TcpStream::connect(server.address).expect("a connection");
    // Less than the server's idle timeout, so that a wait for any other cannot end by that one.
    socket.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    socket
}

#[track_caller]
pub fn expect_closed(stream: &mut impl Read) {
    use std::io::ErrorKind::{ConnectionReset, UnexpectedEof};
    match stream.read(&mut [0]) {
        Ok(0) => {}
        Err(error) if matches!(error.kind(), UnexpectedEof | ConnectionReset) => {}
        other => panic!("the connection is still open: {other:?}"),
    }
}

/// The value of one series, written as in the scrape.
pub fn metric(server: &Server, series: &str) -> Option<f64> {
    let scrape = server.get("/metrics").text().unwrap();
    scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

pub fn requests(server: &Server, route: &str, outcome: &str) -> f64 {
    metric(server, &format!(r#"stile_requests_total{{route="{route}",outcome="{outcome}"}}"#)).expect("a known series")
}
