//! CEL's timestamp, which runs from the year 1 to the very end of 9999. jiff's stops a day short.

use std::fmt;

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, civil};

use super::{Outcome, Value, fault};

pub const SECOND: i64 = 1_000_000_000;
const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
pub const FIRST_SECOND: i64 = -62_135_596_800;
const LAST_SECOND: i64 = 253_402_300_799;
/// The calendar repeats after 400 years, weekdays included.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

#[derive(Clone, Copy)]
pub struct Timestamp {
    /// Since 1970, rounded down.
    pub seconds: i64,
    fraction: i32,
    /// In seconds east of UTC, as it was written.
    offset: i32,
}

impl Timestamp {
    pub fn from_second(seconds: i64) -> Self {
        Self { seconds, fraction: 0, offset: 0 }
    }

    /// RFC 3339 as Go reads it: with no leap second, but perhaps with one digit for the hour, or a decimal comma.
    pub fn parse(text: &str) -> Option<Self> {
        let (date, rest) = text.split_once('T')?;
        let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
        let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
        let [year, month, day] = numbers(date, '-', [4, 2, 2])?;
        let [hour, minute, second] = numbers(clock, ':', [2; 3]).or_else(|| numbers(clock, ':', [1, 2, 2]))?;
        let offset = match zone.split_at(1) {
            ("Z", "") => 0,
            ("Z", _) => return None,
            (sign, size) => {
                let [hours, minutes] = numbers(size, ':', [2, 2]).filter(|size| size[0] <= 24 && size[1] <= 60)?;
                i32::from(hours * 60 + minutes) * if sign == "-" { -60 } else { 60 }
            }
        };
        let date = Date::new(year, month as i8, day as i8).ok()?;
        let local = date.to_datetime(Time::new(hour as i8, minute as i8, second as i8, 0).ok()?);
        let fraction = is_digits(fraction).then(|| format!("{fraction:0<9.9}"))?.parse().ok()?;
        Some(Self { seconds: local.duration_since(EPOCH).as_secs() - i64::from(offset), fraction, offset })
    }

    pub fn is_in_range(self) -> bool {
        (FIRST_SECOND..=LAST_SECOND).contains(&self.seconds)
    }

    pub fn is_zero(self) -> bool {
        (self.seconds, self.fraction) == (FIRST_SECOND, 0)
    }

    /// Since 1970.
    pub fn nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(SECOND) + i128::from(self.fraction)
    }

    /// `nanos` is no more than a duration holds.
    pub fn plus(self, nanos: i128) -> Self {
        let (sum, second) = (self.nanos() + nanos, i128::from(SECOND));
        Self { seconds: sum.div_euclid(second) as i64, fraction: sum.rem_euclid(second) as i32, ..self }
    }

    /// The same as `civil`, at the offset with which it was written.
    pub fn as_written(self) -> (i64, DateTime) {
        self.civil(self.offset)
    }

    /// The year at `offset`, which may be 10000, and the same moment in a year with the same calendar.
    pub fn civil(self, offset: i32) -> (i64, DateTime) {
        let local = self.seconds + i64::from(offset);
        let alike = EPOCH.saturating_add(SignedDuration::new(local.rem_euclid(CYCLE_SECONDS), self.fraction));
        (i64::from(alike.year()) + local.div_euclid(CYCLE_SECONDS) * 400, alike)
    }
}

/// Fails for a time out of range.
pub fn timestamp<'a>(time: Timestamp) -> Outcome<'a> {
    time.is_in_range().then_some(Value::Timestamp(time)).ok_or_else(|| fault("timestamp overflow"))
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, alike) = self.as_written();
        write!(f, "{year:04}-{:02}-{:02}T{}", alike.month(), alike.day(), alike.time())?;
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs() / 60);
        if minutes == 0 { f.write_str("Z") } else { write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60) }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Numbers of exactly these widths, with `mark` between them.
fn numbers<const N: usize>(text: &str, mark: char, widths: [usize; N]) -> Option<[i16; N]> {
    let (mut parts, mut numbers) = (text.split(mark), [0; N]);
    for (number, width) in numbers.iter_mut().zip(widths) {
        *number = parts.next().filter(|part| part.len() == width && is_digits(part))?.parse().ok()?;
    }
    parts.next().is_none().then_some(numbers)
}
