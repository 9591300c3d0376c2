//! Kubernetes' quantities.

use std::rc::Rc;

use super::{Signatures, compared};
use crate::value::Value::{self, Bool, Int, Quantity};
use crate::value::{Amount, Fault, Outcome, UNIT, fault};

pub const SIGNATURES: Signatures = &[
    (".isInteger .asInteger .asApproximateFloat .sign", 0..=0),
    ("quantity isQuantity sign .add .sub .isLessThan .isGreaterThan .compareTo", 1..=1),
];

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
