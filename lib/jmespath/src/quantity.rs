//! A quantity that remembers how it was written, which decides how Kyverno rounds and writes a result.

use std::fmt;

use stile_values::Quantity;

pub const UNIT: i128 = 1_000_000_000;
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Kyverno allows no space around a quantity.
pub fn quantity(text: &str) -> Option<Quantity> {
    let may_be = text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.'));
    (may_be && text.trim_ascii_end() == text).then(|| text.parse().ok())?
}

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Decimal,
    Binary,
    Exponent,
}

#[derive(Clone, Copy)]
pub struct Amount {
    pub nanos: i128,
    pub notation: Notation,
    /// The decimal places that Kubernetes keeps for it: 3 for `5m`, and -3 for `5k`.
    pub places: i64,
}

impl Amount {
    pub fn parse(text: &str) -> Option<Self> {
        let nanos = quantity(text)?.nanos();
        let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (whole, fraction) = (whole.trim_start_matches(['+', '-', '0']).len().max(1) as i64, fraction.len() as i64);
        let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as i64);
        // What may not fit 64 bits is kept to nine places.
        let decimal = |exponent: i64| if whole + fraction <= 18 { (fraction - exponent).min(9) } else { 9 };
        let (notation, places) = match (position(&DECIMAL), position(&BINARY)) {
            (Some(index), _) => (Notation::Decimal, decimal(index * 3 - 9)),
            (_, Some(index)) => (Notation::Binary, if fraction == 0 && whole + index * 3 <= 14 { 0 } else { 9 }),
            _ => (Notation::Exponent, decimal(suffix.get(1..)?.parse::<i32>().ok()?.into())),
        };
        Some(Self { nanos, notation, places })
    }

    /// With the rounding of Kubernetes, which decides a ratio that is right at a policy's limit.
    pub fn units(self) -> f64 {
        let places = self.places.max(-29) as i32;
        let digits = (self.nanos / 10_i128.pow((9 - places) as u32)) as f64;
        digits * if places > 0 { 1.0 / 10_f64.powi(places) } else { 10_f64.powi(-places) }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut value: i128, step: i128, most: usize| {
            let mut steps = 0;
            while value % step == 0 && steps < most {
                (value, steps) = (value / step, steps + 1);
            }
            (value, steps)
        };
        match self.notation {
            _ if self.nanos == 0 => f.write_str("0"),
            Notation::Binary if self.nanos % UNIT == 0 && (self.nanos / UNIT).abs() >= 1024 => {
                let (value, steps) = reduce(self.nanos / UNIT, 1024, BINARY.len() - 1);
                write!(f, "{value}{}", BINARY[steps])
            }
            Notation::Exponent => match reduce(self.nanos, 1000, usize::MAX) {
                (value, 3) => write!(f, "{value}"),
                (value, steps) => write!(f, "{value}e{}", steps as i64 * 3 - 9),
            },
            _ => {
                let (value, steps) = reduce(self.nanos, 1000, DECIMAL.len() - 1);
                write!(f, "{value}{}", DECIMAL[steps])
            }
        }
    }
}
