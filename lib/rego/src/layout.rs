//! Two layouts that the parser misreads: a line that starts with a bracket, and a rule with several bodies.

/// After one of these, a value is still to come.
const INFIX_WORDS: [&str; 9] = ["as", "contains", "else", "every", "if", "in", "not", "some", "with"];

#[derive(Clone, Copy)]
struct Token<'t> {
    start: usize,
    text: &'t str,
    starts_line: bool,
}

impl Token<'_> {
    fn is_word(self) -> bool {
        self.text.starts_with(is_in_word) && !INFIX_WORDS.contains(&self.text)
    }

    fn ends_value(self) -> bool {
        self.is_word() || self.text.ends_with([')', ']', '}', '"', '`'])
    }
}

/// The same module in a layout that the parser reads as OPA does. Each rule keeps its line.
pub fn as_opa_reads(text: &str) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for (place, insertion) in insertions(text) {
        out.extend([&text[done..place], insertion.as_str()]);
        done = place;
    }
    out + &text[done..]
}

fn insertions(text: &str) -> Vec<(usize, String)> {
    let (mut edits, mut depth, mut previous) = (Vec::new(), 0_usize, None::<Token<'_>>);
    // Of the present rule. The head is known once its first body opens.
    let (mut rule_start, mut head) = (0, None);
    for token in tokens(text) {
        let follows_value = previous.is_some_and(Token::ends_value);
        match token.text {
            // It would be taken for the arguments of a call.
            "(" if depth > 0 && token.starts_line && follows_value => edits.push((token.start, "; ".into())),
            "{" if depth == 0 && (follows_value || previous.is_some_and(|word| word.text == "if")) => match head {
                Some(head) => edits.push((token.start, format!("{head} "))),
                None => head = Some(&text[rule_start..token.start]),
            },
            "else" if depth == 0 => head = None,
            _ if depth == 0 && follows_value && token.is_word() && (token.starts_line || head.is_some()) => {
                (rule_start, head) = (token.start, None);
            }
            _ => {}
        }
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = Some(token);
    }
    edits
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '.'
}

/// Words, with their dots, strings and single signs.
fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut all, mut start, mut starts_line) = (Vec::new(), 0, true);
    while let Some(first) = text[start..].chars().next() {
        let (rest, mut is_escaped) = (&text[start..], false);
        let closes = |letter: char| {
            let closes = letter == first && !is_escaped;
            is_escaped = first == '"' && letter == '\\' && !is_escaped;
            closes
        };
        let length = match first {
            '#' => rest.find('\n'),
            '"' | '`' => rest[1..].find(closes).map(|inside| inside + 2),
            _ if is_in_word(first) => rest.find(|letter| !is_in_word(letter)),
            _ => Some(first.len_utf8()),
        };
        let length = length.unwrap_or(rest.len());
        if first == '#' || first.is_whitespace() {
            starts_line |= first == '\n';
        } else {
            all.push(Token { start, text: &rest[..length], starts_line });
            starts_line = false;
        }
        start += length;
    }
    all
}
