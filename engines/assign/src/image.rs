//! AssignImage. It works on the text of a reference, and fills in no registry or tag.

/// The parts of a reference, any of which may be empty. `tag` starts with its `:` or `@`.
pub struct Parts {
    pub domain: String,
    pub path: String,
    pub tag: String,
}

fn split_domain(reference: &str) -> (&str, &str) {
    let is_domain = |(first, _): &(&str, &str)| first.contains(['.', ':']) || *first == "localhost";
    reference.split_once('/').filter(is_domain).unwrap_or(("", reference))
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn is_dotted_word(text: &str) -> bool {
    text.starts_with(is_word) && text.chars().all(|letter| is_word(letter) || matches!(letter, '.' | '-'))
}

fn is_domain(text: &str) -> bool {
    let (host, port) = text.split_once(':').unwrap_or((text, "0"));
    let is_host = host == "localhost" || (is_dotted_word(host) && host.contains('.') && host.ends_with(is_word));
    is_host && !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_path(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__" | "/") || run.bytes().all(|byte| byte == b'-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

fn is_tag(text: &str) -> bool {
    let is_algorithm = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphabetic()) && part.bytes().all(|it| it.is_ascii_alphanumeric())
    };
    match text.strip_prefix('@').and_then(|digest| digest.split_once(':')) {
        Some((algorithm, hex)) => {
            algorithm.split(['-', '_', '+', '.']).all(is_algorithm)
                && hex.len() >= 32
                && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
        }
        None => text.strip_prefix(':').is_some_and(|tag| is_dotted_word(tag) && tag.len() <= 128),
    }
}

impl Parts {
    pub fn is_empty(&self) -> bool {
        self.domain.is_empty() && self.path.is_empty() && self.tag.is_empty()
    }

    /// Refuses a part that the next pass would read as another, so that the image would never settle.
    pub fn check(&self) -> Result<(), String> {
        let Self { domain, path, tag } = self;
        if self.is_empty() {
            Err("give assignDomain, assignPath or assignTag".into())
        } else if !domain.is_empty() && !is_domain(domain) {
            Err(format!("assignDomain {domain:?} is not a registry, such as registry.example.com or localhost:5000"))
        } else if !path.is_empty() && !is_path(path) {
            Err(format!("assignPath {path:?} is not a repository, such as team/app"))
        } else if !tag.is_empty() && !is_tag(tag) {
            Err(format!("assignTag {tag:?} is neither :TAG nor @DIGEST"))
        } else if domain.is_empty() && !split_domain(path).0.is_empty() {
            Err(format!("assignPath {path:?} starts like a registry, so it needs an assignDomain"))
        } else {
            Ok(())
        }
    }

    /// `reference` with these parts in place of its own.
    pub fn replace_in(&self, reference: &str) -> String {
        let (domain, rest) = split_domain(reference);
        let (path, tag) = rest.split_at(rest.find([':', '@']).unwrap_or(rest.len()));
        let [domain, path, tag] = [(&*self.domain, domain), (&*self.path, path), (&*self.tag, tag)]
            .map(|(new, old)| if new.is_empty() { old } else { new });
        format!("{domain}{}{path}{tag}", if domain.is_empty() { "" } else { "/" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts([domain, path, tag]: [&str; 3]) -> Parts {
        Parts { domain: domain.into(), path: path.into(), tag: tag.into() }
    }

    #[test]
    fn only_the_given_parts_change() {
        for (given, before, after) in [
            (["m.example.com", "", ""], "nginx", "m.example.com/nginx"),
            (["m.example.com", "", ""], "team/app:1", "m.example.com/team/app:1"),
            (["m.example.com", "", ""], "localhost/app", "m.example.com/app"),
            (["", "a/b", ""], "host:5000/app@sha256:00", "host:5000/a/b@sha256:00"),
            (["", "", ":2"], "app:1@sha256:00", "app:2"),
        ] {
            assert_eq!(parts(given).check(), Ok(()));
            assert_eq!(parts(given).replace_in(before), after);
        }
    }

    #[test]
    fn parts_that_would_not_settle_are_refused() {
        let bad = [["", "", ""], ["host", "", ""], ["a.b/c", "", ""], ["a.b:", "", ""], ["", "a.b/c", ""]];
        for given in bad.into_iter().chain([["", "a:1", ""], ["", "a//b", ""], ["", "", "1"], ["", "", "@sha256:00"]]) {
            assert!(parts(given).check().is_err(), "{given:?}");
        }
    }
}
