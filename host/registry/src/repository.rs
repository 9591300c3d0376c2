//! Requests to one repository: the scheme, logging in, retries and bounds.

use std::io::Read;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use docker_credential::DockerCredential;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{HeaderMap, HeaderName, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, StatusCode, Url};
use stile_values::Image;

use crate::auth::{self, Authorization, TokenService};
use crate::error::with_causes;
use crate::progress::Progress;
use crate::{Error, Options, tls};

const ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
/// A registry that asks for a longer wait is taken as unavailable.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For the head of an answer, and for each read of its body.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);
/// For tokens and errors.
pub(crate) const SMALL_REPLY_BYTES: usize = 1 << 20;

pub(crate) struct Repository {
    pub image: Image,
    /// Set if there is a cached copy to fall back on, so that a silent registry is waited for once.
    pub has_fallback: bool,
    http: Client,
    base: Url,
    /// Whether to try plain HTTP if the server does not speak TLS.
    may_fall_back: bool,
    scope: String,
    authorization: Option<Authorization>,
    progress: bool,
}

pub(crate) struct Call<'a> {
    pub method: Method,
    /// Below `/v2/<repository>/`, or a URL that the registry gave.
    pub target: &'a str,
    pub prepare: &'a dyn Fn(RequestBuilder) -> RequestBuilder,
    pub max_reply_bytes: usize,
}

