//! Text from objects and policies, made fit for a header, a log, a report or a terminal.

use std::borrow::Cow;
use std::fmt::Write;

const ELLIPSIS: &str = "...";

/// Control characters, those that break lines or turn text around, and those that XML refuses.
fn acts(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{206f}')
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// How much has been read of a command to a CI runner. GitHub Actions obeys `::` at the start of a line. Anywhere in
/// one, it obeys `##[`, Azure Pipelines `##vso[` and TeamCity `##teamcity[`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Command {
    LineStart,
    Colon,
    None,
    Hash,
    Hashes,
    Name,
    Complete,
}

impl Command {
    fn after(self, character: char) -> Self {
        match (self, character) {
            (_, '\n') => Self::LineStart,
            (Self::LineStart, ' ' | '\t') => Self::LineStart,
            (Self::LineStart, ':') => Self::Colon,
            (Self::Colon, ':') | (Self::Hashes | Self::Name, '[') => Self::Complete,
            (Self::Hash | Self::Hashes, '#') => Self::Hashes,
            (_, '#') => Self::Hash,
            (Self::Hashes | Self::Name, 'a'..='z' | 'A'..='Z') => Self::Name,
            // A runner trims any kind of space, and may compare in a way that passes over invisible characters.
            (_, '\u{80}'..) if self != Self::Complete => self,
            _ => Self::None,
        }
    }
}

/// `text` on one line, with nothing in it that a terminal or a CI runner would act on, or that XML would refuse.
pub fn printable(text: &str) -> String {
    let (mut shown, mut command) = (String::with_capacity(text.len()), Command::None);
    for character in text.chars() {
        command = if acts(character) { Command::None } else { command.after(character) };
        if command == Command::Complete {
            shown.extend(character.escape_unicode());
        } else if acts(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whole lines of any output format, with nothing in them that a terminal or a CI runner would act on. The escape is
/// `\uXXXX`, so JSON, and YAML between double quotes, keep their values.
pub fn inert(lines: &str) -> Cow<'_, str> {
    escape_lines(lines, false)
}

/// As [`inert`], but for the escape sequences that set a colour.
pub fn inert_with_colour(lines: &str) -> Cow<'_, str> {
    escape_lines(lines, true)
}

fn escape_lines(lines: &str, keeps_colour: bool) -> Cow<'_, str> {
    // Most text needs no closer look. A fold has no early exit, so it is vectorised.
    let is_plain = lines.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n'));
    if is_plain && !lines.contains("::") && !lines.contains("##") {
        return lines.into();
    }
    let sets_colour = |rest: &str| {
        let parameters = rest.strip_prefix("\x1b[");
        parameters.is_some_and(|rest| rest.trim_start_matches(|c| matches!(c, '0'..='9' | ';')).starts_with('m'))
    };
    let (mut escaped, mut copied, mut command) = (String::new(), 0, Command::LineStart);
    for (at, character) in lines.char_indices() {
        command = command.after(character);
        let is_layout = || matches!(character, '\n' | '\t') || (keeps_colour && sets_colour(&lines[at..]));
        if command == Command::Complete || (acts(character) && !is_layout()) {
            _ = write!(escaped, "{}\\u{:04x}", &lines[copied..at], u32::from(character));
            (copied, command) = (at + character.len_utf8(), Command::None);
        }
    }
    if copied == 0 { lines.into() } else { (escaped + &lines[copied..]).into() }
}

/// As [`printable`], in at most `max_bytes`.
pub fn one_line(text: String, max_bytes: usize) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'#');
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
    fn no_command_to_a_runner_is_left() {
        for (text, expected) in [
            ("::error::a\n \t::stop", ":\\u003aerror::a\n \t:\\u003astop"),
            ("\u{a0}\u{200b}:::a", "\u{a0}\u{200b}:\\u003a:a"),
            ("a ###[error] ##vso[task ##TeamCity[b", r"a ###\u005berror] ##vso\u005btask ##TeamCity\u005bb"),
            ("a\r::b\u{200f}\x1b[1m", r"a\u000d::b\u200f\u001b[1m"),
        ] {
            assert_eq!(inert(text), expected);
        }
        assert_eq!(one_line("a ##vso[task".into(), 99), r"a ##vso\u{5b}task");
        let harmless = "## Title [a](b)\n\tstd::fmt, #[derive], fe80::1, é\n";
        assert!(matches!(inert(harmless), Cow::Borrowed(_)));
        assert_eq!(inert_with_colour("\x1b[1;31ma\x1b[0m\x1b[2J"), "\x1b[1;31ma\x1b[0m\\u001b[2J");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(one_line("abcdefgh".into(), 8), "abcdefgh");
        assert_eq!(one_line("abcdefghi".into(), 8), "abcde...");
        assert_eq!(one_line("ééééé".into(), 8), "éé...");
    }
}
