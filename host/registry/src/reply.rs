//! A server's answer, read within bounds, and what it means.

use std::io::Read;
use std::time::{Duration, Instant};

use reqwest::blocking::Response;
use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{StatusCode, Url};
use stile_object::text::printable;

use crate::Error;
use crate::error::with_causes;
use crate::progress::Progress;

pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);
/// For tokens and errors.
pub(crate) const SMALL_REPLY_BYTES: usize = 1 << 20;

pub(crate) struct Reply {
    pub url: Url,
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

/// All of a URL that a message may hold, since the rest may carry a signed query.
pub(crate) fn host(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", url.host_str().unwrap_or_default())
}

impl Reply {
    pub fn read(response: Response, max_bytes: usize, progress_label: Option<String>) -> Result<Self, Error> {
        let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
        let max_bytes = if status.is_success() { max_bytes } else { SMALL_REPLY_BYTES };
        let length = response.content_length().unwrap_or(0);
        let mut stream = Progress::new(response, progress_label, length).take(max_bytes as u64 + 1);
        let (started, mut body) = (Instant::now(), Vec::new());
        let cut_short =
            |cause: String| Error::Unavailable(format!("the answer of {} was truncated: {cause}", host(&url)));
        // In steps, so that a server that drips bytes meets the time limit.
        while stream.by_ref().take(16 << 10).read_to_end(&mut body).map_err(|error| cut_short(with_causes(&error)))? > 0
        {
            if started.elapsed() > TRANSFER_TIMEOUT {
                return Err(cut_short("it took too long".into()));
            }
        }
        if body.len() > max_bytes && status.is_success() {
            return Err(Error::Refused(format!("{} sent more than the {max_bytes} bytes expected", host(&url))));
        }
        Ok(Self { url, status, headers, body })
    }

    pub fn headers(&self, name: HeaderName) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers(name).next()
    }

    /// `login` is the registry whose login this server checks, if it does.
    pub fn into_success(self, login: Option<&str>) -> Result<Self, Error> {
        if self.status.is_success() {
            return Ok(self);
        }
        let errors: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let detail = errors["errors"][0]["message"].as_str().map(|text| format!(" ({text:.200})")).unwrap_or_default();
        let message = format!("{} answered {}{}", host(&self.url), self.status, printable(&detail));
        Err(match (self.status.as_u16(), login) {
            (401 | 403, Some(registry)) => Error::Refused(format!(
                "{message}; check the login, with `docker login {registry}` or `oras login {registry}`"
            )),
            (404, _) => Error::NotFound(message),
            (408 | 429 | 500.., _) => Error::Unavailable(message),
            _ => Error::Refused(message),
        })
    }
}

/// Why `url` gave no answer at all.
pub(crate) fn unanswered(url: &Url, error: reqwest::Error) -> Error {
    let (host, cause) = (host(url), with_causes(&error.without_url()));
    if ["UnknownIssuer", "CaUsedAsEndEntity", "BadSignature"].iter().any(|sign| cause.contains(sign)) {
        Error::Refused(format!(
            "cannot trust {host}: no known CA issued its certificate; for a private CA, pass --registry-ca"
        ))
    } else if cause.contains("certificate") {
        Error::Refused(format!("cannot trust {host}: {cause}"))
    } else if cause.contains("corrupt message") {
        Error::Refused(format!("{host} does not speak TLS; to go without, pass --plain-http {host}"))
    } else {
        Error::Unavailable(format!("cannot reach the registry {host}: {cause}"))
    }
}

/// Whether something listens, and the handshake failed for a reason other than its certificate.
pub(crate) fn does_not_speak_tls(error: &reqwest::Error) -> bool {
    let cause = with_causes(error);
    error.is_connect() && !["certificate", "tcp connect error", "alert"].iter().any(|sign| cause.contains(sign))
}
