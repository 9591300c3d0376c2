//! A leaf of a pattern: a value, or text with operators, ranges and wildcards.

use std::cmp::Ordering;
use std::fmt;

use serde_json::Value;
use stile_go::duration;
pub use stile_go::wildcard_matches;
use stile_values::{Kind, Node, Quantity};

pub struct Scalar {
    written: Value,
    /// For text: the parts between `|`, each of the parts between `&`.
    alternatives: Vec<Vec<Term>>,
}

enum Term {
    One(Comparison),
    Within(Comparison, Comparison),
    Outside(Comparison, Comparison),
}

struct Comparison {
    operator: Operator,
    text: String,
    duration: Option<i64>,
    quantity: Option<Quantity>,
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    More,
    AtLeast,
}

impl Scalar {
    pub fn parse(value: &Value) -> Self {
        let terms = |part: &str| part.split('&').map(|term| Term::parse(term.trim_matches(' '))).collect();
        let alternatives = value.as_str().into_iter().flat_map(|text| text.split('|')).map(terms).collect();
        Self { written: value.clone(), alternatives }
    }

    pub fn is_star(&self) -> bool {
        self.written == "*"
    }

    pub fn matches(&self, value: Node<'_>) -> bool {
        let number = |text: Option<&str>| text.and_then(|text| text.parse::<f64>().ok());
        match &self.written {
            Value::Bool(wanted) => value.as_bool() == Some(*wanted),
            Value::Number(wanted) => match wanted.as_i64().zip(value.as_i64()) {
                Some((wanted, found)) => wanted == found,
                None => number(value.number_text().or(value.as_str())) == wanted.as_f64(),
            },
            Value::String(wanted) => {
                value.as_str() == Some(wanted)
                    || self.alternatives.iter().any(|terms| terms.iter().all(|term| term.holds(value)))
            }
            _ => {
                value.is_null()
                    || value.as_bool() == Some(false)
                    || value.as_str() == Some("")
                    || number(value.number_text()) == Some(0.0)
            }
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

impl Term {
    fn parse(text: &str) -> Self {
        use Operator::{AtLeast, AtMost, Equal, Less, More, NotEqual};
        let signs = [(">=", AtLeast), ("<=", AtMost), (">", More), ("<", Less), ("!", NotEqual)];
        let signed = signs.iter().find_map(|(sign, operator)| Some((*operator, text.strip_prefix(sign)?)));
        if let Some((operator, rest)) = signed.filter(|_| text.len() > 1) {
            Self::One(Comparison::new(operator, rest))
        } else if let Some((low, high)) = range(text, "!-") {
            Self::Outside(Comparison::new(Less, low), Comparison::new(More, high))
        } else if let Some((low, high)) = range(text, "-") {
            Self::Within(Comparison::new(AtLeast, low), Comparison::new(AtMost, high))
        } else {
            Self::One(Comparison::new(Equal, text))
        }
    }

    fn holds(&self, value: Node<'_>) -> bool {
        match self {
            Self::One(only) => only.holds(value),
            Self::Within(low, high) => low.holds(value) && high.holds(value),
            Self::Outside(low, high) => low.holds(value) || high.holds(value),
        }
    }
}

/// Two numbers, each with an optional sign and unit, around `separator`.
pub fn range<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let is_bound = |bound: &str| {
        let unsigned = bound.strip_prefix(['-', '+']).unwrap_or(bound);
        let number = unsigned.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
        number.splitn(2, '.').all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let mut splits = text.match_indices(separator).map(|(at, _)| (&text[..at], &text[at + separator.len()..]));
    splits.find(|(low, high)| is_bound(low) && is_bound(high))
}

impl Comparison {
    fn new(operator: Operator, text: &str) -> Self {
        let text = text.trim();
        Self { operator, text: text.to_owned(), duration: duration::nanoseconds(text), quantity: text.parse().ok() }
    }

    fn holds(&self, value: Node<'_>) -> bool {
        let text = value.as_str().or(value.number_text());
        if let Some(order) = text.or(value.is_null().then_some("0")).and_then(|text| self.order_of(text)) {
            return match self.operator {
                Operator::Equal => order.is_eq(),
                Operator::NotEqual => order.is_ne(),
                Operator::Less => order.is_lt(),
                Operator::AtMost => order.is_le(),
                Operator::More => order.is_gt(),
                Operator::AtLeast => order.is_ge(),
            };
        }
        let text = match value.kind() {
            Kind::Bool => Some(if value.as_bool() == Some(true) { "true" } else { "false" }),
            _ => text,
        };
        text.is_some_and(|text| match self.operator {
            Operator::Equal => wildcard_matches(&self.text, text),
            Operator::NotEqual => !wildcard_matches(&self.text, text),
            _ => false,
        })
    }

    /// As durations if both sides are, and else as quantities.
    fn order_of(&self, text: &str) -> Option<Ordering> {
        let as_durations = self.duration.and_then(|wanted| Some(duration::nanoseconds(text)?.cmp(&wanted)));
        as_durations.or_else(|| self.quantity.and_then(|wanted| text.parse::<Quantity>().ok()?.partial_cmp(&wanted)))
    }
}
