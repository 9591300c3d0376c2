//! How long the API server will wait for an answer.

use std::time::Duration;

/// The default of a webhook's `timeoutSeconds`, and its maximum.
const DEFAULT: Duration = Duration::from_secs(10);
pub(crate) const LONGEST: Duration = Duration::from_secs(30);

/// The API server rounds the time left up to whole seconds, so it may have almost a second less than it says. The
/// rest is for the answer's way back.
const MARGIN: Duration = Duration::from_millis(1200);

const UNITS: [(&str, f64); 8] =
    [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("μs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];

/// The time for reading and judging a review, given its URL's query; none if its `timeout` is no positive duration.
pub(crate) fn budget(query: Option<&str>) -> Option<Duration> {
    let stated = query.into_iter().flat_map(|query| query.split('&')).find_map(|pair| pair.strip_prefix("timeout="));
    let timeout = stated.map_or(Some(DEFAULT), go_duration)?;
    // The margin would leave nothing of a short timeout.
    Some(timeout.saturating_sub(MARGIN).max(timeout / 2))
}

/// A duration as Go writes it, such as `10s` or `1m0.5s`, up to [`LONGEST`].
fn go_duration(mut text: &str) -> Option<Duration> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut seconds = 0.0;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c| !is_numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
        seconds += number.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1;
        text = rest;
    }
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(LONGEST.as_secs_f64())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_ends_well_before_the_timeout() {
        let millis = |query| budget(query).unwrap().as_millis();
        assert_eq!(millis(None), 8800);
        assert_eq!(millis(Some("other=1")), 8800);
        assert_eq!(millis(Some("a=b&timeout=3s")), 1800);
        assert_eq!(millis(Some("timeout=1s")), 500);
        assert_eq!(millis(Some("timeout=500ms")), 250);
        assert_eq!(millis(Some("timeout=0m4.5s")), 3300);
        assert_eq!(millis(Some(&format!("timeout={}h", "9".repeat(400)))), 28_800);
    }

    #[test]
    fn anything_but_a_positive_duration_is_refused() {
        for timeout in ["", "10", "s", "0s", "-1s", "1d", "1.2.3s", "1s1", "NaNs"] {
            assert_eq!(budget(Some(&format!("timeout={timeout}"))), None, "{timeout}");
        }
    }
}
