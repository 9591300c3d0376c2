//! Arithmetic on numbers as they were written. In binary, 16.1 cores times 1000 would be over a limit of 16100m.

use regorus::unstable::ArithOp;

use crate::value::Value;

/// A fraction with more digits is likely one that was rounded, such as a third.
const MAX_DIGITS: u128 = 10_u128.pow(13);
/// Up to here, a float holds every integer.
const MAX_EXACT: u128 = 1 << f64::MANTISSA_DIGITS;

/// The result, rounded only once. None for operands that are too long for that.
pub fn calculate<'a>(operator: &ArithOp, one: &Value<'a>, other: &Value<'a>) -> Option<Value<'a>> {
    let ((one, one_scale), (other, other_scale)) = (scaled(one)?, scaled(other)?);
    let (left, right) = (one.checked_mul(other_scale)?, other.checked_mul(one_scale)?);
    let scale = one_scale.checked_mul(other_scale)?;
    let (dividend, divisor) = match operator {
        ArithOp::Add => (left.checked_add(right)?, scale),
        ArithOp::Sub => (left.checked_sub(right)?, scale),
        ArithOp::Mul => (one.checked_mul(other)?, scale),
        ArithOp::Div => (left, right),
        ArithOp::Mod => return None,
    };
    if dividend.checked_rem(divisor)? == 0 {
        return Value::of_regorus(&regorus::Value::from(dividend / divisor));
    }
    let float = |integer: i128| (integer.unsigned_abs() <= MAX_EXACT).then_some(integer as f64);
    Value::of_regorus(&regorus::Value::from(float(dividend)? / float(divisor)?))
}

/// A number's digits, and the power of ten by which they are divided.
fn scaled(value: &Value<'_>) -> Option<(i128, i128)> {
    let Value::Number(number) = value else { return value.as_integer().map(|integer| (i128::from(integer), 1)) };
    if let Ok(integer) = number.as_i128() {
        return Some((integer, 1));
    }
    let text = number.as_f64().ok()?.to_string();
    let (whole, fraction) = text.split_once('.')?;
    let digits = [whole, fraction].concat().parse::<i128>().ok().filter(|digits| digits.unsigned_abs() < MAX_DIGITS)?;
    Some((digits, 10_i128.checked_pow(fraction.len() as u32)?))
}
