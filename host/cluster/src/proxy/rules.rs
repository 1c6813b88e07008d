//! Which proxy a request goes through.

use std::net::IpAddr;

use http::{HeaderValue, Uri};
use ipnet::IpNet;

use super::{Proxy, port_of};

/// Chooses a proxy for each URL. The default uses none.
#[derive(Clone, Default)]
pub struct Proxies {
    http: Option<Proxy>,
    https: Option<Proxy>,
    /// The value of `NO_PROXY`, in lower case. With `None`, even loopback goes through the proxy.
    exceptions: Option<String>,
}

impl Proxies {
    /// Reads `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, or the same names in lower case.
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// Uses `proxy` for every URL.
    pub fn only(proxy: Proxy) -> Self {
        Self { http: Some(proxy.clone()), https: Some(proxy), exceptions: None }
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let variable =
            |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&lookup).find(|value| !value.is_empty());
        let proxy = |url: String| if url.contains("://") { url } else { format!("http://{url}") }.parse().ok();
        Self {
            http: variable("HTTP_PROXY").and_then(proxy),
            https: variable("HTTPS_PROXY").and_then(proxy),
            exceptions: Some(variable("NO_PROXY").unwrap_or_default().to_lowercase()),
        }
    }

    /// The proxy for `target`, if it has one.
    pub fn for_url(&self, target: &Uri) -> Option<&Proxy> {
        let proxy = if target.scheme_str() == Some("http") { &self.http } else { &self.https }.as_ref()?;
        let host = without_brackets(target.host()?).to_lowercase();
        let is_direct = |exceptions: &String| {
            is_loopback(&host) || exceptions.split(',').any(|entry| covers(entry.trim(), &host, port_of(target)))
        };
        (!self.exceptions.as_ref().is_some_and(is_direct)).then_some(proxy)
    }

    /// The `Proxy-Authorization` header that a request for `target` must carry itself, since it takes no tunnel.
    pub fn header_for(&self, target: &Uri) -> Option<HeaderValue> {
        self.for_url(target).filter(|proxy| proxy.forwards(target))?.authorization()
    }
}

fn without_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

fn address(host: &str) -> Option<IpAddr> {
    host.parse().ok().map(|address: IpAddr| address.to_canonical())
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

/// Whether one entry of `NO_PROXY` covers this host and port.
///
/// An entry is a name, a `.domain`, an address or a CIDR range. All but a range can have a port.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| address(entry).is_none()) {
        Some((name, only_port)) if only_port.parse() == Ok(port) => without_brackets(name),
        Some(_) => return false,
        None => entry,
    };
    match (address(name), address(host)) {
        (None, None) => match name.strip_prefix("*.").or(name.strip_prefix('.')) {
            Some(domain) => host.ends_with(&format!(".{domain}")),
            None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        },
        (named, actual) => named == actual,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        let lookup = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
        Proxies::from_variables(lookup).for_url(&url.parse().unwrap()).map(Proxy::secret_url)
    }

    #[test]
    fn the_scheme_picks_the_variable_and_upper_case_comes_first() {
        let variables = [
            ("HTTP_PROXY", ""),
            ("http_proxy", "plain"),
            ("HTTPS_PROXY", "socks5h://a:p%40@up"),
            ("https_proxy", "low"),
        ];
        assert_eq!(proxy_for("http://a.example", &variables).unwrap(), "http://plain:80/");
        assert_eq!(proxy_for("https://a.example", &variables).unwrap(), "socks5://a:p%40@up:1080/");
        assert_eq!(proxy_for("https://a.example", &[("HTTP_PROXY", "plain"), ("ALL_PROXY", "all")]), None);
    }

    #[test]
    fn no_part_of_a_login_passes_for_a_host() {
        for url in ["http://alice:pa/ss@proxy:3128", "http://alice:12#34@proxy", "http://alice:secret"] {
            assert!(url.parse::<Proxy>().is_err(), "{url}");
        }
    }

    #[test]
    fn loopback_and_the_entries_of_no_proxy_go_direct() {
        for (entries, host, is_direct) in [
            ("", "localhost", true),
            ("", "127.8.8.8:6443", true),
            ("", "[::1]", true),
            (",, ,", "a.example", false),
            ("b.example, *", "10.0.0.1", true),
            ("A.example", "a.EXAMPLE", true),
            ("a.example", "x.a.example", true),
            ("a.example", "xa.example", false),
            (".a.example", "a.example", false),
            ("*.a.example", "x.a.example", true),
            ("a.example:443", "a.example", true),
            ("a.example:443", "a.example:6443", false),
            ("10.0.0.0/8", "10.1.2.3:6443", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("0.1", "10.0.0.1", false),
            ("fd00::1", "[fd00:0::1]", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("fd00::/8", "[fd12::1]", true),
        ] {
            let proxy = proxy_for(&format!("https://{host}"), &[("HTTPS_PROXY", "proxy"), ("no_proxy", entries)]);
            assert_eq!(proxy.is_none(), is_direct, "{host} with {entries:?}");
        }
    }
}
