//! Values as text.

use super::Value::{self, Bool, Bytes, Double, Int, Uint};
use super::{Fault, SECOND, fault};

/// What `string()` gives.
pub fn as_text(value: &Value<'_>) -> Result<String, Fault> {
    Ok(match value {
        Value::String(text) => (**text).to_owned(),
        Bool(truth) => truth.to_string(),
        Int(number) => number.to_string(),
        Uint(number) => number.to_string(),
        Double(number) => shortest(*number),
        Bytes(bytes) => {
            String::from_utf8(bytes.to_vec()).map_err(|_| fault("invalid UTF-8 in bytes, cannot convert to string"))?
        }
        Value::Duration(nanos) => format!("{}s", *nanos as f64 / SECOND as f64),
        Value::Timestamp(time) => time.to_string(),
        Value::Ip(address) => address.to_string(),
        Value::Cidr(address, length) => format!("{address}/{length}"),
        _ => return Err(Fault::NoOverload),
    })
}

/// As Go's `%g`.
fn shortest(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..=5)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if number.is_nan() => "NaN".into(),
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
    }
}
