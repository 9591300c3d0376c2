//! A time with its offset, read by one of Go's layouts, which show how 2006-01-02 15:04:05 -0700 would be written.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

pub const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";

const MONTHS: &str = "January February March April May June July August September October November December";
const DAYS: &str = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";
/// Of two with the same start, the longer is first.
const ELEMENTS: &str = "January Jan Monday Mon MST 002 01 02 03 04 05 06 15 1 2006 2 __2 _2 3 4 5 PM pm \
                        -070000 -07:00:00 -0700 -07:00 -07 Z070000 Z07:00:00 Z0700 Z07:00 Z07";

#[derive(Clone, Copy)]
pub struct Time {
    pub local: DateTime,
    /// In seconds east of UTC.
    offset: i32,
}

impl Time {
    pub fn parse(mut layout: &str, text: &str) -> Option<Self> {
        let mut reader = Reader { rest: text, ..Reader::default() };
        while let Some(first) = layout.chars().next() {
            if let Some(element) = element(layout) {
                layout = &layout[element.len()..];
                reader.element(element, layout)?;
            } else if first == ' ' {
                layout = layout.trim_start_matches(' ');
                reader.rest =
                    reader.rest.strip_prefix(' ').or(reader.rest.is_empty().then_some(""))?.trim_start_matches(' ');
            } else {
                layout = &layout[first.len_utf8()..];
                reader.rest = reader.rest.strip_prefix(first)?;
            }
        }
        reader.finish()
    }

    pub fn from_unix(seconds: i64) -> Option<Self> {
        let local = DateTime::constant(1970, 1, 1, 0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds)).ok()?;
        Some(Self { local, offset: 0 })
    }

    /// Nanoseconds since the year 1 began, from which Go also truncates.
    pub fn instant(self) -> i128 {
        self.local.duration_since(DateTime::constant(1, 1, 1, 0, 0, 0, 0)).as_nanos()
            - i128::from(self.offset) * 1_000_000_000
    }

    pub fn plus(self, nanoseconds: i64) -> Option<Self> {
        Some(Self { local: self.local.checked_add(SignedDuration::from_nanos(nanoseconds)).ok()?, ..self })
    }

    pub fn in_utc(self) -> Option<Self> {
        Some(Self { offset: 0, ..self.plus(i64::from(self.offset) * -1_000_000_000)? })
    }
}

/// As in RFC 3339, in whole seconds.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (local, minutes) = (self.local, self.offset.abs() / 60);
        write!(f, "{:04}-{:02}-{:02}", local.year(), local.month(), local.day())?;
        write!(f, "T{:02}:{:02}:{:02}", local.hour(), local.minute(), local.second())?;
        match self.offset {
            0 => f.write_str("Z"),
            offset => write!(f, "{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60),
        }
    }
}

/// The element that `layout` starts with.
fn element(layout: &str) -> Option<&str> {
    if let [b'.' | b',', digit @ (b'0' | b'9'), ..] = layout.as_bytes() {
        let (fraction, after) = layout.split_at(1 + layout[1..].bytes().take_while(|byte| byte == digit).count());
        return (!after.starts_with(|next: char| next.is_ascii_digit())).then_some(fraction);
    }
    let found = ELEMENTS.split(' ').find(|element| layout.starts_with(element))?;
    let is_word = matches!(found, "Jan" | "Mon") && layout[3..].starts_with(|next: char| next.is_ascii_lowercase());
    (!is_word && !layout.starts_with("_2006")).then_some(found)
}

#[derive(Default)]
struct Reader<'t> {
    rest: &'t str,
    year: i32,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    clock: [i32; 3],
    nanosecond: i32,
    is_afternoon: Option<bool>,
    offset: Option<i32>,
    /// From a name such as `GMT+3`. Go reads the clock as UTC all the same, and only shows it in that zone.
    shown_offset: i32,
}

