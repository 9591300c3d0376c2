//! Finding a character of a string in the file, whichever way YAML or JSON quotes and folds that string.

use std::str::Chars;

/// A string starts on the line of its key, or just below it.
const STARTING_LINES: usize = 3;
/// Characters that one search may compare.
const MAX_STEPS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Verbatim,
    SingleQuoted,
    DoubleQuoted,
}

/// The line and column in `text` of the character at `position` in `value`, whose key is on `key_line`.
/// Styles differ mostly in white space, so only the other characters are counted.
pub fn find(text: &str, key_line: usize, value: &str, position: (usize, usize)) -> Option<(usize, usize)> {
    let mut lines = value.split_inclusive('\n');
    let above: usize = lines.by_ref().take(position.0.checked_sub(1)?).map(|line| visible(line).count()).sum();
    let before = lines.next().unwrap_or_default().chars().take(position.1.checked_sub(1)?);
    let wanted = above + before.filter(|letter| !letter.is_whitespace()).count();

    let text = &text[text.split_inclusive('\n').take(key_line.checked_sub(1)?).map(str::len).sum::<usize>()..];
    let window: usize = text.split_inclusive('\n').take(STARTING_LINES).map(str::len).sum();
    let mut steps = MAX_STEPS;
    let mut previous = ' ';
    let offset = text[..window].char_indices().find_map(|(start, letter)| {
        let may_start = matches!(std::mem::replace(&mut previous, letter), ' ' | '\t' | '\n' | '"' | '\'');
        if !may_start || letter.is_whitespace() {
            return None;
        }
        let styles = [Style::Verbatim, Style::DoubleQuoted, Style::SingleQuoted];
        styles
            .into_iter()
            .find_map(|style| align(&text[start..], style, value, wanted, &mut steps))
            .map(|at| start + at)
    })?;
    let before = &text[..offset];
    let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
    Some((key_line + before.matches('\n').count(), column))
}

fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|letter| !letter.is_whitespace())
}

/// If `text` starts with `value`, the offset of its visible character number `wanted`, or of its end.
fn align(text: &str, style: Style, value: &str, wanted: usize, steps: &mut usize) -> Option<usize> {
    let (mut rest, mut found) = (text.chars(), None);
    for (index, expected) in visible(value).enumerate() {
        loop {
            *steps = steps.checked_sub(1)?;
            let offset = text.len() - rest.as_str().len();
            let letter = decode(&mut rest, style)?;
            if letter == expected {
                found = found.or((index == wanted).then_some(offset));
                break;
            } else if !letter.is_whitespace() {
                return None;
            }
        }
    }
    Some(found.unwrap_or(text.len() - rest.as_str().len()))
}

fn decode(rest: &mut Chars<'_>, style: Style) -> Option<char> {
    match (rest.next()?, style) {
        ('\'', Style::SingleQuoted) => rest.next().filter(|second| *second == '\''),
        ('\\', Style::DoubleQuoted) => {
            let digits = match rest.next()? {
                'n' | 'r' | 't' => return Some(' '),
                'x' => 2,
                'u' => 4,
                'U' => 8,
                other => return Some(other),
            };
            char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?)
        }
        (letter, _) => Some(letter),
    }
}
