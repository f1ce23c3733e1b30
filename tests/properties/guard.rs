//! The address rules, as pure functions with a stub resolver. Nothing here opens a socket.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use copilot_harness::config::Origin;
use copilot_harness::failure::ErrorCode;
use copilot_harness::proxy::dialer::vet;
use copilot_harness::proxy::guard::{Reach, Refusal, check, reach};
use futures_util::FutureExt;
use hyper_util::client::proxy::matcher::Matcher;
use proptest::prelude::*;
use url::Url;

fn url(text: &str) -> Url {
    text.parse().unwrap()
}

fn addresses(list: &str) -> Vec<IpAddr> {
    list.split_whitespace().map(|address| address.parse().unwrap()).collect()
}

fn allowing(origin: &str) -> Vec<Origin> {
    vec![origin.to_owned().try_into().unwrap()]
}

#[test]
fn each_address_is_sorted_into_its_kind() {
    for (kind, list) in [
        (
            Reach::Public,
            "1.1.1.1 172.32.0.1 100.128.0.1 198.20.0.1 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
        ),
        (Reach::Loopback, "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 2002:7f00:1::"),
        (
            Reach::Private,
            "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fc00::1 fdff::1 64:ff9b::a00:1 2606:4700::5efe:a00:1",
        ),
        (Reach::LinkLocal, "169.254.0.1 fe80::1 ::169.254.0.1"),
        (Reach::Metadata, "169.254.169.254 100.100.100.200 fd00:ec2::254 ::ffff:169.254.169.254 2001:0:1::5601:5601"),
        (Reach::FakeIp, "198.18.0.1 198.19.255.255"),
        (Reach::Reserved, "0.0.0.0 192.0.2.1 224.0.0.1 255.255.255.255 :: ff02::1 2001:db8::1 100::1 ::1.1.1.1"),
    ] {
        for address in addresses(list) {
            assert_eq!(reach(address), kind, "{address}");
        }
    }
}

#[test]
fn a_url_is_judged_by_its_scheme_its_host_and_every_answer() {
    let not_public = |origin: &str, kind| Err(Refusal::NotPublic(origin.into(), kind));
    let forbidden = |origin: &str, kind| Err(Refusal::Forbidden(origin.into(), kind));
    for (typed, resolved, allowed, expected) in [
        ("https://API.example.com/v1", "1.1.1.1 2606:4700::1", None, Ok(())),
        ("https://api.example.com", "1.1.1.1 10.0.0.1", None, not_public("https://api.example.com", Reach::Private)),
        ("http://api.example.com", "1.1.1.1", None, Err(Refusal::NotHttps("http://api.example.com".into()))),
        ("https://me:pw@api.example.com", "1.1.1.1", Some("https://api.example.com"), Err(Refusal::UserInfo)),
        ("https://0x7f.1", "", None, not_public("https://127.0.0.1", Reach::Loopback)),
        ("https://2130706433", "", None, not_public("https://127.0.0.1", Reach::Loopback)),
        ("https://a.localhost.", "", None, not_public("https://a.localhost.", Reach::Loopback)),
        ("https://api.example.com", "198.18.0.7", None, Ok(())),
        ("https://198.18.0.7", "", None, not_public("https://198.18.0.7", Reach::FakeIp)),
        ("http://llm.corp:8080/v1", "10.0.0.1", Some(" HTTP://LLM.corp:8080/ "), Ok(())),
        (
            "https://llm.corp:8443",
            "10.0.0.1",
            Some("https://llm.corp"),
            not_public("https://llm.corp:8443", Reach::Private),
        ),
        (
            "https://llm.corp",
            "10.0.0.1 169.254.1.1",
            Some("https://llm.corp"),
            forbidden("https://llm.corp", Reach::LinkLocal),
        ),
        (
            "http://169.254.169.254",
            "",
            Some("http://169.254.169.254"),
            forbidden("http://169.254.169.254", Reach::Metadata),
        ),
        ("http://metadata.goog", "", Some("http://metadata.goog"), forbidden("http://metadata.goog", Reach::Metadata)),
    ] {
        assert_eq!(
            check(&url(typed), &addresses(resolved), &allowed.map(allowing).unwrap_or_default()),
            expected,
            "{typed}"
        );
    }
}

