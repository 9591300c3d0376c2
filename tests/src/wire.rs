//! Just enough HTTP/1.1 over TLS to relay and replay reviews at little cost.

use std::io::{Error, ErrorKind, Result};
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::ClientConfig;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, TlsStream};

const READ_BYTES: usize = 16 << 10;

/// A connection that is kept alive, with one message in flight at a time.
pub struct Connection {
    stream: TlsStream<TcpStream>,
    buffer: Vec<u8>,
}

/// A request or a response.
pub struct Message<'a> {
    pub bytes: &'a [u8],
    pub first_line: &'a str,
    pub body: &'a [u8],
}

/// The bytes of a request that posts `body` as JSON.
pub fn post(path: &str, body: &str) -> Vec<u8> {
    let headers = format!("host: localhost\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").into_bytes()
}

impl Connection {
    pub fn new(stream: impl Into<TlsStream<TcpStream>>) -> Self {
        Self { stream: stream.into(), buffer: Vec::new() }
    }

    pub async fn open(address: SocketAddr, config: Arc<ClientConfig>) -> Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Ok(Self::new(TlsConnector::from(config).connect(address.ip().into(), socket).await?))
    }

    pub async fn send(&mut self, message: &[u8]) -> Result<()> {
        self.stream.write_all(message).await?;
        self.stream.flush().await
    }

    /// The next message, which must state its length.
    pub async fn receive(&mut self) -> Result<Message<'_>> {
        self.buffer.clear();
        let head_length = loop {
            self.read_more().await?;
            if let Some(end) = self.buffer.windows(4).position(|bytes| bytes == b"\r\n\r\n") {
                break end + 4;
            }
        };
        let length = head_length + content_length(self.text(head_length)?)?;
        while self.buffer.len() < length {
            self.read_more().await?;
        }
        let first_line = self.text(head_length)?.lines().next().unwrap_or_default();
        Ok(Message { bytes: &self.buffer, first_line, body: &self.buffer[head_length..] })
    }

    async fn read_more(&mut self) -> Result<()> {
        self.buffer.reserve(READ_BYTES);
        if self.stream.read_buf(&mut self.buffer).await? == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    fn text(&self, length: usize) -> Result<&str> {
        str::from_utf8(&self.buffer[..length]).map_err(Error::other)
    }
}

fn content_length(head: &str) -> Result<usize> {
    let mut headers = head.lines().filter_map(|line| line.split_once(':'));
    let length = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    length.and_then(|(_, value)| value.trim().parse().ok()).ok_or_else(|| Error::other(format!("no length in {head}")))
}