pub(crate) struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl Repository {
    /// `actions` is `pull` or `pull,push`.
    pub fn open(options: &Options, image: &Image, actions: &str) -> Result<Self, Error> {
        let host = if image.registry() == "docker.io" { "registry-1.docker.io" } else { image.registry() };
        let is_plain = options.plain_http.iter().any(|plain| plain.eq_ignore_ascii_case(image.registry()));
        let base = Url::parse(&format!("{}://{host}/v2/{}/", if is_plain { "http" } else { "https" }, image.path()))
            .map_err(|error| Error::Refused(format!("{host} is not a valid host: {error}")))?;
        let builder = Client::builder()
            .tls_backend_preconfigured(tls::config(&options.ca_files)?)
            .user_agent(concat!("stile/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(SILENCE_TIMEOUT);
        let http = if is_loopback(&base) { builder.no_proxy() } else { builder }.build();
        Ok(Self {
            image: image.clone(),
            has_fallback: false,
            http: http.map_err(|error| Error::Refused(with_causes(&error)))?,
            may_fall_back: is_loopback(&base) && !is_plain,
            base,
            scope: format!("repository:{}:{actions}", image.path()),
            authorization: None,
            progress: options.progress,
        })
    }

    /// What to call a transfer on the terminal, if there is one and the transfer is worth showing.
    pub fn progress_label(&self, verb: &str, bytes: u64) -> Option<String> {
        (self.progress && bytes > 64 << 10).then(|| format!("{verb} {}", self.image.path()))
    }

    pub fn get(&mut self, target: &str, accept: &str, max_reply_bytes: usize) -> Result<Vec<u8>, Error> {
        let prepare = &|request: RequestBuilder| request.header("accept", accept);
        Ok(self.call(&Call { method: Method::GET, target, prepare, max_reply_bytes })?.body)
    }

    /// Makes a call until it succeeds, fails for good, or has been tried often enough.
    pub fn call(&mut self, call: &Call<'_>) -> Result<Reply, Error> {
        let (mut attempt, started) = (1, Instant::now());
        loop {
            let answer = self.call_logged_in(call);
            let asked_wait =
                answer.as_ref().ok().and_then(|reply| reply.header(RETRY_AFTER)?.parse().ok()).map(Duration::from_secs);
            let backoff = (FIRST_BACKOFF * (1 << (attempt - 1))).mul_f64(0.75 + fastrand::f64() / 2.0);
            let wait = asked_wait.unwrap_or_default().max(backoff);
            let is_worthwhile = wait <= MAX_RETRY_AFTER && !(self.has_fallback && started.elapsed() >= CONNECT_TIMEOUT);
            match answer.and_then(|reply| self.judge(reply)) {
                Err(Error::Unavailable(_)) if attempt < ATTEMPTS && is_worthwhile => std::thread::sleep(wait),
                result => return result,
            }
            attempt += 1;
        }
    }

    fn call_logged_in(&mut self, call: &Call<'_>) -> Result<Reply, Error> {
        let reply = self.call_once(call)?;
        let Some(challenge) = reply.header(WWW_AUTHENTICATE).filter(|_| reply.status == StatusCode::UNAUTHORIZED)
        else {
            return Ok(reply);
        };
        self.authorization = match (TokenService::parse(challenge), auth::credential(self.image.registry())?) {
            (Some(service), credential) => Some(self.token(&service, credential.as_ref())?),
            (None, Some(DockerCredential::UsernamePassword(user, password))) => {
                Some(Authorization::Basic { user, password })
            }
            (None, _) => return Ok(reply),
        };
        self.call_once(call)
    }

    fn token(&self, service: &TokenService, credential: Option<&DockerCredential>) -> Result<Authorization, Error> {
        let stays_local = is_loopback(&self.base) && is_loopback(&service.realm);
        if service.realm.scheme() != "https" && self.base.scheme() == "https" && !stays_local {
            return Err(Error::Refused(format!("{} asks to log in over plain HTTP", self.image.registry())));
        }
        let response =
            service.request(&self.http, &self.scope, credential).send().map_err(|error| self.unreachable(error))?;
        let reply = self.judge(self.read(response, SMALL_REPLY_BYTES)?)?;
        Authorization::from_token_reply(&reply.body)
            .ok_or_else(|| Error::Refused(format!("the token service of {} gave no token", self.image.registry())))
    }

    fn call_once(&mut self, call: &Call<'_>) -> Result<Reply, Error> {
        let url = self
            .base
            .join(call.target)
            .map_err(|error| Error::Refused(format!("the registry gave a bad URL: {error}")))?;
        // An upload may go to another host, which gets no credential. Nor does a redirect's.
        let authorization = self.authorization.as_ref().filter(|_| url.origin() == self.base.origin());
        let request = (call.prepare)(self.http.request(call.method.clone(), url));
        match authorization.into_iter().fold(request, |request, header| header.add_to(request)).send() {
            Ok(response) => {
                self.may_fall_back = false;
                self.read(response, call.max_reply_bytes)
            }
            Err(error) if self.may_fall_back && does_not_speak_tls(&error) && self.base.set_scheme("http").is_ok() => {
                self.may_fall_back = false;
                self.call_once(call)
            }
            Err(error) => Err(self.unreachable(error)),
        }
    }

    fn read(&self, response: reqwest::blocking::Response, max_bytes: usize) -> Result<Reply, Error> {
        let (status, headers, length) =
            (response.status(), response.headers().clone(), response.content_length().unwrap_or(0));
        let max_bytes = if status.is_success() { max_bytes } else { SMALL_REPLY_BYTES };
        let mut stream =
            Progress::new(response, self.progress_label("Pulling", length), length).take(max_bytes as u64 + 1);
        let (started, mut body) = (Instant::now(), Vec::new());
        let cut_short = |cause: String| {
            Error::Unavailable(format!("the answer of {} was truncated: {cause}", self.image.registry()))
        };
        // In steps, so that a registry that drips bytes meets the time limit.
        while stream.by_ref().take(16 << 10).read_to_end(&mut body).map_err(|error| cut_short(with_causes(&error)))? > 0
        {
            if started.elapsed() > TRANSFER_TIMEOUT {
                return Err(cut_short("it took too long".into()));
            }
        }
        if body.len() > max_bytes && status.is_success() {
            return Err(Error::Refused(format!(
                "{} sent more than the {max_bytes} bytes expected",
                self.image.registry()
            )));
        }
        Ok(Reply { status, headers, body })
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        // A URL may carry a signed query.
        let (registry, cause) = (self.image.registry(), with_causes(&error.without_url()));
        if cause.contains("certificate") {
            Error::Refused(format!("cannot trust {registry}: {cause}; for a private CA, pass --registry-ca"))
        } else if cause.contains("corrupt message") {
            Error::Refused(format!("{registry} does not speak TLS; to go without, pass --plain-http {registry}"))
        } else {
            Error::Unavailable(format!("cannot reach the registry {registry}: {cause}"))
        }
    }

    fn judge(&self, reply: Reply) -> Result<Reply, Error> {
        if reply.status.is_success() {
            return Ok(reply);
        }
        let registry = self.image.registry();
        let errors: serde_json::Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let detail = errors["errors"][0]["message"].as_str().map(|text| format!(" ({text:.200})")).unwrap_or_default();
        let message = format!("{registry} answered {}{}", reply.status, stile_object::text::printable(&detail));
        Err(match reply.status.as_u16() {
            401 | 403 => Error::Refused(format!(
                "{message}; check the login, with `docker login {registry}` or `oras login {registry}`"
            )),
            404 => Error::NotFound(message),
            408 | 429 | 500.. => Error::Unavailable(message),
            _ => Error::Refused(message),
        })
    }
}

/// Whether something listens, and the handshake failed for a reason other than its certificate.
fn does_not_speak_tls(error: &reqwest::Error) -> bool {
    let cause = with_causes(error);
    error.is_connect() && !["certificate", "tcp connect error", "alert"].iter().any(|sign| cause.contains(sign))
}
