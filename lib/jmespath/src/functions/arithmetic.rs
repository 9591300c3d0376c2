//! Kyverno's arithmetic on numbers, quantities and durations.

use stile_go::duration;

use self::Operand::{Duration, Number, Quantity};
use super::function::{ANY, Call, Function, LIST, NUMBER, function};
use crate::quantity::{Amount, UNIT};
use crate::scope::Outcome;
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    function("add", &[ANY, ANY], |call| apply(call.value(0), call.value(1), |a, b| add(a, b, 1))),
    function("subtract", &[ANY, ANY], |call| apply(call.value(0), call.value(1), |a, b| add(a, b, -1))),
    function("multiply", &[ANY, ANY], |call| apply(call.value(0), call.value(1), multiply)),
    function("divide", &[ANY, ANY], |call| apply(call.value(0), call.value(1), divide)),
    function("modulo", &[ANY, ANY], |call| apply(call.value(0), call.value(1), modulo)),
    function("sum", &[LIST], |call| {
        let mut items = call.value(0).items();
        let first = items.next().ok_or("the list is empty")?;
        items.try_fold(first, |total, item| apply(&total, &item, |a, b| add(a, b, 1)))
    }),
    function("round", &[NUMBER, NUMBER], round),
];

const MISMATCH: &str = "these kinds of operands do not go together; a number in a string is a quantity";
const TOO_LARGE: &str = "the result is too large";
const BY_ZERO: &str = "division by zero";

#[derive(Clone, Copy)]
enum Operand {
    Number(f64),
    Quantity(Amount),
    /// In nanoseconds.
    Duration(i64),
}

type Computed = Result<Operand, &'static str>;

fn apply<'a>(left: &Value<'_>, right: &Value<'_>, operation: fn(Operand, Operand) -> Computed) -> Outcome<'a> {
    Ok(match operation(operand(left)?, operand(right)?)? {
        Number(number) => number.into(),
        Quantity(amount) => amount.to_string().into(),
        Duration(nanoseconds) => duration::format(nanoseconds).into(),
    })
}

/// `5m` is a quantity, not five minutes.
fn operand(value: &Value<'_>) -> Computed {
    let parse = |text| Amount::parse(text).map(Quantity).or_else(|| duration::nanoseconds(text).map(Duration));
    let found = value.as_f64().map(Number).or_else(|| value.as_str().and_then(parse));
    found.ok_or("an operand must be a number, a quantity or a duration")
}

fn like(model: Amount, nanos: Option<i128>) -> Computed {
    Ok(Quantity(Amount { nanos: nanos.ok_or(TOO_LARGE)?, ..model }))
}

/// A number as the quantity that Go's shortest form of it spells.
fn factor(number: f64) -> Result<Amount, &'static str> {
    let text = if number.abs() < 1e6 { number.to_string() } else { format!("{number:e}") };
    Amount::parse(&text).ok_or(TOO_LARGE)
}

fn seconds(nanoseconds: i64) -> f64 {
    (nanoseconds / 1_000_000_000) as f64 + (nanoseconds % 1_000_000_000) as f64 / 1e9
}

fn from_seconds(seconds: f64) -> Computed {
    i64::try_from((seconds * 1e9) as i128).map(Duration).map_err(|_| TOO_LARGE)
}

fn add(left: Operand, right: Operand, sign: i8) -> Computed {
    match (left, right) {
        (Number(a), Number(b)) => Ok(Number(a + b * f64::from(sign))),
        (Quantity(a), Quantity(b)) => {
            like(if a.nanos == 0 { b } else { a }, a.nanos.checked_add(b.nanos * i128::from(sign)))
        }
        (Duration(a), Duration(b)) => a.checked_add(b * i64::from(sign)).map(Duration).ok_or(TOO_LARGE),
        _ => Err(MISMATCH),
    }
}

fn multiply(left: Operand, right: Operand) -> Computed {
    match (left, right) {
        (Number(a), Number(b)) => Ok(Number(a * b)),
        (Quantity(amount), Number(by)) | (Number(by), Quantity(amount)) => {
            let by = factor(by)?.nanos;
            let parts = (amount.nanos / UNIT).checked_mul(by).zip((amount.nanos % UNIT).checked_mul(by));
            like(amount, parts.and_then(|(whole, fraction)| whole.checked_add(fraction / UNIT)))
        }
        (Duration(span), Number(by)) | (Number(by), Duration(span)) => from_seconds(seconds(span) * by),
        _ => Err(MISMATCH),
    }
}

fn is_zero(operand: Operand) -> bool {
    matches!(operand, Number(0.0) | Quantity(Amount { nanos: 0, .. }) | Duration(0))
}

fn divide(left: Operand, right: Operand) -> Computed {
    match (left, right) {
        _ if is_zero(right) => Err(BY_ZERO),
        (Number(a), Number(b)) => Ok(Number(a / b)),
        (Quantity(a), Quantity(b)) => Ok(Number(a.units() / b.units())),
        (Duration(a), Duration(b)) => Ok(Number(seconds(a) / seconds(b))),
        (Quantity(amount), Number(by)) => {
            // The quotient is cut to the places of the finer operand, so '1' by 3 is '0' and '1000m' by 3 is '333m'.
            let by = factor(by)?;
            let grain = 10_i128.pow((9 - amount.places.max(by.places)).clamp(0, 38) as u32);
            let quotient = amount.nanos.checked_mul(UNIT).and_then(|scaled| scaled.checked_div(by.nanos));
            like(amount, quotient.map(|nanos| nanos - nanos % grain))
        }
        (Duration(span), Number(by)) => from_seconds(seconds(span) / by),
        _ => Err(MISMATCH),
    }
}

fn modulo(left: Operand, right: Operand) -> Computed {
    match (left, right) {
        _ if is_zero(right) => Err(BY_ZERO),
        // Adding zero drops the sign of a negative zero.
        (Number(a), Number(b)) if a.fract() == 0.0 && b.fract() == 0.0 => Ok(Number(a % b + 0.0)),
        (Quantity(a), Quantity(b)) if a.nanos % UNIT == 0 && b.nanos % UNIT == 0 => like(a, Some(a.nanos % b.nanos)),
        (Number(_), Number(_)) | (Quantity(_), Quantity(_)) => Err("the operands must be whole"),
        (Duration(a), Duration(b)) => Ok(Duration(a.wrapping_rem(b))),
        _ => Err(MISMATCH),
    }
}

fn round<'a>(call: &Call<'_, 'a>) -> Outcome<'a> {
    let places = call.number(1);
    if places < 0.0 || places.fract() != 0.0 {
        return Err("the places must be a whole number, 0 or more".into());
    }
    let shift = 10_f64.powi(places as i32);
    Ok(((call.number(0) * shift).round() / shift).into())
}
