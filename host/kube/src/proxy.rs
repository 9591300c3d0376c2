//! The proxy through which kubectl would reach an API server.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// `configured` is the kubeconfig's `proxy-url`, which `NO_PROXY` does not override. `variable` reads the environment.
pub(crate) fn choose(
    configured: Option<&str>,
    server: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, String> {
    if let Some(url) = configured {
        return parse("proxy-url", url).map(Some);
    }
    let in_either_case = |name: &str| {
        [name, &name.to_ascii_lowercase()].into_iter().filter_map(&variable).find(|value| !value.is_empty())
    };
    let (name, port) = if server.scheme_str() == Some("https") { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
    let exceptions = in_either_case("NO_PROXY").unwrap_or_default().to_ascii_lowercase();
    let is_direct = host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        || exceptions.split(',').any(|entry| covers(entry.trim(), &host, server.port_u16().unwrap_or(port)));
    in_either_case(name).filter(|_| !is_direct).map(|url| parse(name, &url)).transpose()
}

/// An error leaves the URL out, since it may hold a password.
fn parse(source: &str, url: &str) -> Result<Uri, String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let (scheme, authority) = (scheme.to_ascii_lowercase(), rest.split('/').next().unwrap_or_default());
    let usual_port = match &*scheme {
        "http" => 80,
        "https" => 443,
        "socks5" | "socks5h" => 1080,
        _ => return Err(format!("{source} must be an http, https or socks5 URL")),
    };
    let read = |text: String| text.parse::<Uri>().map_err(|error| format!("{source} is no URL: {error}"));
    let url = read(format!("{scheme}://{authority}"))?;
    if url.port().is_some() { Ok(url) } else { read(format!("{scheme}://{authority}:{usual_port}")) }
}

/// Whether one entry of `NO_PROXY` does.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err()) {
        Some((name, its_port)) if its_port.parse() == Ok(port) => name.trim_matches(['[', ']']),
        Some(_) => return false,
        None => entry,
    };
    match (name.strip_prefix("*.").or_else(|| name.strip_prefix('.')), address) {
        _ if entry == "*" => true,
        (_, Some(address)) => name.parse() == Ok(address),
        (Some(domain), None) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(configured: Option<&str>, server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable =
            |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into());
        choose(configured, &server.parse().unwrap(), variable).unwrap().map(|url| url.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, direct, proxied) in [
            (
                "api.a.test",
                &["*", "a.test", ".a.test", "*.A.test", "x, a.test:443,", "api.a.test"][..],
                &["", ",", "pi.a.test", ".api.a.test", "a.test:80"][..],
            ),
            (
                "10.1.2.3:6443",
                &["10.0.0.0/8", "10.1.2.3", "10.1.2.3:6443"],
                &["10.2.0.0/16", "10.1.2.3:443", "2.3", "::/0"],
            ),
            ("[fd00::1]:6443", &["fd00::/8", "fd00:0::1", "[fd00::1]:6443"], &["fd00::2", "[fd00::1]:443"]),
            ("127.0.0.2", &[""], &[]),
            ("localhost:6443", &[""], &[]),
        ] {
            let is_direct = |list: &&str| {
                chosen(None, &format!("https://{server}"), &[("HTTPS_PROXY", "p.test"), ("no_proxy", list)]).is_none()
            };
            assert!(direct.iter().all(is_direct) && !proxied.iter().any(is_direct), "{server}");
        }
    }

    #[test]
    fn the_kubeconfig_comes_first_and_then_the_variable_of_the_scheme() {
        let variables =
            [("HTTPS_PROXY", ""), ("https_proxy", "s.test:1"), ("HTTP_PROXY", "p.test"), ("NO_PROXY", "b.test")];
        assert_eq!(chosen(None, "https://a.test", &variables).unwrap(), "http://s.test:1/");
        assert_eq!(chosen(None, "http://a.test", &variables).unwrap(), "http://p.test:80/");
        assert_eq!(chosen(Some("socks5://k.test"), "https://b.test", &variables).unwrap(), "socks5://k.test:1080/");
        assert!(!parse("proxy-url", "ftp://me:hush@p.test").unwrap_err().contains("hush"));
    }
}
