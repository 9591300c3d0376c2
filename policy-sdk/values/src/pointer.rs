//! JSON Pointers (RFC 6901).

use std::borrow::Cow;

/// The unescaped segments of `pointer`; none if it is no pointer.
pub fn segments(pointer: &str) -> Option<impl Iterator<Item = Cow<'_, str>>> {
    (pointer.is_empty() || pointer.starts_with('/')).then(|| pointer.split('/').skip(1).map(unescape))
}

fn unescape(segment: &str) -> Cow<'_, str> {
    if segment.contains('~') { segment.replace("~1", "/").replace("~0", "~").into() } else { segment.into() }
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

/// `pointer` with one more segment.
pub fn join(pointer: &str, segment: &str) -> String {
    let mut joined = pointer.to_owned();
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
