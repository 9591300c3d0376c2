//! Kubernetes quantities, held exactly.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An amount such as `500m` or `1.5Gi`. Quantities compare by value, so `0.5` equals `500m`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    /// Whether it is shown in powers of 1024.
    binary: bool,
}

/// A text that is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuantityError {
    text: String,
    problem: &'static str,
}

impl fmt::Display for QuantityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\" {}", self.text, self.problem)
    }
}

impl std::error::Error for QuantityError {}

impl Quantity {
    pub const ZERO: Self = Self { nanos: 0, binary: false };

    /// A whole number of units.
    pub const fn from_units(units: i64) -> Self {
        Self { nanos: units as i128 * NANOS_PER_UNIT, binary: false }
    }

    /// A number of billionths. If it is `binary`, it is shown in powers of 1024 where it can be.
    pub const fn from_nanos(nanos: i128, binary: bool) -> Self {
        Self { nanos, binary }
    }

    /// Whether it is shown in powers of 1024 where it can be.
    pub fn is_binary(self) -> bool {
        self.binary
    }

    /// The value in billionths, which is all the precision that Kubernetes keeps.
    pub fn nanos(self) -> i128 {
        self.nanos
    }

    /// The value in whole units, rounded away from zero.
    pub fn units(self) -> i128 {
        self.nanos / NANOS_PER_UNIT + (self.nanos % NANOS_PER_UNIT).signum()
    }

    #[must_use]
    pub fn saturating_add(self, other: Self) -> Self {
        Self { nanos: self.nanos.saturating_add(other.nanos), binary: self.binary || other.binary }
    }

    /// The product, rounded toward zero at the ninth decimal.
    #[must_use]
    pub fn saturating_mul(self, factor: Self) -> Self {
        let (whole, fraction) = (self.nanos / NANOS_PER_UNIT, self.nanos % NANOS_PER_UNIT);
        let of_fraction = fraction.saturating_mul(factor.nanos) / NANOS_PER_UNIT;
        Self { nanos: whole.saturating_mul(factor.nanos).saturating_add(of_fraction), binary: self.binary }
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let error = |problem| QuantityError { text: text.chars().take(64).collect(), problem };
        let malformed = || error("is not a quantity such as 500m, 1.5Gi or 2");
        let trimmed = text.trim_ascii();
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return Err(malformed());
        }
        let (kibis, exponent) = scale(suffix).ok_or_else(malformed)?;
        let (digits, power) = (whole.bytes().chain(fraction.bytes()), i64::from(exponent) + 9 - fraction.len() as i64);
        let nanos = of_few_digits(digits.clone(), kibis, power).or_else(|| {
            let mut digits: Vec<u8> = digits.rev().map(|digit| digit - b'0').collect();
            (0..kibis).for_each(|_| multiply_by_1024(&mut digits));
            shifted(&digits, power)
        });
        let nanos = match kibis {
            0 => nanos.ok_or_else(|| error("is too large: the limit is 1e29"))?,
            _ => nanos.unwrap_or(i128::MAX).min(Self::from_units(i64::MAX).nanos),
        };
        Ok(Self { nanos: if trimmed.starts_with('-') { -nanos } else { nanos }, binary: kibis > 0 })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// A suffix as powers of 1024 and of 10.
fn scale(suffix: &str) -> Option<(usize, i32)> {
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((index + 1, 0));
    }
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((0, index as i32 * 3 - 9));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

/// The usual amounts need no rounding and only one wide multiplication, which is slow in WebAssembly.
fn of_few_digits(mut digits: impl Iterator<Item = u8>, kibis: usize, power: i64) -> Option<i128> {
    let value = digits.try_fold(0_u32, |sum, digit| (sum < 100_000_000).then(|| sum * 10 + u32::from(digit - b'0')))?;
    let factor = 10_u64.pow(u32::try_from(power).ok().filter(|power| *power <= 18 && kibis <= 3)?);
    Some(i128::from(u64::from(value) << (10 * kibis)) * i128::from(factor))
}

/// `digits` are decimal, least significant first.
fn multiply_by_1024(digits: &mut Vec<u8>) {
    let mut carry = 0_u32;
    digits.extend([0; 4]);
    for digit in digits {
        carry += u32::from(*digit) * 1024;
        *digit = (carry % 10) as u8;
        carry /= 10;
    }
}

/// `digits` times ten to the `power`, rounded up; none on overflow.
fn shifted(digits: &[u8], power: i64) -> Option<i128> {
    let cut = usize::try_from((-power).clamp(0, digits.len() as i64)).ok()?;
    let (dropped, kept) = digits.split_at(cut);
    let value =
        kept.iter().rev().try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(i128::from(*digit)))?;
    match value {
        1.. if power > 0 => value.checked_mul(10_i128.checked_pow(u32::try_from(power).ok()?)?),
        _ => value.checked_add(i128::from(dropped.iter().any(|digit| *digit != 0))),
    }
}

