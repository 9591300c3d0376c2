//! Container image references, normalised as container runtimes do.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

use crate::pointer::{below, cut};

const DOCKER_HUB: &str = "docker.io";

/// A text that is not an image reference or a prefix of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageError {
    text: String,
    problem: &'static str,
}

impl ImageError {
    fn new(text: &str, problem: &'static str) -> Self {
        Self { text: text.chars().take(512).collect(), problem }
    }
}

impl fmt::Display for ImageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" is not a valid image name: {}", self.text, self.problem)
    }
}

impl std::error::Error for ImageError {}

/// An image reference. `nginx`, `docker.io/nginx` and `index.docker.io/library/nginx` are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    registry: String,
    path: String,
    tag: Option<String>,
    digest: Option<String>,
}

impl Image {
    /// The host, with its port if it has one. It is in lower case, unless only capitals show it to be a host.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// The repository inside the registry, such as `library/nginx`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The tag, if one was written.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The digest with its algorithm, such as `sha256:…`.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// Whether a pull follows the tag `latest`, written or implied. A digest wins over any tag.
    pub fn is_latest(&self) -> bool {
        self.digest.is_none() && matches!(self.tag(), None | Some("latest"))
    }

    /// `:tag@digest`, each part if it is there.
    pub fn version_suffix(&self) -> String {
        let parts = [(":", self.tag()), ("@", self.digest())];
        parts.into_iter().filter_map(|(mark, part)| Some([mark, part?])).flatten().collect()
    }
}

impl FromStr for Image {
    type Err = ImageError;

    fn from_str(text: &str) -> Result<Self, ImageError> {
        parse_image(text).map_err(|problem| ImageError::new(text, problem))
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}{}", self.registry, self.path, self.version_suffix())
    }
}

fn parse_image(text: &str) -> Result<Image, &'static str> {
    if text.len() == 64 && text.bytes().all(is_lower_hex) {
        return Err("it is a bare image id");
    }
    let (named, digest) = cut(text, b'@').map_or((text, None), |(named, digest)| (named, Some(digest)));
    let (host, rest) = cut(named, b'/').filter(|(first, _)| looks_like_host(first)).unwrap_or((DOCKER_HUB, named));
    let (path, tag) = cut(rest, b':').map_or((rest, None), |(path, tag)| (path, Some(tag)));
    let registry = registry(host)?;
    let path = if registry == DOCKER_HUB && !path.contains('/') { ["library/", path].concat() } else { path.into() };
    check_path(&path)?;
    if !tag.is_none_or(is_tag) {
        return Err("a tag is 1 to 128 letters, digits, '_', '.' or '-'");
    }
    if !digest.is_none_or(is_digest) {
        return Err("a digest is sha256: and 64 lower-case hex digits");
    }
    Ok(Image { registry, path, tag: tag.map(Into::into), digest: digest.map(Into::into) })
}

fn looks_like_host(segment: &str) -> bool {
    segment == "localhost" || segment.bytes().any(|byte| matches!(byte, b'.' | b':' | b'A'..=b'Z'))
}

fn registry(host: &str) -> Result<String, &'static str> {
    let (name, port) = split_port(host).unwrap_or((host, "0"));
    let is_label = |label: &[u8]| {
        !matches!(label, [] | [b'-', ..] | [.., b'-'])
            && label.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
    };
    let valid_name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(address) => !address.is_empty() && address.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':'),
        None => name.as_bytes().split(|byte| *byte == b'.').all(is_label),
    };
    if !valid_name || port.is_empty() || !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("the registry is not a host with an optional port");
    }
    let host = host.to_ascii_lowercase();
    Ok(match host.as_str() {
        "index.docker.io" => DOCKER_HUB.to_owned(),
        name if looks_like_host(name) => host,
        // Written in lower case, it would be an organisation on Docker Hub.
        name => name.to_ascii_uppercase(),
    })
}

fn check_path(path: &str) -> Result<(), &'static str> {
    let is_word = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let is_separator = |run: &[u8]| matches!(run, b"." | b"_" | b"__" | b"/") || run.iter().all(|byte| *byte == b'-');
    let bytes = path.as_bytes();
    let valid = bytes.len() <= 255
        && bytes.first().is_some_and(is_word)
        && bytes.last().is_some_and(is_word)
        && bytes.split(is_word).all(is_separator);
    valid.then_some(()).ok_or("a repository is up to 255 lower-case letters and digits, joined by '.', '_', '-' or '/'")
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'))
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
            && hex.bytes().all(is_lower_hex)
    })
}

fn is_lower_hex(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f')
}

/// A registry, or a repository and all below it. It matches whole segments only.
///
/// On Docker Hub, `nginx` is the official image and `bitnami/` is an organisation. `docker.io/nginx`
/// is a way to write either, and matches both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImagePrefix {
    registry: String,
    path: String,
    /// The official image that `path` may also mean.
    official: Option<String>,
}

