//! cel-go's extension for numbers, and Kyverno's rounding to a precision.

use std::cmp::Ordering;

use crate::library::Signatures;
use crate::operators::{compare, overflow};
use crate::value::Value::{self, Bool, Double, Int, Uint};
use crate::value::{Fault, Outcome, fault};

pub const SIGNATURES: Signatures = &[
    ("math.greatest math.least", 1..=usize::MAX),
    ("math.ceil math.floor math.trunc math.abs math.sign math.sqrt math.bitNot", 1..=1),
    ("math.isInf math.isNaN math.isFinite", 1..=1),
    ("math.round", 1..=2),
    ("math.bitAnd math.bitOr math.bitXor math.bitShiftLeft math.bitShiftRight", 2..=2),
];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let name = name.trim_start_matches("math.");
    Ok(match (name, arguments) {
        ("greatest" | "least", [Value::List(list)]) => extreme(name, list.items())?,
        ("greatest" | "least", _) => extreme(name, arguments.iter().cloned())?,
        ("ceil", [Double(number)]) => Double(number.ceil()),
        ("floor", [Double(number)]) => Double(number.floor()),
        ("trunc", [Double(number)]) => Double(number.trunc()),
        ("round", [Double(number)]) => Double(number.round()),
        ("round", [Double(number), Int(places)]) => {
            let scale = 10_f64.powi((*places).clamp(-400, 400) as i32);
            Double((number * scale).round() / scale)
        }
        ("isInf", [Double(number)]) => Bool(number.is_infinite()),
        ("isNaN", [Double(number)]) => Bool(number.is_nan()),
        ("isFinite", [Double(number)]) => Bool(number.is_finite()),
        ("abs", [Double(number)]) => Double(number.abs()),
        ("abs", [Int(number)]) => Int(number.checked_abs().ok_or_else(overflow)?),
        ("abs", [Uint(number)]) => Uint(*number),
        ("sign", [Double(number)]) => Double(if *number == 0.0 { 0.0 } else { number.signum() }),
        ("sign", [Int(number)]) => Int(number.signum()),
        ("sign", [Uint(number)]) => Uint((*number).min(1)),
        ("sqrt", [Double(number)]) => Double(number.sqrt()),
        ("sqrt", [Int(number)]) => Double((*number as f64).sqrt()),
        ("sqrt", [Uint(number)]) => Double((*number as f64).sqrt()),
        ("bitNot", [Int(bits)]) => Int(!bits),
        ("bitNot", [Uint(bits)]) => Uint(!bits),
        (_, [Int(bits), other]) => Int(bitwise(name, bits.cast_unsigned(), other, true)?.cast_signed()),
        (_, [Uint(bits), other]) => Uint(bitwise(name, *bits, other, false)?),
        _ => return Err(Fault::NoOverload),
    })
}

fn extreme<'a>(name: &str, numbers: impl Iterator<Item = Value<'a>>) -> Outcome<'a> {
    let (better, mut best) = (if name == "least" { Ordering::Less } else { Ordering::Greater }, None);
    for number in numbers {
        if !matches!(number, Int(_) | Uint(_) | Double(_)) {
            return Err(Fault::NoOverload);
        }
        if best.as_ref().map_or(Ok(better), |best| compare(&number, best))? == better {
            best = Some(number);
        }
    }
    best.ok_or_else(|| fault(format!("math.{name} must not be given an empty list")))
}

fn bitwise(name: &str, bits: u64, other: &Value<'_>, is_signed: bool) -> Result<u64, Fault> {
    let is_shift = name.starts_with("bitShift");
    let other = match *other {
        Int(..0) if is_shift => return Err(fault(format!("math.{name}() negative offset"))),
        Int(other) if is_signed || is_shift => other.cast_unsigned(),
        Uint(other) if !is_signed && !is_shift => other,
        _ => return Err(Fault::NoOverload),
    };
    Ok(match name {
        "bitAnd" => bits & other,
        "bitOr" => bits | other,
        "bitXor" => bits ^ other,
        "bitShiftLeft" => bits.unbounded_shl(other.min(64) as u32),
        "bitShiftRight" => bits.unbounded_shr(other.min(64) as u32),
        _ => return Err(Fault::NoOverload),
    })
}
