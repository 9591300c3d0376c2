//! Answering a registry's challenge with the user's Docker credentials.

use std::collections::HashMap;
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use reqwest::Url;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Map, Value};
use stile_values::Image;

use crate::Error;

/// What goes into the Authorization header.
pub(crate) enum Authorization {
    Basic { user: String, password: String },
    Bearer(String),
}

impl Authorization {
    pub fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::Basic { user, password } => request.basic_auth(user, Some(password)),
            Self::Bearer(token) => request.bearer_auth(token),
        }
    }

    pub fn from_token_reply(json: &[u8]) -> Option<Self> {
        let reply: Value = serde_json::from_slice(json).ok()?;
        let token =
            ["token", "access_token"].iter().filter_map(|key| reply[key].as_str()).find(|token| !token.is_empty());
        token.map(|token| Self::Bearer(token.to_owned()))
    }
}

/// The login for `image` in Docker's `config.json`, or from the helper that it names.
pub(crate) fn credential(image: &Image) -> Result<Option<DockerCredential>, Error> {
    let registry = image.registry();
    let folder =
        std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")).filter(|path| path.exists()) else {
        return Ok(None);
    };
    let refuse =
        |problem: &str| Error::Refused(format!("cannot get a login for {registry} from {}: {problem}", path.display()));
    let config = stile_manifest::read_text(&path).map_err(|problem| refuse(&problem))?;
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential_from_reader(narrowed(&config, server, image).as_bytes(), server) {
        Ok(credential) => Ok(Some(credential)),
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(None),
        Err(_) if config.trim().is_empty() => Ok(None),
        // A helper fails for a registry that it does not know. Its output may hold a secret.
        Err(CredentialRetrievalError::HelperFailure { helper, stdout, .. }) => {
            if !stdout.contains("credentials not found") {
                tracing::warn!("the credential helper {helper:?} failed for {registry}; going on without a login");
            }
            Ok(None)
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err(refuse("cannot run the docker-credential helper that it names"))
        }
        Err(CredentialRetrievalError::ConfigReadError) => Err(refuse("it is not a valid Docker configuration")),
        Err(error) => Err(refuse(&error.to_string())),
    }
}

/// The configuration with no entry of `auths` but the one for `image`, which is filed under `server`.
fn narrowed(config: &str, server: &str, image: &Image) -> String {
    let Ok(mut parsed) = serde_json::from_str::<Value>(config) else { return config.to_owned() };
    if let Some(auths) = parsed.get_mut("auths").and_then(Value::as_object_mut) {
        // Some tools write `"identitytoken": ""` or `"auth": ""` beside the login that counts.
        auths.values_mut().filter_map(Value::as_object_mut).for_each(|login| login.retain(|_, value| value != ""));
        let logins = auths.iter().filter(|(_, login)| login.as_object().is_none_or(|fields| !fields.is_empty()));
        let best = logins.filter_map(|(key, login)| Some((closeness(key, image)?, key == server, login)));
        let best = best.max_by_key(|(closeness, is_exact, _)| (*closeness, *is_exact));
        *auths = Map::from_iter(best.map(|(.., login)| (server.to_owned(), login.clone())));
    }
    parsed.to_string()
}

/// How well a key of `auths` fits an image, if it does. As for the kubelet, the longest path wins.
fn closeness(key: &str, image: &Image) -> Option<usize> {
    let url = key.strip_prefix("https://").or_else(|| key.strip_prefix("http://"));
    let (host, path) = url.unwrap_or(key).split_once('/').unwrap_or((url.unwrap_or(key), ""));
    let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") { "docker.io" } else { host };
    if !host.eq_ignore_ascii_case(image.registry()) {
        return None;
    }
    match path.trim_end_matches('/') {
        "" | "v1" | "v2" => Some(1),
        path if image.path().strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) => {
            Some(1 + path.len())
        }
        // Docker takes a URL to stand for its whole host.
        _ => url.map(|_| 0),
    }
}

/// Where a `WWW-Authenticate: Bearer` header says to get a token.
#[derive(Debug, PartialEq)]
pub(crate) struct TokenService {
    pub realm: Url,
    service: Option<String>,
}

impl TokenService {
    /// None for any other scheme.
    pub fn parse(challenge: &str) -> Option<Self> {
        // One header may hold several challenges.
        let lower = challenge.to_ascii_lowercase();
        let mut starts =
            lower.match_indices("bearer ").filter(|(at, _)| *at == 0 || lower[..*at].trim_end().ends_with(','));
        let mut rest = &challenge[starts.next().map(|(at, scheme)| at + scheme.len())?..];
        let mut parameters = HashMap::new();
        while let Some((key, after)) = rest.split_once('=') {
            let (value, after) = match after.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => after.split_once(',').unwrap_or((after, "")),
            };
            parameters.insert(key.trim_matches([',', ' ']).to_ascii_lowercase(), value);
            rest = after;
        }
        Some(Self {
            realm: parameters.get("realm")?.parse().ok()?,
            service: parameters.get("service").map(|&name| name.into()),
        })
    }

    pub fn request(&self, http: &Client, scope: &str, credential: Option<&DockerCredential>) -> RequestBuilder {
        let mut url = self.realm.clone();
        url.query_pairs_mut()
            .append_pair("scope", scope)
            .extend_pairs(self.service.iter().map(|name| ("service", name)));
        match credential {
            None => http.get(url),
            Some(DockerCredential::UsernamePassword(user, password)) => http.get(url).basic_auth(user, Some(password)),
            Some(DockerCredential::IdentityToken(token)) => {
                url.query_pairs_mut().extend_pairs([
                    ("grant_type", "refresh_token"),
                    ("client_id", "stile"),
                    ("refresh_token", token),
                ]);
                let form = url.query().unwrap_or_default().to_owned();
                http.post(self.realm.clone()).header("content-type", "application/x-www-form-urlencoded").body(form)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_have_commas_in_quotes_and_values_without() {
        let parsed = TokenService::parse(
            r#"bearer scope="repository:a:pull,push", Realm="https://a.test/t?x=1",service=a.test"#,
        )
        .unwrap();
        assert_eq!((parsed.realm.as_str(), parsed.service.as_deref()), ("https://a.test/t?x=1", Some("a.test")));
        assert!(TokenService::parse(r#"Basic realm="x", Bearer realm="https://a.test""#).is_some());
        assert_eq!(TokenService::parse(r#"Basic realm="https://a.test""#), None);
        assert_eq!(TokenService::parse(r#"Bearer realm="unclosed"#), None);
    }
}