impl ImagePrefix {
    pub fn matches(&self, image: &Image) -> bool {
        is_same_registry(&self.registry, &image.registry)
            && (self.path.is_empty()
                || self.official.as_ref() == Some(&image.path)
                || below(&image.path, &self.path).is_some())
    }

    /// What follows the prefix in the image's repository: nothing, or segments that each start with
    /// `/`. None if the prefix does not match.
    pub fn remainder(&self, image: &Image) -> Option<String> {
        if !self.matches(image) {
            None
        } else if self.path.is_empty() {
            Some(["/", &image.path].concat())
        } else if self.official.as_ref() == Some(&image.path) {
            Some(String::new())
        } else {
            below(&image.path, &self.path).map(Into::into)
        }
    }
}

fn split_port(registry: &str) -> Option<(&str, &str)> {
    let digits = registry.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (host, port) = registry.split_at(registry.len() - digits);
    Some((host.strip_suffix(':')?, port))
}

/// However the port is spelt.
fn is_same_registry(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|registry| split_port(registry).unwrap_or((registry, "443")));
    one.0 == other.0 && one.1.trim_start_matches('0') == other.1.trim_start_matches('0')
}

impl FromStr for ImagePrefix {
    type Err = ImageError;

    fn from_str(text: &str) -> Result<Self, ImageError> {
        parse_prefix(text).map_err(|problem| ImageError::new(text, problem))
    }
}

fn parse_prefix(text: &str) -> Result<ImagePrefix, &'static str> {
    if text.contains('*') {
        return Err("a prefix takes no wildcard, and matches all that is below it");
    }
    let trimmed = text.strip_suffix('/').unwrap_or(text);
    let (first, rest) = trimmed.split_once('/').unwrap_or((trimmed, ""));
    let has_host = looks_like_host(first);
    let (host, path) = if has_host { (first, rest) } else { (DOCKER_HUB, trimmed) };
    if path.contains([':', '@']) {
        return Err("a prefix has no scheme, tag or digest");
    }
    let registry = registry(host)?;
    if !(has_host && path.is_empty()) {
        check_path(path)?;
    }
    let may_be_official = registry == DOCKER_HUB && !path.is_empty() && !path.contains('/') && trimmed == text;
    Ok(match may_be_official.then(|| ["library/", path].concat()) {
        Some(official) if !has_host => ImagePrefix { registry, path: official, official: None },
        official => ImagePrefix { registry, path: path.to_owned(), official },
    })
}

impl fmt::Display for ImagePrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.registry, if self.path.is_empty() { "" } else { "/" }, self.path)
    }
}

impl<'de> Deserialize<'de> for ImagePrefix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl schemars::JsonSchema for ImagePrefix {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ImagePrefix".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(text: &str) -> Image {
        text.parse().unwrap()
    }

    fn matches(prefix: &str, text: &str) -> bool {
        prefix.parse::<ImagePrefix>().unwrap().matches(&image(text))
    }

    #[test]
    fn docker_hub_spellings_are_one_repository() {
        let spellings = ["nginx", "docker.io/nginx", "index.docker.io/library/nginx", "library/nginx"];
        for a in spellings {
            assert_eq!(image(a).to_string(), "docker.io/library/nginx");
            assert!(spellings.iter().all(|b| matches(a, b)), "{a}");
        }
    }

    #[test]
    fn a_port_is_not_a_tag() {
        assert_eq!(image("host:5000/app").registry(), "host:5000");
        assert!(image("host:5000/app").is_latest());
        let pinned = image(&format!("[::1]:5000/app:1@sha256:{}", "a".repeat(64)));
        assert_eq!((pinned.registry(), pinned.tag()), ("[::1]:5000", Some("1")));
    }

    #[test]
    fn prefixes_match_whole_segments() {
        assert!(matches("example.com/team", "EXAMPLE.com/team/a:1"));
        assert!(matches("example.com", "example.com/a"));
        assert!(!matches("example.com/team", "example.com/team-x/a"));
        assert!(!matches("example.com/team", "example.com.other.test/team/a"));
        assert!(!matches("example.com", "example.com:5000/a"));
    }

    #[test]
    fn an_official_image_is_not_an_organisation() {
        assert!(!matches("nginx", "nginx/unit"));
        assert!(matches("bitnami/", "bitnami/redis") && matches("docker.io/bitnami", "bitnami/redis"));
        assert!(!matches("bitnami/", "bitnami"));
    }

    #[test]
    fn malformed_names_are_refused() {
        for text in ["", "Nginx", "a//b", "a/../b", "a:", "a:b:c", "a@sha256:12", "host:x/a", " nginx", &"a".repeat(64)]
        {
            assert!(text.parse::<Image>().is_err(), "{text}");
        }
        for text in ["", "/", "example.com/*", "https://example.com", "example.com/a:1"] {
            assert!(text.parse::<ImagePrefix>().is_err(), "{text}");
        }
    }
}
