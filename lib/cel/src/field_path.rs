//! The `fieldPath` of a validation, as in a CustomResourceDefinition's rules.

/// The keys of `spec.replicas` or `.metadata.labels['example.com/team']`.
///
/// An index is refused: the violation would pass for one container's, and that container's Exemption would waive it.
pub fn parse_field_path(text: &str) -> Result<Vec<String>, &'static str> {
    const MALFORMED: &str = "write a path such as spec.replicas or metadata.labels['example.com/team']";
    let dotted = if text.starts_with(['.', '[']) { text.to_owned() } else { format!(".{text}") };
    let (mut rest, mut keys) = (dotted.as_str(), Vec::new());
    while !rest.is_empty() {
        let step = if let Some(after) = rest.strip_prefix('.') {
            let is_of_name = |letter: char| letter.is_alphanumeric() || "_-$".contains(letter);
            after.split_at_checked(after.find(|letter| !is_of_name(letter)).unwrap_or(after.len()))
        } else if let Some(after) = rest.strip_prefix("['") {
            after.split_once("']")
        } else if let Some(after) = rest.strip_prefix("[\"") {
            after.split_once("\"]")
        } else if rest.starts_with('[') && rest[1..].starts_with(|first: char| first.is_ascii_digit() || first == '*') {
            return Err("it cannot pick an entry of a list; end it at the list");
        } else {
            None
        };
        let (key, after) = step.filter(|(key, _)| !key.is_empty()).ok_or(MALFORMED)?;
        keys.push(key.to_owned());
        rest = after;
    }
    Ok(keys)
}
