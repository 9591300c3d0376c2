//! Text from objects and policies, made fit for a header, a log, a report or a terminal.

const ELLIPSIS: &str = "...";

/// `text` on one line, with nothing in it that a terminal would act on or XML would refuse.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        // Besides control characters, those that break lines or turn text around.
        let acts = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if acts || character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// As [`printable`], in at most `max_bytes`.
pub fn one_line(text: String, max_bytes: usize) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let mut line = if is_plain { text } else { printable(&text[..text.ceil_char_boundary(max_bytes + 1)]) };
    if line.len() > max_bytes {
        line.truncate(line.floor_char_boundary(max_bytes.saturating_sub(ELLIPSIS.len())));
        line.push_str(ELLIPSIS);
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
