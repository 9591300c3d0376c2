//! IP addresses and CIDR blocks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::Signatures;
use crate::value::Value::{self, Bool, Cidr, Int, Ip, String as Str};
use crate::value::{Fault, Outcome, fault};

pub const SIGNATURES: Signatures = &[
    (".family .isUnspecified .isLoopback .isLinkLocalMulticast .isLinkLocalUnicast .isGlobalUnicast", 0..=0),
    (".ip .masked .prefixLength", 0..=0),
    ("ip isIP ip.isCanonical cidr isCIDR .containsIP .containsCIDR", 1..=1),
];

fn address(text: &str) -> Result<IpAddr, Fault> {
    let is_plain = |address: &IpAddr| address.to_canonical() == *address;
    text.parse().ok().filter(is_plain).ok_or_else(|| fault(format!("{text:?} is no plain IP address")))
}

fn block(text: &str) -> Result<(IpAddr, u8), Fault> {
    let read = text.split_once('/').and_then(|(first, digits)| {
        let (first, length) = (address(first).ok()?, digits.parse::<u8>().ok()?);
        (length.to_string() == digits && length <= if first.is_ipv4() { 32 } else { 128 }).then_some((first, length))
    });
    read.ok_or_else(|| fault(format!("{text:?} is no CIDR block")))
}

fn masked(address: IpAddr, length: u8) -> IpAddr {
    match address {
        IpAddr::V4(address) => Ipv4Addr::from(address.to_bits() & !u32::MAX.unbounded_shr(length.into())).into(),
        IpAddr::V6(address) => Ipv6Addr::from(address.to_bits() & !u128::MAX.unbounded_shr(length.into())).into(),
    }
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let holds = |first: &IpAddr, length: &u8, (other, its_length): (IpAddr, u8)| {
        Bool(its_length >= *length && masked(other, *length) == masked(*first, *length))
    };
    Ok(match (name, arguments) {
        ("ip", [Str(text)]) => Ip(address(text)?),
        ("isIP", [Str(text)]) => Bool(address(text).is_ok()),
        ("ip.isCanonical", [Str(text)]) => Bool(address(text)?.to_string() == **text),
        ("cidr", [Str(text)]) => block(text).map(|(first, length)| Cidr(first, length))?,
        ("isCIDR", [Str(text)]) => Bool(block(text).is_ok()),
        ("ip", [Cidr(first, _)]) => Ip(*first),
        ("masked", [Cidr(first, length)]) => Cidr(masked(*first, *length), *length),
        ("prefixLength", [Cidr(_, length)]) => Int((*length).into()),
        ("containsIP", [Cidr(first, length), Ip(other)]) => holds(first, length, (*other, u8::MAX)),
        ("containsIP", [Cidr(first, length), Str(other)]) => holds(first, length, (address(other)?, u8::MAX)),
        ("containsCIDR", [Cidr(first, length), Cidr(other, its)]) => holds(first, length, (*other, *its)),
        ("containsCIDR", [Cidr(first, length), Str(other)]) => holds(first, length, block(other)?),
        ("family", [Ip(address)]) => Int(if address.is_ipv4() { 4 } else { 6 }),
        ("isUnspecified", [Ip(address)]) => Bool(address.is_unspecified()),
        ("isLoopback", [Ip(address)]) => Bool(address.is_loopback()),
        ("isLinkLocalUnicast", [Ip(address)]) => Bool(is_link_local(*address)),
        ("isLinkLocalMulticast", [Ip(IpAddr::V4(address))]) => Bool(address.octets().starts_with(&[224, 0, 0])),
        ("isLinkLocalMulticast", [Ip(IpAddr::V6(address))]) => Bool(address.segments()[0] & 0xff0f == 0xff02),
        ("isGlobalUnicast", [Ip(address)]) => {
            let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
            Bool(!is_special && !is_link_local(*address) && *address != Ipv4Addr::BROADCAST)
        }
        _ => return Err(Fault::NoOverload),
    })
}
