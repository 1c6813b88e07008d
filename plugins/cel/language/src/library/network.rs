//! IP addresses and CIDR networks.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Overload;
use super::strings::go_quote;
use crate::Value::{Cidr, Int, Ip, String as Text};
use crate::{Error, Outcome};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(function "ip", Scan, [Text(text)] => parse_address(text)?),
    overload!(function "isIP", Scan, [Text(text)] => parse_address(text).is_ok()),
    overload!(function "ip.isCanonical", Scan, [Text(text)] => parse_address(text)?.to_string() == **text),
    overload!(method "family", [Ip(address)] => Int(if address.is_ipv4() { 4 } else { 6 })),
    overload!(method "isUnspecified", [Ip(address)] => address.is_unspecified()),
    overload!(method "isLoopback", [Ip(address)] => address.is_loopback()),
    overload!(method "isLinkLocalUnicast", [Ip(address)] => is_link_local_unicast(*address)),
    overload!(method "isLinkLocalMulticast", [Ip(address)] => is_link_local_multicast(*address)),
    overload!(method "isGlobalUnicast", [Ip(address)] => is_global_unicast(*address)),
    overload!(function "cidr", Scan, [Text(text)] => parse_network(text)?),
    overload!(function "isCIDR", Scan, [Text(text)] => parse_network(text).is_ok()),
    overload!(method "containsIP", [Cidr(network), Ip(address)] => network.contains(address)),
    overload!(method "containsIP", [Cidr(network), Text(text)] => {
        network.contains(&parse_address(text).map_err(|_| Error::no_such_overload())?)
    }),
    overload!(method "containsCIDR", [Cidr(network), Cidr(other)] => network.contains(other)),
    overload!(method "containsCIDR", [Cidr(network), Text(text)] => network.contains(&parse_network(text)?)),
    overload!(method "ip", [Cidr(network)] => network.addr()),
    overload!(method "masked", [Cidr(network)] => network.trunc()),
    overload!(method "prefixLength", [Cidr(network)] => i64::from(network.prefix_len())),
];

fn parse_address(text: &str) -> Outcome<IpAddr> {
    let address: IpAddr = text.parse().map_err(|_| {
        let text = go_quote(text);
        Error::new(format!(
            "IP Address {text} parse error during conversion from string: ParseAddr({text}): unable to parse IP"
        ))
    })?;
    if address.to_canonical() != address {
        return Err(Error::new(format!("IPv4-mapped IPv6 address {} is not allowed", go_quote(text))));
    }
    Ok(address)
}

/// `ipnet`'s own parser takes leading zeros, which Kubernetes refuses.
fn parse_network(text: &str) -> Outcome<IpNet> {
    const START: &str = "network address parse error during conversion from string";
    let refuse = |why: &str| Error::new(format!("{START}: {START}: netip.ParsePrefix({}): {why}", go_quote(text)));
    let (address, written) = text.rsplit_once('/').ok_or_else(|| refuse("no '/'"))?;
    let address = parse_address(address).map_err(|_| refuse("unable to parse IP"))?;
    let length = written.parse::<u8>().ok().filter(|length| length.to_string() == written);
    let length = length.ok_or_else(|| refuse(&format!("bad bits after slash: {}", go_quote(written))))?;
    IpNet::new(address, length).map_err(|_| refuse("prefix length out of range"))
}

fn is_link_local_unicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn is_link_local_multicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [224, 0, 0, _]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    }
}

/// Private addresses count as global, as in Go.
fn is_global_unicast(address: IpAddr) -> bool {
    let is_broadcast = matches!(address, IpAddr::V4(address) if address.is_broadcast());
    let is_special = address.is_unspecified() || address.is_loopback() || address.is_multicast();
    !is_broadcast && !is_special && !is_link_local_unicast(address)
}
