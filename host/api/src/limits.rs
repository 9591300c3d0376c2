//! What a module may use.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use stile_values::Quantity;

pub const MAX_MODULE_BYTES: usize = 128 << 20;
pub const MAX_MEMORY_BYTES: usize = 1 << 30;
/// The API server waits no longer than this for any webhook.
const MAX_TIME: Duration = Duration::from_secs(30);

/// Limits on each call into a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The policy's own running time, not counting any wait for a processor. 1s by default.
    #[serde(deserialize_with = "time")]
    #[schemars(with = "String", skip_serializing_if = "always")]
    pub time: Duration,
    /// 64Mi by default, and at most 1Gi.
    #[serde(deserialize_with = "memory")]
    #[schemars(with = "Quantity", skip_serializing_if = "always")]
    pub memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(1), memory: 64 << 20 }
    }
}

/// Keeps a default out of the schema, where it would be in the wrong form.
pub(crate) fn always<T>(_: &T) -> bool {
    true
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let time = String::deserialize(deserializer).ok().and_then(|text| humantime::parse_duration(&text).ok());
    time.ok_or_else(|| D::Error::custom("expected a duration such as 60s, 12h or 90d"))
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    duration(deserializer)
        .ok()
        .filter(|time| !time.is_zero() && *time <= MAX_TIME)
        .ok_or_else(|| D::Error::custom("expected a duration such as 200ms or 2s, of at most 30s"))
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    match usize::try_from(Quantity::deserialize(deserializer)?.units().clamp(0, i128::from(u32::MAX))) {
        Ok(..0x1_0000) => Err(D::Error::custom("expected at least 64Ki, such as 64Mi")),
        Ok(bytes @ ..=MAX_MEMORY_BYTES) => Ok(bytes),
        _ => Err(D::Error::custom("the limit is 1Gi")),
    }
}
