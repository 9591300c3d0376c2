//! What a guest logs or prints in one call.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

/// What a call writes past this is dropped.
const MAX_LOG_BYTES: usize = 4096;

/// Held until the call ends, since a call that moves to a thread starts again.
#[derive(Default)]
pub(crate) struct Log {
    buffer: OnceLock<Buffer>,
    /// Set for a request that holds Secret data, which the guest might print.
    pub muted: bool,
}

impl Log {
    pub fn stream(&self) -> Buffer {
        self.buffer.get_or_init(Buffer::default).clone()
    }

    pub fn write(&self, text: &str) {
        self.stream().append(text.as_bytes());
    }

    pub fn write_line(&self, line: &str) {
        let stream = self.stream();
        stream.append(line.as_bytes());
        stream.append(b"\n");
    }

    /// Moves out what was written. The streams that a guest holds go on writing to this log.
    pub fn take(&mut self) -> Self {
        let take = |buffer: &Buffer| std::mem::take(&mut *buffer.0.lock().unwrap_or_else(PoisonError::into_inner));
        let written = self.buffer.get().map(take).filter(|bytes| !bytes.is_empty());
        let buffer = written.map_or_else(OnceLock::new, |bytes| Buffer(Arc::new(Mutex::new(bytes))).into());
        Self { buffer, muted: std::mem::take(&mut self.muted) }
    }

    pub fn text(&self) -> Option<String> {
        let bytes = self.buffer.get().filter(|_| !self.muted)?.0.lock().unwrap_or_else(PoisonError::into_inner);
        Some(String::from_utf8_lossy(&bytes).trim_end().to_owned()).filter(|text| !text.is_empty())
    }

    /// The last two lines, which hold the place and the message of a panic.
    pub fn last_words(&self) -> Option<String> {
        let text = self.text()?;
        let start = text.rmatch_indices('\n').nth(1).map_or(0, |(index, _)| index + 1);
        Some(text[start..].replace('\n', " "))
    }
}

/// A guest's stdout and stderr. It is never full, so printing too much is no error.
#[derive(Clone, Default)]
pub(crate) struct Buffer(Arc<Mutex<Vec<u8>>>);

impl Buffer {
    fn append(&self, bytes: &[u8]) {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let room = MAX_LOG_BYTES - held.len();
        held.extend(bytes.iter().take(room));
    }
}

impl IsTerminal for Buffer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Buffer {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl OutputStream for Buffer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.append(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Buffer {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Buffer {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.append(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
