//! Lets a Kueue Workload start only in given hours.

mod schedule;
mod settings;

use jiff::Timestamp;
use stile_policy::prelude::*;

use crate::settings::Settings;

fn check(settings: &Settings, check: &Check) -> Result<Answer> {
    if check.is_admitted()? {
        return Ok(Answer::ready());
    }
    let now: Timestamp = check.now()?.parse()?;
    let (zone, windows) = (&settings.time_zone.0, &settings.windows);
    let change = schedule::next_change(windows, zone, now)?;
    let answer = if schedule::is_open(windows, zone, now) {
        Answer::ready()
    } else {
        let opening = zone.to_datetime(change.ok_or_else(|| Error::new("no window ever opens"))?);
        let (hour, minute, zone) = (opening.hour(), opening.minute(), zone.iana_name().unwrap_or("UTC"));
        Answer::pending(format!(
            "waiting for the window that opens on {} at {hour:02}:{minute:02} {zone}",
            opening.date()
        ))
    };
    // Also when it is ready: another check may hold the job until this window has closed.
    Ok(match change {
        Some(change) => answer.after(now.duration_until(change).unsigned_abs()),
        None => answer,
    })
}

policy! {
    settings: Settings,
    check_settings: Settings::check,
    check: check,
}

#[cfg(test)]
mod tests {
    use stile_policy::testing::Request;

    use super::*;

    fn at(now: &str, is_admitted: bool) -> Result<Value> {
        let request = Request::from(json!({})).with("now", now.into()).with("admitted", is_admitted.into());
        POLICY.with_settings(json!({"windows": [{"start": "22:00", "end": "06:00"}]}))?.check(request)
    }

    #[test]
    fn it_waits_for_the_opening_with_one_message() -> Result {
        let message = "waiting for the window that opens on 2030-01-01 at 22:00 UTC";
        for (now, seconds) in [("2030-01-01T06:00:00Z", 16 * 3600), ("2030-01-01T21:59:59Z", 1)] {
            assert_eq!(at(now, false)?, json!({"state": "pending", "message": message, "afterSeconds": seconds}));
        }
        Ok(())
    }

    #[test]
    fn it_is_ready_until_the_close_and_for_good_once_admitted() -> Result {
        assert_eq!(
            at("2030-01-01T22:00:00Z", false)?,
            json!({"state": "ready", "message": "", "afterSeconds": 8 * 3600})
        );
        assert_eq!(at("2030-01-01T12:00:00Z", true)?, json!({"state": "ready", "message": ""}));
        Ok(())
    }

    #[test]
    fn settings_that_make_no_sense_are_refused() {
        let problem = |settings| POLICY.with_settings(settings).err().unwrap().to_string();
        assert!(problem(json!({"windows": []})).contains("at least one window"));
        assert!(problem(json!({"timeZone": "Mars/Olympus", "windows": []})).contains("Mars/Olympus"));
        assert!(
            problem(json!({"windows": [{"days": [], "start": "01:00", "end": "02:00"}]})).contains("windows[0].days")
        );
        assert!(problem(json!({"windows": [{"start": "24:00", "end": "02:00"}]})).contains("windows[0].start"));
        for time in ["24:01", "12:60", "noon", "12", "12:5", "+1:00", "12:00:00", "999:00", ""] {
            assert!(problem(json!({"windows": [{"start": "01:00", "end": time}]})).contains("not a time"), "{time}");
        }
    }
}
