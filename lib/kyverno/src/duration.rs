//! Durations as Go writes them, such as `1h30m`.

const UNITS: [(&str, f64); 8] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10), ("h", 3.6e12)];

pub fn nanoseconds(text: &str) -> Option<i128> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total: i64 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit() && letter != '.')?);
        let (unit, size) = UNITS.iter().find(|(unit, _)| tail.starts_with(unit))?;
        let part = (number.parse::<f64>().ok()? * size).round() as i128;
        total = total.checked_add(part.try_into().ok()?)?;
        rest = &tail[unit.len()..];
        if rest.is_empty() {
            return Some(i128::from(if text.starts_with('-') { -total } else { total }));
        }
    }
}
