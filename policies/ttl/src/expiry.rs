//! The values of the label, as Kyverno reads them.

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

const DATE: &str = "%Y-%m-%d";
/// A label's value cannot hold a colon.
const DATE_AND_TIME: &str = "%Y-%m-%dT%H%M%SZ";

/// Each unit's abbreviations, the start of its name, and its length.
const UNITS: [(&[&str], &str, SignedDuration); 8] = [
    (&["ns"], "nano", SignedDuration::from_nanos(1)),
    (&["us"], "micro", SignedDuration::from_micros(1)),
    (&["ms"], "milli", SignedDuration::from_millis(1)),
    (&["s"], "sec", SignedDuration::from_secs(1)),
    (&["m"], "min", SignedDuration::from_mins(1)),
    (&["h", "hr"], "hour", SignedDuration::from_hours(1)),
    (&["d"], "day", SignedDuration::from_hours(24)),
    (&["w", "wk"], "week", SignedDuration::from_hours(7 * 24)),
];

/// When an object with this label expires. A duration counts from its creation.
pub fn expiry(label: &str, created: Timestamp) -> Option<Timestamp> {
    match stile_go::duration::nanoseconds(label).map(SignedDuration::from_nanos).or_else(|| in_words(label)) {
        Some(lifetime) => created.checked_add(lifetime).ok(),
        None => Offset::UTC.to_timestamp(date(label)?).ok(),
    }
}

/// Such as `1w2d` or `3days`. Kyverno skips a unit that it does not know, and would end `1y1d` after a day.
fn in_words(mut rest: &str) -> Option<SignedDuration> {
    let mut total = SignedDuration::ZERO;
    loop {
        let (number, tail) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        let (unit, tail) = tail.split_at(tail.find(|letter: char| !letter.is_ascii_alphabetic()).unwrap_or(tail.len()));
        let unit = unit.to_ascii_lowercase();
        let (.., length) = UNITS.iter().find(|(short, name, _)| short.contains(&&*unit) || unit.starts_with(name))?;
        total = total.checked_add(length.checked_mul(number.parse().ok()?)?)?;
        rest = tail;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

fn date(label: &str) -> Option<DateTime> {
    let (format, time) = match Date::strptime(DATE, label) {
        Ok(day) => (DATE, day.into()),
        Err(_) => (DATE_AND_TIME, DateTime::strptime(DATE_AND_TIME, label).ok()?),
    };
    // The parser takes fewer digits too, and would put `30-01-02` in the year 30.
    (time.year() >= 1000 && time.strftime(format).to_string() == label).then_some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end(label: &str) -> Option<String> {
        expiry(label, "2030-01-01T00:00:00Z".parse().unwrap()).map(|end| end.to_string())
    }

    #[test]
    fn durations_and_dates_are_read() {
        for (label, expected) in [
            ("0", "2030-01-01T00:00:00Z"),
            ("1.5h", "2030-01-01T01:30:00Z"),
            ("1w2d3h", "2030-01-10T03:00:00Z"),
            ("2Days5mins", "2030-01-03T00:05:00Z"),
            ("2031-02-03", "2031-02-03T00:00:00Z"),
            ("2031-02-03T040506Z", "2031-02-03T04:05:06Z"),
        ] {
            assert_eq!(end(label).as_deref(), Some(expected), "{label}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        let durations = ["", "5", "d", "1y1d", "1month", "1.5d", "1d5", "never", "99999999999w", "999999999w"];
        for label in durations.into_iter().chain(["30-01-02", "2030-1-2", "2030-02-30", "2030-01-02T0304Z"]) {
            assert_eq!(end(label), None, "{label}");
        }
    }
}
