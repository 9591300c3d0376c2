//! A window is open whenever the zone's clocks read a time within it, however they are set forward or back.

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use stile_policy::Result;

use crate::settings::{Clock, Window};

/// Clocks that go forward can skip a weekly window once.
const HORIZON: SignedDuration = SignedDuration::from_hours(15 * 24);

pub fn is_open(windows: &[Window], zone: &TimeZone, time: Timestamp) -> bool {
    let local = zone.to_datetime(time);
    let (today, clock) = (local.weekday(), Clock { hour: local.hour(), minute: local.minute() });
    windows.iter().any(|window| {
        let (has_started, is_before_end) = (opens_on(window, today) && window.start <= clock, clock < window.end);
        if window.start < window.end {
            has_started && is_before_end
        } else {
            has_started || (opens_on(window, today.previous()) && is_before_end)
        }
    })
}

fn opens_on(window: &Window, weekday: Weekday) -> bool {
    window.days.as_ref().is_none_or(|days| days.iter().any(|day| *day as i8 == weekday.to_monday_zero_offset()))
}

/// When [`is_open`] next gives the other answer. None if the windows cover the whole week.
pub fn next_change(windows: &[Window], zone: &TimeZone, now: Timestamp) -> Result<Option<Timestamp>> {
    let horizon = now.checked_add(HORIZON)?;
    // It can change only where the clocks are set, or where they read a start or an end.
    let mut moments: Vec<Timestamp> =
        zone.following(now).map(|transition| transition.timestamp()).take_while(|time| *time <= horizon).collect();
    let last_day = zone.to_datetime(horizon).date();
    // From yesterday, since clocks can go back over midnight.
    for day in zone.to_datetime(now).date().yesterday()?.series(1.day()).take_while(|day| *day <= last_day) {
        for clock in windows.iter().flat_map(|window| [window.start, window.end]) {
            let moment = zone.to_ambiguous_timestamp(day.at(clock.hour % 24, clock.minute, 0, 0));
            moments.extend([moment.earlier()?, moment.later()?]);
        }
    }
    moments.sort_unstable();
    let is_open_now = is_open(windows, zone, now);
    Ok(moments.into_iter().find(|moment| *moment > now && is_open(windows, zone, *moment) != is_open_now))
}

#[cfg(test)]
mod tests {
    use stile_policy::prelude::*;

    use super::*;

    /// The next changes after `now`, in Central Europe. In 2030 its clocks change on 31 March and 27 October.
    fn changes<const N: usize>(windows: Value, now: &str) -> [String; N] {
        let windows = Vec::<Window>::deserialize(windows).unwrap();
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let mut time: Timestamp = now.parse().unwrap();
        std::array::from_fn(|_| {
            let Some(next) = next_change(&windows, &zone, time).unwrap() else { return "never".into() };
            time = next;
            let verb = if is_open(&windows, &zone, time) { "opens" } else { "closes" };
            format!("{verb} {}", time.to_zoned(zone.clone()).strftime("%a %d %H:%M %Z"))
        })
    }

    #[test]
    fn a_window_over_midnight_belongs_to_the_day_on_which_it_opens() {
        let windows = json!([{"days": ["Sun"], "start": "22:00", "end": "06:00"}]);
        assert_eq!(changes(windows, "2030-01-06T03:00:00Z"), ["opens Sun 06 22:00 CET", "closes Mon 07 06:00 CET"]);
    }

    #[test]
    fn windows_that_touch_are_one() {
        let windows =
            json!([{"days": ["Sat", "Sun"], "start": "00:00", "end": "24:00"}, {"start": "22:00", "end": "06:00"}]);
        assert_eq!(changes(windows, "2030-01-04T12:00:00Z"), ["opens Fri 04 22:00 CET", "closes Mon 07 06:00 CET"]);
        assert_eq!(changes(json!([{"start": "09:00", "end": "09:00"}]), "2030-01-04T12:00:00Z"), ["never"]);
    }

    #[test]
    fn hours_that_the_clocks_skip_are_lost() {
        let (window, eve) = (|end| json!([{"days": ["Sun"], "start": "02:30", "end": end}]), "2030-03-24T12:00:00Z");
        assert_eq!(changes(window("03:15"), eve), ["opens Sun 31 03:00 CEST", "closes Sun 31 03:15 CEST"]);
        assert_eq!(changes(window("02:45"), eve), ["opens Sun 07 02:30 CEST"]);
    }

    #[test]
    fn hours_that_the_clocks_repeat_count_twice() {
        assert_eq!(
            changes(json!([{"start": "22:00", "end": "02:30"}]), "2030-10-26T21:00:00Z"),
            ["closes Sun 27 02:30 CEST", "opens Sun 27 02:00 CET", "closes Sun 27 02:30 CET"]
        );
    }
}
