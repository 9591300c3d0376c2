//! Where to listen.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::{fmt, io};

use tokio::net::{TcpListener, TcpSocket};

/// An API server opens a connection for each review in flight, so a burst of reviews is a burst of connections.
const BACKLOG: u32 = 4096;

/// `HOST:PORT`, or `:PORT` for every interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    host: String,
    port: u16,
}

impl Address {
    /// The name or IP address, unless it stands for every interface.
    pub fn host(&self) -> Option<&str> {
        let is_any = self.host.is_empty() || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
        (!is_any).then_some(&self.host)
    }

    pub async fn bind(&self) -> io::Result<TcpListener> {
        if self.host.is_empty() {
            // The first takes IPv4 too; the second is for a machine without IPv6.
            return listen((Ipv6Addr::UNSPECIFIED, self.port).into())
                .or_else(|_| listen((Ipv4Addr::UNSPECIFIED, self.port).into()));
        }
        let addresses = tokio::net::lookup_host((self.host.as_str(), self.port)).await?;
        listen(addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?)
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected an address such as 127.0.0.1:8443, [::1]:8443 or :8443";
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Ok(Self { host: address.ip().to_string(), port: address.port() });
        }
        let is_name = |host: &str| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        let (host, port) = text.split_once(':').filter(|(host, _)| is_name(host)).ok_or(EXPECTED)?;
        Ok(Self { host: host.to_owned(), port: port.parse().map_err(|_| EXPECTED)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_write_them() {
        let hosts =
            [(":8443", None), ("0.0.0.0:1", None), ("[::1]:0", Some("::1")), ("localhost:1", Some("localhost"))];
        for (text, host) in hosts {
            let address: Address = text.parse().unwrap();
            assert_eq!((address.host(), address.to_string().as_str()), (host, text));
        }
        for text in ["", "8443", "localhost", "::1:8443", ":65536", "https://localhost:8443", "a/b:1"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