#[test]
fn what_is_dialled_is_what_the_one_lookup_gave() {
    let vetted = |proxies: &Matcher, answer: io::Result<&str>| {
        let resolve = async |name: String| {
            assert_eq!(name, "api.example.com");
            answer.map(addresses)
        };
        vet(&url("https://api.example.com/v1"), &[], proxies, resolve)
            .now_or_never()
            .unwrap()
            .map_err(|failure| failure.code)
    };
    let unknown = || Err(io::ErrorKind::NotFound.into());
    let proxy_except = |no_proxy: &str| Matcher::builder().https("http://proxy.test").no(no_proxy).build();
    let (direct, proxied) = (Matcher::builder().build(), proxy_except("other.example.com"));
    assert_eq!(vetted(&direct, Ok("8.8.8.8 1.1.1.1")), Ok(addresses("1.1.1.1 8.8.8.8")));
    assert_eq!(vetted(&direct, Ok("1.1.1.1 ::ffff:10.0.0.1")), Err(ErrorCode::EndpointRefused));
    assert_eq!(vetted(&proxied, Ok("10.0.0.1")), Err(ErrorCode::EndpointRefused));
    assert_eq!(vetted(&direct, unknown()), Err(ErrorCode::ProviderError));
    assert_eq!(vetted(&proxied, unknown()), Ok(Vec::new()));
    for no_proxy in ["api.example.com", "other.test, .example.com", "*"] {
        assert_eq!(vetted(&proxy_except(no_proxy), unknown()), Err(ErrorCode::ProviderError), "{no_proxy}");
    }
}

/// Mostly near the ranges that matter, since few uniform draws would land in one.
fn ipv4() -> impl Strategy<Value = Ipv4Addr> {
    let near = (
        prop::sample::select(vec![[10, 0], [127, 0], [169, 253], [172, 15], [172, 31], [192, 167], [100, 63]]),
        0..3u8,
        any::<[u8; 2]>(),
    );
    prop_oneof![
        any::<u32>().prop_map(Ipv4Addr::from),
        near.prop_map(|([a, b], step, [c, d])| Ipv4Addr::new(a, b + step, c, d))
    ]
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn nothing_that_the_standard_library_calls_special_is_public(v4 in ipv4()) {
        let special = v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_multicast() || v4.is_documentation();
        prop_assert!(!special || reach(v4.into()) != Reach::Public);
    }

    #[test]
    fn wrapping_an_address_in_ipv6_never_makes_it_public(v4 in ipv4()) {
        let bits = u128::from(v4.to_bits());
        let wrapped = [0xffff << 32 | bits, bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80, 0x2001 << 112 | (bits ^ 0xffff_ffff)];
        for v6 in wrapped.map(Ipv6Addr::from_bits) {
            prop_assert!(reach(v6.into()) != Reach::Public || reach(v4.into()) == Reach::Public, "{v6}");
        }
    }

    #[test]
    fn a_name_passes_only_if_each_of_its_answers_would(answers in prop::collection::vec(ipv4().prop_map(IpAddr::from), 1..5), exempt: bool) {
        let allowed = if exempt { allowing("https://a.example") } else { Vec::new() };
        let passes = |answers: &[IpAddr]| check(&url("https://a.example"), answers, &allowed).is_ok();
        prop_assert_eq!(passes(&answers), answers.chunks(1).all(passes));
        let link_local = answers.iter().any(|answer| matches!(answer, IpAddr::V4(v4) if v4.is_link_local()));
        prop_assert!(!(link_local && passes(&answers)));
    }
}
