//! Timestamps and durations.

use jiff::tz::TimeZone;

use super::Signatures;
use crate::input::Inputs;
use crate::value::Value::{self, Duration, Int, String as Str};
use crate::value::{Fault, Outcome, SECOND, Timestamp, fault, timestamp};

pub const SIGNATURES: Signatures = &[
    ("timestamp duration", 1..=1),
    (".getFullYear .getMonth .getDayOfYear .getDayOfMonth .getDate .getDayOfWeek", 0..=1),
    (".getHours .getMinutes .getSeconds .getMilliseconds", 0..=1),
];

pub const IN_ZONE: Signatures = SIGNATURES.split_at(1).1;

/// Such as `1h30m` or `-1.5s`.
fn parse_duration(text: &str) -> Option<i64> {
    let is_numeric = |letter: char| matches!(letter, '0'..='9' | '.');
    let (mut rest, mut sum) = (text.strip_prefix(['-', '+']).unwrap_or(text), 0_i128);
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|letter| !is_numeric(letter))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scaled = [whole, fraction].concat().parse::<i128>().ok()?.checked_mul(unit.into())?;
        sum = sum.checked_add(scaled / 10_i128.checked_pow(fraction.len() as u32)?)?;
        if rest.is_empty() {
            return if text.starts_with('-') { -sum } else { sum }.try_into().ok();
        }
    }
}

/// In seconds east of UTC. A zone that has a name is for another overload.
fn offset(zone: &str) -> Result<i32, Fault> {
    let Some((hours, minutes)) = zone.split_once(':') else {
        return matches!(zone, "UTC" | "Local" | "").then_some(0).ok_or(Fault::NoOverload);
    };
    let (hours, minutes) = hours.parse::<i8>().ok().zip(minutes.parse::<u8>().ok()).ok_or_else(|| unknown(zone))?;
    Ok(i32::from(hours) * 3600 + i32::from(minutes) * if zone.starts_with('-') { -60 } else { 60 })
}

fn unknown(zone: &str) -> Fault {
    fault(format!("unknown time zone {zone}"))
}

pub fn in_named_zone<'a>(name: &str, arguments: &[Value<'a>], inputs: &dyn Inputs<'a>) -> Outcome<'a> {
    let [Value::Timestamp(time), Str(zone)] = arguments else { return Err(Fault::NoOverload) };
    let rules = inputs.time_zone(zone).and_then(|rules| TimeZone::tzif(zone, &rules).ok());
    let moment = jiff::Timestamp::from_second(time.seconds).unwrap_or(jiff::Timestamp::MAX);
    part(name, *time, rules.ok_or_else(|| unknown(zone))?.to_offset(moment).seconds())
}

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let unreadable = |target: &str| fault(format!("type conversion error from 'string' to 'google.protobuf.{target}'"));
    match (name, arguments) {
        ("timestamp", [time @ Value::Timestamp(_)]) | ("duration", [time @ Duration(_)]) => Ok(time.clone()),
        ("timestamp", [Str(text)]) => timestamp(Timestamp::parse(text).ok_or_else(|| unreadable("Timestamp"))?),
        ("timestamp", [Int(seconds)]) => timestamp(Timestamp::from_second(*seconds)),
        ("duration", [Str(text)]) => parse_duration(text).map(Duration).ok_or_else(|| unreadable("Duration")),
        ("getHours", [Duration(nanos)]) => Ok(Int(nanos / (3600 * SECOND))),
        ("getMinutes", [Duration(nanos)]) => Ok(Int(nanos / (60 * SECOND))),
        ("getSeconds", [Duration(nanos)]) => Ok(Int(nanos / SECOND)),
        ("getMilliseconds", [Duration(nanos)]) => Ok(Int(nanos / 1_000_000)),
        (_, [Value::Timestamp(time)]) => part(name, *time, 0),
        (_, [Value::Timestamp(time), Str(zone)]) => part(name, *time, offset(zone)?),
        _ => Err(Fault::NoOverload),
    }
}

fn part<'a>(name: &str, time: Timestamp, offset: i32) -> Outcome<'a> {
    let (year, time) = time.civil(offset);
    let part: i16 = match name {
        "getFullYear" => return Ok(Int(year)),
        "getMonth" => (time.month() - 1).into(),
        "getDayOfYear" => time.day_of_year() - 1,
        "getDayOfMonth" => (time.day() - 1).into(),
        "getDate" => time.day().into(),
        "getDayOfWeek" => time.weekday().to_sunday_zero_offset().into(),
        "getHours" => time.hour().into(),
        "getMinutes" => time.minute().into(),
        "getSeconds" => time.second().into(),
        "getMilliseconds" => time.millisecond(),
        _ => return Err(Fault::NoOverload),
    };
    Ok(Int(part.into()))
}
