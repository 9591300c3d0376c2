//! Cron expressions, in UTC.

use std::cmp::Ordering;

use croner::errors::CronError;
use croner::parser::{CronParser, Seconds};
use croner::{CivilDate, CivilDateTime, CivilTime, CronDateTime, Resolution, Weekday};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

const MAX_BYTES: usize = 256;

/// The first time of a schedule that is later than `after`.
pub(crate) fn next(schedule: &str, after: Timestamp) -> Result<Timestamp, String> {
    if schedule.len() > MAX_BYTES {
        return Err(format!("the limit is {MAX_BYTES} bytes"));
    }
    // A CronJob takes 0/5 for */5.
    let parser = CronParser::builder().seconds(Seconds::Disallowed).sloppy_ranges(true).build();
    let cron = parser.parse(schedule).map_err(|error| error.to_string())?;
    let next = cron.find_next_occurrence(&Utc(Offset::UTC.to_datetime(after)), false).ok();
    next.and_then(|Utc(next)| Offset::UTC.to_timestamp(next).ok()).ok_or_else(|| "no day is on this schedule".into())
}

/// croner's own support is for another major version of jiff.
#[derive(Clone)]
struct Utc(DateTime);

impl CronDateTime for Utc {
    fn to_civil(&self) -> CivilDateTime {
        let at = self.0;
        let [month, day, hour, minute, second] =
            [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part as u32);
        let date = CivilDate::from_parts_unchecked(at.year().into(), month, day);
        CivilDateTime::new(date, CivilTime::from_parts_unchecked(hour, minute, second))
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset() as u32)
    }

    fn resolve_civil(&self, at: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let year = at.year().try_into().map_err(|_| CronError::InvalidDate)?;
        let [month, day, hour, minute, second] =
            [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part as i8);
        let at = DateTime::new(year, month, day, hour, minute, second, 0).map_err(|_| CronError::InvalidDate)?;
        Ok(Resolution::Single(Self(at)))
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_next_time_is_that_of_a_cron_job() {
        // A Wednesday.
        let next = |schedule| super::next(schedule, "2025-01-01T03:00:00.5Z".parse().unwrap()).map(|at| at.to_string());
        for (schedule, expected) in [
            ("0 3 * * *", "2025-01-02T03:00:00Z"),
            ("0/5 * * * *", "2025-01-01T03:05:00Z"),
            ("30 1 * * 0", "2025-01-05T01:30:00Z"),
            ("0 0 15 * FRI", "2025-01-03T00:00:00Z"),
            ("@monthly", "2025-02-01T00:00:00Z"),
        ] {
            assert_eq!(next(schedule).unwrap(), expected, "{schedule}");
        }
        for schedule in ["", "* * * * * *", "61 * * * *", "*/0 * * * *", "0 0 30 2 *", "é * * * *"] {
            assert!(next(schedule).is_err(), "{schedule}");
        }
    }
}