/// The canonical form: no fraction, and the largest suffix that allows that.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nanos == 0 {
            return f.write_str("0");
        }
        let kibi = NANOS_PER_UNIT * 1024;
        let (mut value, step, suffixes) = if self.binary && self.nanos % kibi == 0 {
            (self.nanos / kibi, 1024, &BINARY_SUFFIXES[..])
        } else {
            (self.nanos, 1000, &DECIMAL_SUFFIXES[..])
        };
        let mut index = 0;
        while value % step == 0 && index + 1 < suffixes.len() {
            value /= step;
            index += 1;
        }
        write!(f, "{value}{}", suffixes[index])
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor)
    }
}

struct QuantityVisitor;

impl de::Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 500m, 1.5Gi or 2")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, units: i64) -> Result<Quantity, E> {
        Ok(Quantity::from_units(units))
    }

    fn visit_u64<E: de::Error>(self, units: u64) -> Result<Quantity, E> {
        Ok(Quantity { nanos: i128::from(units) * NANOS_PER_UNIT, binary: false })
    }

    fn visit_f64<E: de::Error>(self, units: f64) -> Result<Quantity, E> {
        // The shortest text that reads back as this float is the decimal that was written.
        self.visit_str(&units.to_string())
    }
}

impl schemars::JsonSchema for Quantity {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "number"], "format": "quantity"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        for (a, b) in [
            ("0.5", "500m"),
            (".5", "5e-1"),
            ("1.5Gi", "1610612736"),
            ("1e3", "1k"),
            ("1E3", "1000."),
            ("1E", "1e18"),
            ("0e999", "-0"),
        ] {
            assert_eq!(quantity(a), quantity(b), "{a} and {b}");
        }
        assert!(quantity("9007199254740993") > quantity("9007199254740992"));
    }

    #[test]
    fn finer_than_a_billionth_rounds_away_from_zero() {
        assert_eq!(quantity("0.1n").nanos(), 1);
        assert_eq!(quantity("-1e-400").nanos(), -1);
        assert_eq!(quantity("0.0000000000001Ki").nanos(), 1);
    }

    #[test]
    fn only_binary_values_are_capped() {
        assert_eq!(quantity("100Ei"), Quantity::from_units(i64::MAX));
        assert!(quantity("100E") > Quantity::from_units(i64::MAX));
    }

    #[test]
    fn malformed_quantities_are_refused() {
        for text in ["", "1K", "Mi", "1 Mi", "1mi", "1e", "1.2.3", "--1", "1e1.5", "1GB", "1e40"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn output_is_canonical() {
        for (text, shown) in [("1.5Gi", "1536Mi"), ("0.5", "500m"), ("1000m", "1"), ("0.5Ki", "512"), ("1024Mi", "1Gi")]
        {
            assert_eq!(quantity(text).to_string(), shown);
        }
    }

    #[test]
    fn products_are_exact() {
        assert_eq!(quantity("300m").saturating_mul(quantity("1.5")), quantity("450m"));
        assert_eq!(quantity("1Ei").saturating_mul(quantity("2")), quantity("2Ei"));
    }
}
