//! Kyverno's functions on times. Its own time zone is taken to be UTC.

use stile_go::duration;

use super::function::{Call, Function, STRING, function};
use super::layout::{RFC_3339, Time};
use crate::scope::{Fault, Outcome};
use crate::value::Value;

pub const FUNCTIONS: &[Function] = &[
    function("time_now", &[], |call| written(now(call)?.in_utc())),
    function("time_now_utc", &[], |call| written(now(call)?.in_utc())),
    function("time_utc", &[STRING], |call| written(time(call, 0)?.in_utc())),
    function("time_parse", &[STRING, STRING], |call| {
        // A layout that is a number asks for seconds since 1970.
        if call.str(0).parse::<i64>().is_ok() {
            return written(Time::from_unix(call.str(1).parse().map_err(|_| "the time is not a number of seconds")?));
        }
        written(Some(parse(call, call.str(0), 1)?))
    }),
    function("time_add", &[STRING, STRING], |call| written(time(call, 0)?.plus(span(call, 1)?))),
    function("time_truncate", &[STRING, STRING], |call| {
        let (time, grain) = (time(call, 0)?, span(call, 1)?.max(1));
        written(time.plus(-(time.instant().rem_euclid(grain.into()) as i64)))
    }),
    function("time_diff", &[STRING, STRING], |call| Ok(between(time(call, 0)?, time(call, 1)?))),
    function("time_since", &[STRING, STRING, STRING], |call| {
        let layout = if call.str(0).is_empty() { RFC_3339 } else { call.str(0) };
        let end = if call.str(2).is_empty() { now(call)? } else { parse(call, layout, 2)? };
        Ok(between(parse(call, layout, 1)?, end))
    }),
    function("time_before", &[STRING, STRING], |call| Ok((time(call, 0)?.instant() < time(call, 1)?.instant()).into())),
    function("time_after", &[STRING, STRING], |call| Ok((time(call, 0)?.instant() > time(call, 1)?.instant()).into())),
    function("time_between", &[STRING, STRING, STRING], |call| {
        let [time, start, end] = [time(call, 0)?, time(call, 1)?, time(call, 2)?].map(Time::instant);
        Ok((start < time && time < end).into())
    }),
    function("time_to_cron", &[STRING], |call| {
        let local = time(call, 0)?.local;
        let weekday = local.weekday().to_sunday_zero_offset();
        Ok(format!("{} {} {} {} {weekday}", local.minute(), local.hour(), local.day(), local.month()).into())
    }),
];

fn now<'a>(call: &Call<'_, 'a>) -> Result<Time, Fault<'a>> {
    Time::parse(RFC_3339, &call.scope.now()?).ok_or_else(|| Fault::fatal("the time is not known"))
}

fn time<'a>(call: &Call<'_, 'a>, index: usize) -> Result<Time, Fault<'a>> {
    parse(call, RFC_3339, index)
}

fn parse<'a>(call: &Call<'_, 'a>, layout: &str, index: usize) -> Result<Time, Fault<'a>> {
    let form = if layout == RFC_3339 { "such as 2030-01-31T22:00:00Z" } else { "in the given layout" };
    Time::parse(layout, call.str(index))
        .ok_or_else(|| Fault::Invalid(format!("argument {} is not a time {form}", index + 1)))
}

fn span<'a>(call: &Call<'_, 'a>, index: usize) -> Result<i64, Fault<'a>> {
    duration::nanoseconds(call.str(index))
        .ok_or_else(|| Fault::Invalid(format!("argument {} is not a duration such as 1h30m", index + 1)))
}

fn written<'a>(time: Option<Time>) -> Outcome<'a> {
    Ok(time.ok_or("the time is past the year 9999")?.to_string().into())
}

/// Go's durations stop at 292 years.
fn between<'a>(start: Time, end: Time) -> Value<'a> {
    duration::format((end.instant() - start.instant()).clamp(i64::MIN.into(), i64::MAX.into()) as i64).into()
}
