//! The dialer with a stub resolver and a given time. No test sends a request, so no address here is ever dialled.

use std::io;
use std::time::{Duration, Instant};

use super::Dialer;
use crate::config::Origin;
use crate::failure::ErrorCode;

const ORIGIN: &str = "http://provider.test";
const OTHER_ORIGIN: &str = "http://other.test";
const ALLOWED: &str = "127.0.0.1";
/// The guard refuses a link-local address even for an allowed origin.
const FORBIDDEN: &str = "fe80::1";

struct Fixture {
    dialer: Dialer,
    start: Instant,
}

impl Fixture {
    fn new() -> Self {
        let allowed = [ORIGIN, OTHER_ORIGIN].map(|origin| Origin(origin.to_owned()));
        Self { dialer: Dialer::new(allowed.into(), None).unwrap(), start: Instant::now() }
    }

    /// Asks for a client `seconds` after the start, when the origin's name resolves to `address`.
    async fn client(&self, seconds: u64, origin: &str, address: &str) -> Result<(), ErrorCode> {
        let now = || self.start + Duration::from_secs(seconds);
        let resolve = async |_| io::Result::Ok(vec![address.parse().unwrap()]);
        let client = self.dialer.client_with(&origin.parse().unwrap(), now, resolve).await;
        client.map(drop).map_err(|failure| failure.code)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_is_resolved_and_checked_again_a_minute_after_its_last_check() {
    let fixture = Fixture::new();
    assert_eq!(fixture.client(0, ORIGIN, ALLOWED).await, Ok(()));
    assert_eq!(fixture.client(59, ORIGIN, FORBIDDEN).await, Ok(()));
    assert_eq!(fixture.client(60, ORIGIN, FORBIDDEN).await, Err(ErrorCode::EndpointRefused));

    assert_eq!(fixture.client(61, ORIGIN, ALLOWED).await, Ok(()));
    assert_eq!(fixture.client(120, ORIGIN, FORBIDDEN).await, Ok(()));
    assert_eq!(fixture.client(121, ORIGIN, FORBIDDEN).await, Err(ErrorCode::EndpointRefused));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_client_of_an_unused_origin_is_dropped_after_an_hour() {
    for (seconds, is_kept) in [(3_599, true), (3_600, false)] {
        let fixture = Fixture::new();
        fixture.client(0, ORIGIN, ALLOWED).await.unwrap();
        fixture.client(seconds, OTHER_ORIGIN, ALLOWED).await.unwrap();
        assert_eq!(fixture.dialer.pinned.lock().contains_key(ORIGIN), is_kept, "after {seconds} s");
    }
}
