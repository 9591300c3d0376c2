//! Equality, order, arithmetic and indexing.

use std::cmp::Ordering;

use crate::value::{Fault, Outcome, Value, as_text, fault, timestamp};

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Plus,
    Minus,
    Times,
    Divide,
    Remainder,
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(a), Self::String(b)) => **a == **b,
            (Self::Null, Self::Null) => true,
            (Self::List(a), Self::List(b)) => a.items().eq(b.items()),
            (Self::Map(a), Self::Map(b)) => {
                a.entries().count() == b.entries().count() && a.entries().all(|(key, value)| b.get(&key) == Some(value))
            }
            (Self::Optional(a), Self::Optional(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => *a.0 == *b.0 && Self::Map(a.1.clone()) == Self::Map(b.1.clone()),
            (Self::Type(a), Self::Type(b)) => **a == **b,
            (Self::Quantity(a), Self::Quantity(b)) => a.nanos == b.nanos,
            (Self::Ip(a), Self::Ip(b)) => a == b,
            (Self::Cidr(a, a_length), Self::Cidr(b, b_length)) => (a, a_length) == (b, b_length),
            (Self::Url(a), Self::Url(b)) => a == b,
            (Self::Semver(a), Self::Semver(b)) => a == b,
            (Self::Format(a), Self::Format(b)) => a.name == b.name,
            _ => matches!(compare(self, other), Ok(Ordering::Equal)),
        }
    }
}

pub fn compare(left: &Value<'_>, right: &Value<'_>) -> Result<Ordering, Fault> {
    use Value::{Bool, Bytes, Double, Duration, Int, String, Timestamp, Uint};
    let doubles = |a: f64, b: f64| a.partial_cmp(&b).ok_or_else(|| fault("NaN values cannot be ordered"));
    Ok(match (left, right) {
        (Int(a), Int(b)) | (Duration(a), Duration(b)) => a.cmp(b),
        (Uint(a), Uint(b)) => a.cmp(b),
        (Int(a), Uint(b)) => i128::from(*a).cmp(&i128::from(*b)),
        (Double(a), Double(b)) => doubles(*a, *b)?,
        (Int(a), Double(b)) => doubles(*a as f64, *b)?,
        (Uint(a), Double(b)) => doubles(*a as f64, *b)?,
        (Uint(_), Int(_)) | (Double(_), Int(_) | Uint(_)) => compare(right, left)?.reverse(),
        (String(a), String(b)) => (**a).cmp(b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        (Bool(a), Bool(b)) => a.cmp(b),
        (Timestamp(a), Timestamp(b)) => a.nanos().cmp(&b.nanos()),
        _ => return Err(Fault::NoOverload),
    })
}

pub fn apply<'a>(operator: Operator, left: &Value<'a>, right: &Value<'a>) -> Outcome<'a> {
    Ok(Value::Bool(match (operator, right) {
        (Operator::Equal, _) => left == right,
        (Operator::Unequal, _) => left != right,
        (Operator::Less, _) => compare(left, right)?.is_lt(),
        (Operator::AtMost, _) => compare(left, right)?.is_le(),
        (Operator::Greater, _) => compare(left, right)?.is_gt(),
        (Operator::AtLeast, _) => compare(left, right)?.is_ge(),
        (Operator::In, Value::List(list)) => list.contains(left),
        (Operator::In, Value::Map(map)) => map.get(left).is_some(),
        _ => return arithmetic(operator, left, right),
    }))
}

pub fn overflow() -> Fault {
    fault("integer overflow")
}

fn arithmetic<'a>(operator: Operator, left: &Value<'a>, right: &Value<'a>) -> Outcome<'a> {
    use Operator::{Divide, Minus, Plus, Times};
    use Value::{Bytes, Double, Duration, Int, List, String, Timestamp, Uint};
    let signed = |a: i64, b: i64| whole(operator, a.into(), b.into())?.try_into().map_err(|_| overflow());
    Ok(match (operator, left, right) {
        (_, Int(a), Int(b)) => Int(signed(*a, *b)?),
        (_, Uint(a), Uint(b)) => Uint(
            whole(operator, (*a).into(), (*b).into())?.try_into().map_err(|_| fault("unsigned integer overflow"))?,
        ),
        (Plus, Double(a), Double(b)) => Double(a + b),
        (Minus, Double(a), Double(b)) => Double(a - b),
        (Times, Double(a), Double(b)) => Double(a * b),
        (Divide, Double(a), Double(b)) => Double(a / b),
        (Plus, String(a), String(b)) => Value::text([&**a, &**b].concat()),
        (Plus, Bytes(a), Bytes(b)) => Bytes([&**a, &**b].concat().into()),
        (Plus, List(a), List(b)) => Value::list(a.items().chain(b.items())),
        (Plus | Minus, Duration(a), Duration(b)) => Duration(signed(*a, *b)?),
        (Plus, Timestamp(time), Duration(nanos)) | (Plus, Duration(nanos), Timestamp(time)) => {
            timestamp(time.plus((*nanos).into()))?
        }
        (Minus, Timestamp(time), Duration(nanos)) => timestamp(time.plus(-i128::from(*nanos)))?,
        (Minus, Timestamp(a), Timestamp(b)) => Duration((a.nanos() - b.nanos()).try_into().map_err(|_| overflow())?),
        _ => return Err(Fault::NoOverload),
    })
}

fn whole(operator: Operator, a: i128, b: i128) -> Result<i128, Fault> {
    match operator {
        Operator::Plus => Ok(a + b),
        Operator::Minus => Ok(a - b),
        Operator::Times => a.checked_mul(b).ok_or_else(overflow),
        Operator::Divide => a.checked_div(b).ok_or_else(|| fault("division by zero")),
        Operator::Remainder => a.checked_rem(b).ok_or_else(|| fault("modulus by zero")),
        _ => Err(Fault::NoOverload),
    }
}

/// What is at `key`. Anything but a list, a map or an object has nothing anywhere.
pub fn child<'a>(parent: &Value<'a>, key: &Value<'a>) -> Result<Option<Value<'a>>, Fault> {
    let list = match parent {
        Value::Map(map) => return Ok(map.get(key)),
        Value::Object(object) => return Ok(object.1.get(key)),
        Value::List(list) => list,
        _ => return Ok(None),
    };
    let index = match *key {
        Value::Int(index) => usize::try_from(index).ok(),
        Value::Uint(index) => usize::try_from(index).ok(),
        Value::Double(index) if index.fract() == 0.0 => (index >= 0.0).then_some(index as usize),
        _ => return Err(fault(format!("unsupported index type '{}' in list", key.type_name()))),
    };
    Ok(index.and_then(|index| list.get(index)))
}

pub fn missing(parent: &Value<'_>, key: &Value<'_>) -> Fault {
    let key = as_text(key).unwrap_or_else(|_| key.type_name().into());
    fault(if matches!(parent, Value::List(_)) {
        format!("index out of bounds: {key}")
    } else {
        format!("no such key: {key}")
    })
}
