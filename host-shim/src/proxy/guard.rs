//! Which endpoints a provider's key may be sent to. Nothing here resolves a name or opens a connection.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

use crate::config::Origin;

/// What kind of address something is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Public,
    Loopback,
    Private,
    /// 198.18.0.0/15, from which fake-IP DNS hands out stand-ins for public names.
    FakeIp,
    Reserved,
    LinkLocal,
    Metadata,
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "public",
            Self::Loopback => "loopback",
            Self::Private => "private",
            Self::FakeIp | Self::Reserved => "reserved",
            Self::LinkLocal => "link-local",
            Self::Metadata => "cloud metadata",
        })
    }
}

/// An address belongs to the first range that contains it.
static RANGES: LazyLock<Vec<(IpNet, Reach)>> = LazyLock::new(|| {
    let ranges = [
        (
            Reach::Metadata,
            "169.254.169.254/32 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 fd00:ec2::/32 fd20:ce::254/128",
        ),
        (Reach::LinkLocal, "169.254.0.0/16 fe80::/10"),
        (Reach::Loopback, "127.0.0.0/8 ::1/128"),
        (Reach::Private, "10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10"),
        (Reach::FakeIp, "198.18.0.0/15"),
        (
            Reach::Reserved,
            "0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3",
        ),
        (Reach::Reserved, "2001::/23 2001:db8::/32 3fff::/20"),
        (Reach::Public, "0.0.0.0/0 2000::/3"),
    ];
    let parse = |(reach, list): (Reach, &'static str)| {
        list.split(' ').map(move |net| (net.parse().expect("a valid range"), reach))
    };
    ranges.into_iter().flat_map(parse).collect()
});

const METADATA_NAMES: [&str; 3] = ["metadata.google.internal", "metadata.goog", "instance-data"];
/// No public name ends in one of these.
const LOCAL_ENDINGS: [&str; 4] = ["local", "internal", "lan", "home"];

pub fn reach(address: IpAddr) -> Reach {
    let own = RANGES.iter().find(|(range, _)| range.contains(&address)).map_or(Reach::Reserved, |&(_, reach)| reach);
    let IpAddr::V6(v6) = address else { return own };
    match embedded_ipv4(v6).map(|(inner, routable)| (reach(inner.into()), routable)) {
        Some((Reach::Public, true)) => Reach::Public,
        Some((Reach::Public, false)) | None => own,
        Some(_) if matches!(own, Reach::Loopback | Reach::LinkLocal | Reach::Metadata) => own,
        Some((inner, _)) => inner,
    }
}

/// The IPv4 address inside an IPv6 one, and whether that form is an ordinary way to reach a public host.
fn embedded_ipv4(address: Ipv6Addr) -> Option<(Ipv4Addr, bool)> {
    let bits = address.to_bits();
    let (inner, routable) = match address.segments() {
        // Mapped, and NAT64.
        [0, 0, 0, 0, 0, 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => (bits, true),
        // 6to4.
        [0x2002, ..] => (bits >> 80, true),
        // Teredo.
        [0x2001, 0, ..] => (!bits, false),
        // Compatible, translated, local NAT64, and ISATAP.
        [0, 0, 0, 0, 0 | 0xffff, 0, ..] | [0x64, 0xff9b, 1, ..] | [_, _, _, _, 0 | 0x200, 0x5efe, ..] => (bits, false),
        _ => return None,
    };
    Some((Ipv4Addr::from_bits(inner as u32), routable))
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("baseUrl holds a user name or password; move it to the provider's headers")]
    UserInfo,
    #[error(
        "{0} is not HTTPS; use an https:// baseUrl or, for a server that you trust, add that origin to byok.allowOrigins"
    )]
    NotHttps(String),
    #[error(
        "{0} leads to a {1} address, and endpoints must be public; if it is your own server, add that origin to byok.allowOrigins"
    )]
    NotPublic(String, Reach),
    #[error("{0} leads to a {1} address, which byok.allowOrigins cannot exempt; use another address")]
    Forbidden(String, Reach),
}

/// Judges a URL and every address that its name resolved to. With no addresses it judges what the URL alone shows.
pub fn check(url: &Url, resolved: &[IpAddr], allowed: &[Origin]) -> Result<(), Refusal> {
    let origin = url.origin().ascii_serialization();
    let exempt = allowed.iter().any(|allowed| allowed.0 == origin);
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Refusal::UserInfo);
    }
    let by_name = resolved.iter().map(|&address| reach(address)).filter(|&reach| reach != Reach::FakeIp);
    let reaches: Vec<_> = by_name.chain([host_reach(url)]).collect();
    if let Some(&reach) = reaches.iter().find(|reach| matches!(reach, Reach::LinkLocal | Reach::Metadata)) {
        return Err(Refusal::Forbidden(origin, reach));
    }
    match reaches.into_iter().find(|&reach| reach != Reach::Public) {
        _ if exempt => Ok(()),
        _ if url.scheme() != "https" => Err(Refusal::NotHttps(origin)),
        Some(reach) => Err(Refusal::NotPublic(origin, reach)),
        None => Ok(()),
    }
}

/// Whether the URL alone shows a server on the operator's own machine or network.
pub fn is_local(url: &Url) -> bool {
    let is_local_name = |name: &str| match name.trim_end_matches('.').rsplit_once('.') {
        Some((_, ending)) => {
            LOCAL_ENDINGS.contains(&ending) || name.ends_with(".home.arpa") || name.ends_with(".ts.net")
        }
        None => true,
    };
    matches!(host_reach(url), Reach::Loopback | Reach::Private) || url.domain().is_some_and(is_local_name)
}

/// Classifies the URL's host without resolving it.
pub fn host_reach(url: &Url) -> Reach {
    match url.host() {
        Some(Host::Ipv4(address)) => reach(address.into()),
        Some(Host::Ipv6(address)) => reach(address.into()),
        Some(Host::Domain(name)) => match name.trim_end_matches('.') {
            name if METADATA_NAMES.contains(&name) => Reach::Metadata,
            name if name.rsplit('.').next() == Some("localhost") => Reach::Loopback,
            _ => Reach::Public,
        },
        None => Reach::Reserved,
    }
}
