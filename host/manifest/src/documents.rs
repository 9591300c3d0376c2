//! Cutting a text into documents, and telling JSON from YAML.

use super::{Cause, Fault, Located, json, yaml};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A longer comment names no file, and a report would repeat it for each object and each finding.
const MAX_ORIGIN_BYTES: usize = 1024;

/// What lies between two `---` lines.
struct Section<'a> {
    /// From the first line that is not blank, a comment or a directive.
    text: &'a str,
    line: usize,
    origin: Option<&'a str>,
}

/// Calls `visit` with each document and the template that it came from.
pub fn each(text: &str, mut visit: impl FnMut(Option<&str>, &Located) -> Result<(), Fault>) -> Result<(), Fault> {
    let mut aliases = yaml::AliasBudget::default();
    for Section { text, line, origin } in sections(text) {
        let mut visit = |document: &Located| visit(origin, document);
        if !text.trim_ascii_start().starts_with(['{', '[']) {
            yaml::each(text, line, &mut aliases, &mut visit)?;
            continue;
        }
        let mut read_as_json = 0;
        let as_json = json::each(text, line, |document| {
            read_as_json += 1;
            visit(document)
        });
        match as_json {
            // YAML can start with a bracket too.
            Err(not_json @ Fault { cause: Cause::Json(_), .. }) if read_as_json == 0 => {
                let meant_as_json = text.trim_start_matches(['{', '[', ' ', '\t', '\n']).starts_with('"');
                yaml::each(text, line, &mut aliases, &mut visit).map_err(|not_yaml| match not_yaml.cause {
                    Cause::Yaml(_) | Cause::ForbiddenCharacter(_) | Cause::FlowTooLong | Cause::BadKey
                        if meant_as_json =>
                    {
                        not_json
                    }
                    _ => not_yaml,
                })?;
            }
            result => result?,
        }
    }
    Ok(())
}

/// Like kubectl, cuts at every `---` line before it parses anything, so that no anchor crosses one.
fn sections(text: &str) -> impl Iterator<Item = Section<'_>> {
    let mut end = 0;
    let mut lines = (1..)
        .zip(text.split_inclusive('\n'))
        .map(move |(number, line)| {
            end += line.len();
            // Files joined with `cat` keep their marks.
            (number, line.trim_start_matches(BYTE_ORDER_MARK), end - line.len(), end)
        })
        .peekable();
    std::iter::from_fn(move || {
        let mut origin = None;
        let (line, start) = loop {
            let (number, line, _, end) = lines.next()?;
            let after_marker = after_marker(line);
            origin = origin.filter(|_| after_marker.is_none());
            let content = after_marker.unwrap_or(line);
            let trimmed = content.trim_ascii();
            if let Some(template) = trimmed.strip_prefix("# Source:") {
                origin =
                    Some(template.trim_ascii()).filter(|template| (1..=MAX_ORIGIN_BYTES).contains(&template.len()));
            }
            if !(trimmed.is_empty() || trimmed.starts_with('#') || line.starts_with("%YAML"))
                || content.contains(yaml::is_forbidden)
            {
                break (number, end - content.len());
            }
        };
        while lines.next_if(|(_, line, ..)| after_marker(line).is_none()).is_some() {}
        let end = lines.peek().map_or(text.len(), |&(_, _, start, _)| start);
        Some(Section { text: &text[start..end], line, origin })
    })
}

fn after_marker(line: &str) -> Option<&str> {
    line.strip_prefix("---").filter(|rest| rest.starts_with([' ', '\t', '\n', '#']))
}