impl Reader<'_> {
    fn element(&mut self, element: &str, following: &str) -> Option<()> {
        let least = if element.starts_with('0') { element.len() } else { 1 };
        if element.starts_with('_') {
            (1..element.len()).for_each(|_| _ = self.takes(" "));
        }
        match element {
            "2006" => self.year = self.digits(4, 4)?,
            "06" => self.year = self.digits(2, 2).map(|year| year + if year >= 69 { 1900 } else { 2000 })?,
            "January" | "Jan" => self.month = Some(self.name(MONTHS, element.len() == 3)? + 1),
            "Monday" | "Mon" => _ = self.name(DAYS, element.len() == 3)?,
            "01" | "1" => self.month = Some(self.digits(least, 2)?),
            "02" | "2" | "_2" => self.day = Some(self.digits(least, 2)?),
            "002" | "__2" => self.day_of_year = Some(self.digits(least, 3)?),
            "15" => self.clock[0] = self.digits(1, 2)?,
            "03" | "3" => self.clock[0] = self.digits(least, 2).filter(|hour| *hour <= 12)?,
            "04" | "4" => self.clock[1] = self.digits(least, 2)?,
            "05" | "5" => {
                self.clock[2] = self.digits(least, 2)?;
                // Seconds may have a fraction that the layout does not show.
                if !self::element(following).is_some_and(|next| next.starts_with(['.', ','])) {
                    self.fraction();
                }
            }
            "PM" | "pm" => {
                let is_morning = self.takes(if element == "PM" { "AM" } else { "am" });
                self.is_afternoon = Some((is_morning || self.takes(element)).then_some(!is_morning)?);
            }
            "MST" => self.zone_name()?,
            _ if element.starts_with(['-', 'Z']) => self.offset = Some(self.zone_offset(element)?),
            _ => return (self.fraction() == element.len() - 1 || element.ends_with('9')).then_some(()),
        }
        Some(())
    }

    fn takes(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<i32> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
        digits.parse().ok().filter(|_| digits.len() >= least)
    }

    fn name(&mut self, names: &str, is_short: bool) -> Option<i32> {
        let mut names = names.split(' ').map(|name| if is_short { &name[..3] } else { name }).zip(0..);
        let (name, index) = names
            .find(|(name, _)| self.rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name)))?;
        self.rest = &self.rest[name.len()..];
        Some(index)
    }

    /// How many digits it had.
    fn fraction(&mut self) -> usize {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let count = after.bytes().take_while(u8::is_ascii_digit).count();
        if count > 0 {
            let digits = after[..count].bytes().chain([b'0'; 9]).take(9);
            self.nanosecond = digits.fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
            self.rest = &after[count..];
        }
        count
    }

    fn sign(&mut self) -> Option<i32> {
        if self.takes("+") { Some(1) } else { self.takes("-").then_some(-1) }
    }

    fn zone_offset(&mut self, element: &str) -> Option<i32> {
        if element.starts_with('Z') && self.takes("Z") {
            return Some(0);
        }
        let sign = self.sign()?;
        let mut seconds = self.digits(2, 2).filter(|hours| *hours <= 24)? * 3600;
        for unit in [60, 1].into_iter().take(element[3..].matches("00").count()) {
            if element.contains(':') && !self.takes(":") {
                return None;
            }
            seconds += self.digits(2, 2).filter(|part| *part <= 60)? * unit;
        }
        Some(sign * seconds)
    }

    /// A name other than the local zone's has no known offset, so Go counts it as UTC.
    fn zone_name(&mut self) -> Option<()> {
        let is_gmt = self.takes("GMT");
        if let Some(sign) = self.sign() {
            let hours = self.digits(1, 4).filter(|hours| *hours <= 23)?;
            self.shown_offset = if is_gmt { sign * hours * 3600 } else { 0 };
        } else if !is_gmt && !["UTC", "ChST", "MeST", "WITA"].into_iter().any(|name| self.takes(name)) {
            let name;
            (name, self.rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_uppercase).count());
            return (name.len() == 3 || matches!(name.len(), 4 | 5) && name.ends_with('T')).then_some(());
        }
        Some(())
    }

    fn finish(self) -> Option<Time> {
        let (year, [hour, minute, second]) = (self.year as i16, self.clock);
        let mut date = Date::new(year, self.month.unwrap_or(1) as i8, self.day.unwrap_or(1) as i8).ok()?;
        if let Some(day) = self.day_of_year {
            date = date.with().day_of_year(day as i16).build().ok().filter(|date| {
                self.month.is_none_or(|month| month == i32::from(date.month()))
                    && self.day.is_none_or(|day| day == i32::from(date.day()))
            })?;
        }
        let hour = match self.is_afternoon {
            Some(true) if hour < 12 => hour + 12,
            Some(false) if hour == 12 => 0,
            _ => hour,
        };
        let clock = jiff::civil::Time::new(hour as i8, minute as i8, second as i8, self.nanosecond).ok()?;
        let time = Time { local: date.to_datetime(clock), offset: self.offset.unwrap_or(self.shown_offset) };
        let shift = if self.offset.is_some() { 0 } else { i64::from(self.shown_offset) * 1_000_000_000 };
        time.plus(shift).filter(|_| self.rest.is_empty())
    }
}
