//! `is_external_url`, as far as it can be answered without DNS.

use std::net::IpAddr;

use super::function::{Function, STRING, function};
use crate::scope::Fault;

pub const FUNCTIONS: &[Function] = &[function("is_external_url", &[STRING], |call| {
    let host = host(call.str(0)).ok_or("the text is not a URL with a host")?;
    Ok(match host.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => !address.is_loopback() && !address.is_private(),
        Ok(IpAddr::V6(address)) => !address.is_loopback() && !address.is_unique_local(),
        Err(_) if host.eq_ignore_ascii_case("localhost") => false,
        Err(_) => return Err(Fault::fatal("a policy cannot resolve a name, so the host must be an IP address")),
    }
    .into())
})];

fn host(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("//")?;
    let is_scheme = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    let authority = rest.split(['/', '?', '#']).next().filter(|authority| !authority.contains(['\\', ' ']))?;
    let with_port = authority.rsplit('@').next()?;
    let host = match with_port.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?.0,
        None => with_port.rsplit_once(':').map_or(with_port, |(host, _)| host),
    };
    (!host.is_empty() && (scheme.is_empty() || scheme.strip_suffix(':').is_some_and(is_scheme))).then_some(host)
}
