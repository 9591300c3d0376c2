//! Text from objects and policies, made fit for a header, a log or a terminal.

const ELLIPSIS: &str = "...";

/// `text` with control characters escaped, in at most `max_bytes`.
pub(crate) fn one_line(text: String, max_bytes: usize) -> String {
    let mut line = if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) { text } else { escaped(&text, max_bytes) };
    if line.len() > max_bytes {
        line.truncate(line.floor_char_boundary(max_bytes.saturating_sub(ELLIPSIS.len())));
        line.push_str(ELLIPSIS);
    }
    line
}

fn escaped(text: &str, max_bytes: usize) -> String {
    let mut line = String::new();
    for character in text.chars().take(max_bytes + 1) {
        // The others break lines or turn text around.
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_other_text_is_kept() {
        assert_eq!(one_line("a\n\t\x1b[0m\u{85}\u{202e}é\"".into(), 99), r#"a\n\t\u{1b}[0m\u{85}\u{202e}é""#);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(one_line("abcdefgh".into(), 8), "abcdefgh");
        assert_eq!(one_line("abcdefghi".into(), 8), "abcde...");
        assert_eq!(one_line("ééééé".into(), 8), "éé...");
    }
}
