//! `net.cidr_*`.

use std::net::IpAddr;

use crate::value::Value;

/// Its first and last address.
struct Range {
    is_v4: bool,
    first: u128,
    last: u128,
}

impl Range {
    fn of_cidr(value: &Value<'_>) -> Option<Self> {
        let (address, length) = value.as_str()?.split_once('/')?;
        let length = length.parse().ok().filter(|_| !length.starts_with('+'))?;
        Self::around(address, Some(length))
    }

    fn around(address: &str, length: Option<u32>) -> Option<Self> {
        let written: IpAddr = address.parse().ok()?;
        let width = if written.is_ipv4() { 32_u32 } else { 128 };
        let free = width.checked_sub(length.unwrap_or(width))?;
        // Go takes ::ffff:10.0.0.1 for 10.0.0.1.
        let address = if free <= 32 { written.to_canonical() } else { written };
        let bits = match address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        };
        let mask = u128::MAX.checked_shl(free).unwrap_or(0);
        Some(Self { is_v4: address.is_ipv4(), first: bits & mask, last: bits | !mask })
    }
}

pub fn is_valid<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    Some(Range::of_cidr(&arguments[0]).is_some().into())
}

pub fn contains<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let outer = Range::of_cidr(&arguments[0])?;
    let inner = Range::of_cidr(&arguments[1]).or_else(|| Range::around(arguments[1].as_str()?, None))?;
    Some((outer.is_v4 == inner.is_v4 && outer.first <= inner.first && inner.last <= outer.last).into())
}

pub fn intersects<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (one, other) = (Range::of_cidr(&arguments[0])?, Range::of_cidr(&arguments[1])?);
    Some((one.is_v4 == other.is_v4 && one.first <= other.last && other.first <= one.last).into())
}
