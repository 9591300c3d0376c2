//! JSON Pointers (RFC 6901).

use std::borrow::Cow;

/// The unescaped segments of `pointer`; none if it is no pointer.
pub fn segments(pointer: &str) -> Option<impl Iterator<Item = Cow<'_, str>>> {
    let mut rest = if pointer.is_empty() { None } else { Some(pointer.strip_prefix('/')?) };
    Some(std::iter::from_fn(move || {
        let text = rest?;
        let (segment, after) = cut(text, b'/').map_or((text, None), |(segment, after)| (segment, Some(after)));
        rest = after;
        Some(if segment.bytes().any(|byte| byte == b'~') { unescape(segment).into() } else { segment.into() })
    }))
}

#[cold]
fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}

/// `split_once` at an ASCII character. On texts as short as a key, the standard search takes longer to set up.
#[inline]
pub(crate) fn cut(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((text.get(..at)?, text.get(at + 1..)?))
}

/// Appends one segment, escaped.
pub fn push(pointer: &mut String, segment: &str) {
    pointer.push('/');
    if segment.bytes().any(|byte| byte == b'~' || byte == b'/') {
        pointer.push_str(&segment.replace('~', "~0").replace('/', "~1"));
    } else {
        pointer.push_str(segment);
    }
}

/// Appends a list index.
pub fn push_index(pointer: &mut String, index: usize) {
    fn digits(pointer: &mut String, number: usize) {
        if number >= 10 {
            digits(pointer, number / 10);
        }
        pointer.push(char::from(b'0' + (number % 10) as u8));
    }
    pointer.push('/');
    digits(pointer, index);
}

/// `pointer` with one more segment.
pub fn join(pointer: &str, segment: &str) -> String {
    let mut joined = String::with_capacity(pointer.len() + 1 + segment.len());
    joined.push_str(pointer);
    push(&mut joined, segment);
    joined
}

/// A segment as a list index.
pub fn index(segment: &str) -> Option<usize> {
    let canonical = segment == "0" || segment.starts_with(|first| matches!(first, '1'..='9'));
    segment.parse().ok().filter(|_| canonical)
}

/// What is left of `pointer` below `ancestor`, if it is that place or inside it.
pub fn below<'a>(pointer: &'a str, ancestor: &str) -> Option<&'a str> {
    pointer.strip_prefix(ancestor).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A pointer as Kubernetes writes a field: `spec.containers[0].image`, `metadata.labels[a.io/b]`.
pub fn field_path(pointer: &str) -> String {
    let mut path = String::new();
    for segment in segments(pointer).into_iter().flatten() {
        let is_name = segment.starts_with(|first: char| first.is_ascii_alphabetic())
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_');
        match (is_name, path.is_empty()) {
            (true, true) => path.push_str(&segment),
            (true, false) => path.extend([".", &segment]),
            (false, _) => path.extend(["[", &segment, "]"]),
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_round_trips() {
        let pointer = join("/metadata", "example.com/a~1b");
        assert_eq!(pointer, "/metadata/example.com~1a~01b");
        assert_eq!(segments(&pointer).unwrap().last().unwrap(), "example.com/a~1b");
    }

    #[test]
    fn empty_segments_count() {
        let all = |pointer| segments(pointer).map(Vec::from_iter);
        assert_eq!(all(""), Some(vec![]));
        assert_eq!(all("/é//"), Some(vec!["é".into(), "".into(), "".into()]));
        assert_eq!(all("a/b"), None);
    }

    #[test]
    fn fields_read_as_in_kubernetes() {
        assert_eq!(field_path("/spec/containers/0/image"), "spec.containers[0].image");
        assert_eq!(field_path("/metadata/labels/a.io~1b"), "metadata.labels[a.io/b]");
    }

    #[test]
    fn ancestors_match_whole_segments() {
        assert_eq!(below("/spec/template/x", "/spec/template"), Some("/x"));
        assert_eq!(below("/spec/templates", "/spec/template"), None);
    }
}
