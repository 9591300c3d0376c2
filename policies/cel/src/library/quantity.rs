//! Kubernetes' quantities.

use std::rc::Rc;

use super::{Signatures, compared};
use crate::value::Value::{self, Bool, Int, Quantity};
use crate::value::{Fault, Outcome, fault};

pub const SIGNATURES: Signatures = &[
    (".isInteger .asInteger .asApproximateFloat .sign", 0..=0),
    ("quantity isQuantity sign .add .sub .isLessThan .isGreaterThan .compareTo", 1..=1),
];

const UNIT: i128 = 1_000_000_000;

pub struct Amount {
    pub nanos: i128,
    /// Kubernetes goes by how it was written: `1000m` and `1.5Gi` are no integers.
    is_written_whole: bool,
}

impl Amount {
    fn parse(text: &str) -> Result<Self, Fault> {
        let nanos = text.parse::<stile_values::Quantity>().map_err(|error| fault(error.to_string()))?.nanos();
        let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = whole.trim_start_matches(['+', '-', '0']).len().max(1);
        let is_written_whole = match ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix) {
            Some(step) => fraction.is_empty() && digits + 3 * (step + 1) < 15,
            None => {
                let step = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix);
                let power = step.map_or_else(|| suffix.get(1..)?.parse().ok(), |step| Some(3 * step as i64 - 9));
                digits + fraction.len() <= 18 && power >= Some(fraction.len() as i64)
            }
        };
        Ok(Self { nanos, is_written_whole })
    }

    fn as_integer(&self) -> Option<i64> {
        (self.nanos / UNIT).try_into().ok().filter(|_| self.is_written_whole)
    }
}

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let sum = |a: &Amount, nanos: i128, is_whole: bool| {
        let nanos = if name == "add" { a.nanos.saturating_add(nanos) } else { a.nanos.saturating_sub(nanos) };
        Quantity(Rc::new(Amount { nanos, is_written_whole: a.is_written_whole && is_whole }))
    };
    Ok(match (name, arguments) {
        ("quantity", [Value::String(text)]) => Quantity(Rc::new(Amount::parse(text)?)),
        ("isQuantity", [Value::String(text)]) => Bool(Amount::parse(text).is_ok()),
        ("isInteger", [Quantity(amount)]) => Bool(amount.as_integer().is_some()),
        ("asInteger", [Quantity(amount)]) => {
            Int(amount.as_integer().ok_or_else(|| fault("cannot convert value to integer"))?)
        }
        ("asApproximateFloat", [Quantity(amount)]) => Value::Double(amount.nanos as f64 / UNIT as f64),
        ("sign", [Quantity(amount)]) => Int(amount.nanos.signum() as i64),
        ("add" | "sub", [Quantity(a), Quantity(b)]) => sum(a, b.nanos, b.is_written_whole),
        ("add" | "sub", [Quantity(a), Int(b)]) => sum(a, i128::from(*b) * UNIT, true),
        (_, [Quantity(a), Quantity(b)]) => compared(name, a.nanos.cmp(&b.nanos))?,
        _ => return Err(Fault::NoOverload),
    })
}
