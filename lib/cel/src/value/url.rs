//! URLs, read as Go reads them: nothing is normalised, unlike in a browser.

use super::Value;

#[derive(PartialEq)]
pub struct Url {
    pub scheme: String,
    user: String,
    pub host: String,
    path: String,
    query: String,
    fragment: String,
}

fn is_plain(byte: u8, extra: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~$&+,;=:".contains(&byte) || extra.contains(&byte)
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (code, rest) = part.split_at_checked(2).filter(|(code, _)| !code.starts_with('+'))?;
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}

fn host_and_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""))
}

impl Url {
    /// An absolute URL, or an absolute path.
    pub fn parse(text: &str) -> Option<Self> {
        // The API server first reads it as a request line, in which `#` is nothing special.
        Self::read(text, "")?;
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        Self::read(text, fragment)
    }

    fn read(text: &str, fragment: &str) -> Option<Self> {
        let is_scheme = |(scheme, _): &(&str, &str)| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
        };
        let (scheme, rest) = text.split_once(':').filter(is_scheme).unwrap_or(("", text));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = match rest.strip_prefix("//").filter(|_| !scheme.is_empty()) {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None if rest.starts_with('/') || text == "*" => ("", rest),
            None if scheme.is_empty() => return None,
            None => ("", ""),
        };
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (name, port) = host_and_port(host);
        let is_sound = !text.bytes().any(|byte| byte.is_ascii_control())
            && user.bytes().all(|byte| is_plain(byte, b"!'()*%@"))
            && name.bytes().all(|byte| !byte.is_ascii() || is_plain(byte, b"!'()*[]<>\""))
            && name.starts_with('[') == name.ends_with(']')
            && port.bytes().all(|byte| byte.is_ascii_digit())
            && [user, path, fragment].into_iter().all(|part| unescape(part).is_some());
        let [user, host, path, query, fragment] = [user, host, path, query, fragment].map(str::to_owned);
        is_sound.then(|| Self { scheme: scheme.to_ascii_lowercase(), user, host, path, query, fragment })
    }

    pub fn hostname(&self) -> &str {
        host_and_port(&self.host).0.trim_matches(['[', ']'])
    }

    pub fn port(&self) -> &str {
        host_and_port(&self.host).1
    }

    pub fn escaped_path(&self) -> String {
        if self.path.bytes().all(|byte| is_plain(byte, b"/@!'()*[]%")) {
            return self.path.clone();
        }
        let escaped =
            |byte: u8| if is_plain(byte, b"/@") { char::from(byte).to_string() } else { format!("%{byte:02X}") };
        unescape(&self.path).unwrap_or_default().into_iter().map(escaped).collect()
    }

    pub fn query<'a>(&self) -> Value<'a> {
        let decoded = |text: &str| Some(Value::text(String::from_utf8_lossy(&unescape(&text.replace('+', " "))?)));
        let mut entries: Vec<(Value<'a>, Vec<Value<'a>>)> = Vec::new();
        for pair in self.query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let Some((key, value)) = decoded(key).zip(decoded(value)) else { continue };
            match entries.iter_mut().find(|(known, _)| *known == key) {
                Some((_, values)) => values.push(value),
                None => entries.push((key, vec![value])),
            }
        }
        Value::map(entries.into_iter().map(|(key, values)| (key, Value::list(values))).collect())
    }
}
