//! A collector of OpenTelemetry traces, on loopback. The field numbers are those of OTLP's protobuf schema.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Collector {
    pub url: String,
    exports: Arc<Mutex<Vec<Export>>>,
}

#[derive(Clone)]
pub struct Export {
    /// The request line and the headers.
    pub head: String,
    pub body: Vec<u8>,
}

/// Ids are in hex, and times in nanoseconds.
#[derive(Debug)]
pub struct Span {
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub attributes: BTreeMap<String, String>,
    pub service: String,
}

impl Collector {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let collector = Self { url: format!("http://{}", listener.local_addr().unwrap()), exports: Arc::default() };
        let exports = collector.exports.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                exports.lock().unwrap().extend(receive(&stream));
                _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            }
        });
        collector
    }

    pub fn exports(&self) -> Vec<Export> {
        self.exports.lock().unwrap().clone()
    }

    pub fn spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        for group in self.exports().iter().flat_map(|export| all(&export.body, 1)) {
            let service = &attributes(one(group, 1), 1)["service.name"];
            spans.extend(all(group, 2).into_iter().flat_map(|scope| all(scope, 2)).map(|span| {
                let [trace, id, parent] = [1, 2, 4].map(|number| hex::encode(one(span, number)));
                let [start, end] = [7, 8].map(|number| u64::from_le_bytes(one(span, number).try_into().unwrap()));
                let (name, attributes) = (text(span, 5), attributes(span, 9));
                Span { trace, id, parent, name, start, end, attributes, service: service.clone() }
            }));
        }
        spans
    }
}

fn receive(stream: &TcpStream) -> Option<Export> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|&length| length > 0)?;
    }
    let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    Some(Export { head, body })
}

fn attributes(message: &[u8], number: usize) -> BTreeMap<String, String> {
    all(message, number).into_iter().map(|pair| (text(pair, 1), text(one(pair, 2), 1))).collect()
}

fn text(message: &[u8], number: usize) -> String {
    str::from_utf8(one(message, number)).unwrap().to_owned()
}

fn one(message: &[u8], number: usize) -> &[u8] {
    all(message, number).pop().unwrap_or_default()
}

/// The bytes of each field of this number.
fn all(mut message: &[u8], number: usize) -> Vec<&[u8]> {
    let mut found = Vec::new();
    while !message.is_empty() {
        let key = varint(&mut message);
        let length = match key & 7 {
            0 => message.iter().position(|byte| *byte < 0x80).unwrap() + 1,
            1 => 8,
            2 => varint(&mut message),
            5 => 4,
            other => panic!("the wire type {other}"),
        };
        found.extend(message.split_off(..length).filter(|_| key >> 3 == number));
    }
    found
}

fn varint(bytes: &mut &[u8]) -> usize {
    let byte = usize::from(*bytes.split_off_first().unwrap());
    if byte < 0x80 { byte } else { (byte & 0x7f) | (varint(bytes) << 7) }
}
