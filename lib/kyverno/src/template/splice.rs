//! Putting values into the source of an expression, as in `items[?name == '{{ element.name }}']`.
//!
//! Kyverno pastes them in. Here a value from outside the policy fills the literal or the name that it stands in, and
//! can never end it.

use stile_values::{Doc, write_json_string};

#[derive(Default)]
pub struct Source {
    code: String,
    /// The quote that is open, and what has come since. In a raw string, that is unescaped.
    open: Option<(char, String)>,
    is_escaping: bool,
    /// Whether the JSON literal that is open holds text from outside.
    has_data: bool,
}

impl Source {
    /// Adds what the policy's author wrote.
    pub fn code(&mut self, code: &str) -> Result<(), String> {
        for letter in code.chars() {
            let is_escaped = std::mem::take(&mut self.is_escaping);
            match &mut self.open {
                None if matches!(letter, '\'' | '"' | '`') => self.open = Some((letter, String::new())),
                None => self.code.push(letter),
                Some((quote, _)) if letter == *quote && !is_escaped => self.close()?,
                Some((quote, content)) => {
                    if letter == *quote && letter != '"' {
                        content.pop();
                    }
                    content.push(letter);
                    self.is_escaping = letter == '\\' && (*quote == '\'' || !is_escaped);
                }
            }
        }
        Ok(())
    }

    /// Adds text from outside.
    pub fn data(&mut self, text: &str) -> Result<(), String> {
        let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        self.is_escaping = false;
        match &mut self.open {
            Some(('\'', content)) => content.push_str(text),
            Some((quote, content)) if *quote == '"' || is_in_json_string(content) => {
                let quoted = quoted(text);
                content.push_str(&quoted[1..quoted.len() - 1]);
            }
            Some((_, content)) if is_word(text) || Doc::parse(text).is_ok() => content.push_str(text),
            Some(_) => return Err("a variable between backticks is not JSON".into()),
            None if is_word(text) || text.parse::<i64>().is_ok() => self.code.push_str(text),
            None if self.code.ends_with('.') => self.code.push_str(&quoted(text)),
            None => return Err("text from an object is never evaluated; put its variable in quotes".into()),
        }
        self.has_data = true;
        Ok(())
    }

    fn close(&mut self) -> Result<(), String> {
        let Some((quote, content)) = self.open.take() else { return Ok(()) };
        let json = match quote {
            '"' => {
                self.code.extend(["\"", &content, "\""]);
                return Ok(());
            }
            '\'' => quoted(&content),
            // Checked here, since the parser's complaint would quote it.
            _ if self.has_data && Doc::parse(&content).is_err() => {
                return Err("a literal in backticks is not JSON".into());
            }
            _ => content,
        };
        self.code.extend(["`", &json.replace('`', "\\u0060"), "`"]);
        Ok(())
    }

    pub fn finish(self) -> Result<String, String> {
        match self.open {
            Some((quote, _)) => Err(format!("a {quote} is not closed")),
            None => Ok(self.code),
        }
    }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    write_json_string(&mut quoted, text);
    quoted
}

fn is_in_json_string(json: &str) -> bool {
    let (mut is_in, mut bytes) = (false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in = !is_in,
            _ => {}
        }
    }
    is_in
}
