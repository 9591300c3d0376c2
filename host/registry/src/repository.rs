//! Requests to one repository: the scheme, logging in, redirects and retries.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use docker_credential::DockerCredential;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, StatusCode, Url};
use stile_values::Image;

use crate::auth::{self, Authorization, TokenService};
use crate::error::with_causes;
use crate::reply::{self, Reply, SMALL_REPLY_BYTES};
use crate::{Error, Options, tls};

const ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
/// A registry that asks for a longer wait is taken as unavailable.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For the head of an answer, and for each read of its body.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 8;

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
            .redirect(reqwest::redirect::Policy::none())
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
            let login = answer.as_ref().is_ok_and(|reply| self.is_own(&reply.url)).then(|| self.image.registry());
            match answer.and_then(|reply| reply.into_success(login)) {
                Err(Error::Unavailable(_)) if attempt < ATTEMPTS && is_worthwhile => std::thread::sleep(wait),
                result => return result,
            }
            attempt += 1;
        }
    }

    fn call_logged_in(&mut self, call: &Call<'_>) -> Result<Reply, Error> {
        let reply = self.follow(call)?;
        // A challenge from a host that the registry only pointed to must not get the user's login.
        if reply.status != StatusCode::UNAUTHORIZED || !self.is_own(&reply.url) {
            return Ok(reply);
        }
        let service = reply.headers(WWW_AUTHENTICATE).find_map(TokenService::parse);
        self.authorization = match (service, auth::credential(&self.image)?) {
            (Some(service), credential) => Some(self.token(&service, credential.as_ref())?),
            (None, Some(DockerCredential::UsernamePassword(user, password))) => {
                Some(Authorization::Basic { user, password })
            }
            (None, _) => return Ok(reply),
        };
        self.follow(call)
    }

    /// A redirect is not followed here, since it would take the login along.
    fn token(&self, service: &TokenService, credential: Option<&DockerCredential>) -> Result<Authorization, Error> {
        let request = service.request(&self.http, &self.scope, credential);
        let response = self
            .refuse_downgrade(&service.realm)
            .and_then(|()| request.send().map_err(|error| reply::unanswered(&service.realm, error)))?;
        match Reply::read(response, SMALL_REPLY_BYTES, None)?.into_success(Some(self.image.registry())) {
            Ok(reply) => Authorization::from_token_reply(&reply.body)
                .ok_or_else(|| Error::Refused(format!("the token service {} gave no token", reply::host(&reply.url)))),
            Err(Error::NotFound(problem) | Error::Refused(problem)) => {
                Err(Error::Refused(format!("the token service {problem}")))
            }
            Err(unavailable) => Err(unavailable),
        }
    }

    /// Follows redirects, deciding for each hop whether it gets the login. The HTTP client would
    /// compare a hop only with the last, and would turn a redirected upload into a GET.
    fn follow(&mut self, call: &Call<'_>) -> Result<Reply, Error> {
        let join = |base: &Url, target: &str| {
            base.join(target).map_err(|error| Error::Refused(format!("the registry gave a bad URL: {error}")))
        };
        let mut url = join(&self.base, call.target)?;
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.call_once(call, url)?;
            let keeps_method = call.method.is_safe() || matches!(reply.status.as_u16(), 307 | 308);
            match reply.header(LOCATION).filter(|_| reply.status.is_redirection() && keeps_method) {
                Some(location) => url = join(&reply.url, location)?,
                None => return Ok(reply),
            }
        }
        Err(Error::Refused(format!("{} redirected more than {MAX_REDIRECTS} times", self.image.registry())))
    }

    fn call_once(&mut self, call: &Call<'_>, mut url: Url) -> Result<Reply, Error> {
        self.refuse_downgrade(&url)?;
        let authorization = self.authorization.as_ref().filter(|_| self.is_own(&url));
        let request = (call.prepare)(self.http.request(call.method.clone(), url.clone()));
        match authorization.into_iter().fold(request, |request, header| header.add_to(request)).send() {
            Ok(response) => {
                self.may_fall_back = false;
                let label = self.progress_label("Pulling", response.content_length().unwrap_or(0));
                Reply::read(response, call.max_reply_bytes, label)
            }
            Err(error) if self.may_fall_back && reply::does_not_speak_tls(&error) => {
                self.may_fall_back = false;
                // Only a change between a special scheme and another can fail.
                _ = (self.base.set_scheme("http"), url.set_scheme("http"));
                self.call_once(call, url)
            }
            Err(error) => Err(reply::unanswered(&url, error)),
        }
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }

    fn refuse_downgrade(&self, url: &Url) -> Result<(), Error> {
        if url.scheme() == "https" || self.base.scheme() == "http" || (is_loopback(&self.base) && is_loopback(url)) {
            return Ok(());
        }
        Err(Error::Refused(format!("{} points to {} over plain HTTP", self.image.registry(), reply::host(url))))
    }
}
