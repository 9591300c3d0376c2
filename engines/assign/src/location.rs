//! Paths such as `spec.containers[name: "a.b"].image`.

use stile_policy::Value;
use stile_values::{Doc, MAX_DEPTH};

#[derive(Debug, PartialEq)]
pub enum Step {
    Field(String),
    /// The items of a list whose `key` is `value`, or all of them.
    Items {
        key: String,
        value: Option<Doc>,
    },
}

pub fn parse(text: &str) -> Result<Vec<Step>, String> {
    let mut parser = Parser { rest: text };
    parser.path().map_err(|problem| {
        let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
        format!("{problem}, at character {column} of {text:.200?}")
    })
}

struct Parser<'t> {
    rest: &'t str,
}

impl<'t> Parser<'t> {
    fn path(&mut self) -> Result<Vec<Step>, String> {
        let mut steps = Vec::new();
        loop {
            steps.push(Step::Field(self.name()?));
            if self.take('[') {
                steps.push(self.items()?);
            }
            if steps.len() > MAX_DEPTH {
                return Err(format!("a path has at most {MAX_DEPTH} steps"));
            }
            if !self.take('.') {
                return if self.rest.is_empty() { Ok(steps) } else { Err("expected a dot or the end".into()) };
            }
        }
    }

    fn items(&mut self) -> Result<Step, String> {
        let key = self.name()?;
        self.expect(':')?;
        let value = if self.take('*') {
            None
        } else if self.is_at_digit() {
            let number = self.run(|letter| letter.is_ascii_digit()).parse::<i64>();
            Some(Value::from(number.map_err(|_| "the number is too large")?))
        } else {
            Some(self.name()?.into())
        };
        self.expect(']')?;
        Ok(Step::Items { key, value: value.map(Doc::from) })
    }

    fn name(&mut self) -> Result<String, String> {
        if let Some(quote) = ['"', '\''].into_iter().find(|quote| self.take(*quote)) {
            return self.quoted(quote);
        }
        if self.is_at_digit() {
            return Err("put a name that starts with a digit in quotes".into());
        }
        match self.run(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')) {
            "" => Err("expected a name".into()),
            name => Ok(name.to_owned()),
        }
    }

    fn quoted(&mut self, quote: char) -> Result<String, String> {
        let (mut name, mut letters) = (String::new(), self.rest.chars());
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => name.extend(letters.next()),
                _ if letter == quote => {
                    self.rest = letters.as_str();
                    return Ok(name);
                }
                _ => name.push(letter),
            }
        }
        Err("the quote is not closed".into())
    }

    fn is_at_digit(&self) -> bool {
        self.rest.starts_with(|first: char| first.is_ascii_digit())
    }

    fn run(&mut self, belongs: impl Fn(char) -> bool) -> &'t str {
        let (run, rest) = self.rest.split_at(self.rest.find(|letter| !belongs(letter)).unwrap_or(self.rest.len()));
        self.rest = rest;
        run
    }

    /// Passes white space, and then `sign` if that is next.
    fn take(&mut self, sign: char) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n']);
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: char) -> Result<(), String> {
        if self.take(sign) { Ok(()) } else { Err(format!("expected {sign:?}")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_be_quoted_and_keys_may_be_numbers() {
        let field = |name: &str| Step::Field(name.into());
        let items = |key: &str, value: Option<Value>| Step::Items { key: key.into(), value: value.map(Doc::from) };
        assert_eq!(
            parse(r#" a [ name : * ] . "b.\"c" [port:080].'é'[id: '80'] "#).unwrap(),
            [
                field("a"),
                items("name", None),
                field("b.\"c"),
                items("port", Some(80.into())),
                field("é"),
                items("id", Some("80".into()))
            ]
        );
    }

    #[test]
    fn a_bad_path_is_refused_with_its_place() {
        for (text, problem) in [
            ("", "expected a name, at character 1"),
            ("a.", "expected a name, at character 3"),
            ("a.0", "starts with a digit"),
            ("a/b", "expected a dot or the end, at character 2"),
            ("a[b]", "expected ':'"),
            ("a[b: 1x]", "expected ']'"),
            ("a[b: *][c: *]", "expected a dot"),
            ("a[b: 99999999999999999999]", "too large"),
            ("a.'b\\", "not closed"),
            (&"a.".repeat(5000), "at most 100 steps"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }
}
