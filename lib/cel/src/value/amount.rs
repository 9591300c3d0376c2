//! The value of a Kubernetes quantity.

use super::{Fault, fault};

pub const UNIT: i128 = 1_000_000_000;

pub struct Amount {
    pub nanos: i128,
    /// Kubernetes goes by how it was written: `1000m` and `1.5Gi` are no integers.
    pub is_written_whole: bool,
}

impl Amount {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let nanos = text.parse::<stile_values::Quantity>().map_err(|error| fault(error.to_string()))?.nanos();
        let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = whole.trim_start_matches(['+', '-', '0']).len().max(1);
        let is_written_whole = match ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix) {
            Some(step) => fraction.is_empty() && digits + 3 * (step + 1) < 15,
            None => {
                let step = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix);
                let power = step.map_or_else(|| suffix.get(1..)?.parse().ok(), |step| Some(3 * step as i64 - 9));
                digits + fraction.len() <= 18 && power >= Some(fraction.len() as i64)
            }
        };
        Ok(Self { nanos, is_written_whole })
    }

    pub fn as_integer(&self) -> Option<i64> {
        (self.nanos / UNIT).try_into().ok().filter(|_| self.is_written_whole)
    }
}
