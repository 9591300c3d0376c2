use jiff::tz::{TimeZone, TimeZoneDatabase};
use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// An IANA time zone, such as `Europe/Berlin`. `UTC` by default.
    #[serde(default)]
    pub time_zone: Zone,
    /// When a job may start.
    pub windows: Vec<Window>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// The days on which it opens: `Mon`, `Tue` and so on. Every day by default.
    pub days: Option<Vec<Day>>,
    /// When it opens, such as `"22:00"`.
    pub start: Clock,
    /// When it closes, up to `"24:00"`. Unless this is later than `start`, it is on the next day.
    pub end: Clock,
}

impl Settings {
    pub fn check(&self) -> Result {
        if self.windows.is_empty() {
            return Err(Error::new("windows: give at least one window, or no job could ever start"));
        }
        for (place, window) in self.windows.iter().enumerate() {
            if window.days.as_ref().is_some_and(Vec::is_empty) {
                return Err(Error::new(format!("windows[{place}].days: name a day, or leave it out for every day")));
            }
            if window.start == Clock::END_OF_DAY {
                return Err(Error::new(format!("windows[{place}].start: write 00:00, on the next day")));
            }
        }
        Ok(())
    }
}

// In the order of `Weekday::to_monday_zero_offset`.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Zone(pub TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let zone = TimeZoneDatabase::bundled().get(&name).ok().filter(|zone| !zone.is_unknown());
        zone.map(Self).ok_or_else(|| format!("timeZone: {name:?} is not an IANA time zone, such as Europe/Berlin"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Clock {
    pub hour: i8,
    pub minute: i8,
}

impl Clock {
    pub const END_OF_DAY: Self = Self { hour: 24, minute: 0 };
}

impl TryFrom<String> for Clock {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = |digits: &str| digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()));
        let parts = text.split_once(':').filter(|(_, minute)| minute.len() == 2);
        let clock = parts.and_then(|(hour, minute)| Some(Self { hour: number(hour)?, minute: number(minute)? }));
        let clock = clock.filter(|clock| clock.minute < 60 && *clock <= Self::END_OF_DAY);
        clock.ok_or_else(|| format!("windows: {text:?} is not a time from 00:00 to 24:00"))
    }
}
