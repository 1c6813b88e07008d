//! Resolves granted host names. Whoever controls a name must not be able to point it at the host or its node.
//!
//! Private addresses are allowed, since Services have them. A name that goes through a proxy is resolved there, so
//! the proxy decides where that name may lead.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper_util::client::legacy::connect::dns::Name;
use tower_service::Service;

/// The instance metadata services that are not link-local: AWS's on IPv6, Google's on IPv6, and Alibaba Cloud's.
const METADATA_ADDRESSES: [IpAddr; 3] = [
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
];

/// The connector uses exactly the addresses that this returns. A URL with an IP address does not come here.
#[derive(Clone, Copy)]
pub struct Resolver {
    /// Looks a name up. It may block.
    pub lookup: fn(&str) -> io::Result<Vec<IpAddr>>,
    /// Whether any name may lead to a loopback or link-local address.
    pub allows_local: bool,
}

impl Default for Resolver {
    fn default() -> Self {
        let lookup = |name: &str| Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect());
        Self { lookup, allows_local: false }
    }
}

impl Resolver {
    fn resolve(self, name: &str) -> io::Result<Vec<IpAddr>> {
        let (allowed, refused): (Vec<_>, Vec<_>) =
            (self.lookup)(name)?.into_iter().partition(|address| self.allows_local || may_lead_to(name, *address));
        match refused.first() {
            Some(address) if allowed.is_empty() => Err(io::Error::other(format!(
                "{name} resolves to {address}, which is a loopback, link-local or metadata address; \
                 to reach it, write that address in the URL and under allow.http"
            ))),
            _ => Ok(allowed),
        }
    }
}

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let resolver = *self;
        Box::pin(async move {
            let addresses = tokio::task::spawn_blocking(move || resolver.resolve(name.as_str())).await??;
            Ok(Vec::from_iter(addresses.into_iter().map(|address| SocketAddr::new(address, 0))).into_iter())
        })
    }
}

fn may_lead_to(name: &str, address: IpAddr) -> bool {
    match address.to_canonical() {
        address if address.is_loopback() => is_localhost(name),
        address if address.is_unspecified() || METADATA_ADDRESSES.contains(&address) => false,
        IpAddr::V4(address) => !address.is_link_local(),
        IpAddr::V6(address) => !address.is_unicast_link_local(),
    }
}

/// RFC 6761 reserves `localhost` and the names below it for loopback.
fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next().is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Resolves `A,B/NAME` to the addresses A and B. No test here makes a connection.
    fn resolve(name: &str) -> Result<Vec<String>, String> {
        let lookup =
            |name: &str| Ok(name.split('/').next().unwrap().split(',').map(|ip| ip.parse().unwrap()).collect());
        let resolved = Resolver { lookup, allows_local: false }.resolve(name).map_err(|error| error.to_string())?;
        Ok(resolved.iter().map(IpAddr::to_string).collect())
    }

    #[test]
    fn a_name_does_not_lead_to_a_loopback_link_local_or_metadata_address() {
        let ipv4 = ["127.0.0.1", "127.8.8.8", "0.0.0.0", "169.254.169.254", "100.100.100.200"];
        let ipv6 = ["::1", "::", "fe80::1", "::ffff:127.0.0.1", "::ffff:169.254.169.254", "fd00:ec2::254"];
        for address in ipv4.into_iter().chain(ipv6) {
            let refusal = resolve(&format!("{address}/hooks.example.com")).unwrap_err();
            assert!(refusal.contains(&format!("resolves to {address}")) && refusal.contains("allow.http"), "{refusal}");
        }
        assert!(resolve("127.0.0.1/.localhost.example.com").is_err());
    }

    #[test]
    fn public_and_private_addresses_stay_and_the_others_are_left_out() {
        let resolved = resolve("127.0.0.1,192.0.2.1,10.96.0.10,169.254.0.1,fd12::1/hooks.example.com");
        assert_eq!(resolved.unwrap(), ["192.0.2.1", "10.96.0.10", "fd12::1"]);
    }

    #[test]
    fn localhost_leads_to_loopback_and_to_no_other_local_address() {
        assert_eq!(resolve("127.0.0.1,::1,169.254.0.1/.localhost").unwrap(), ["127.0.0.1", "::1"]);
    }
}
