//! Decides whether a fault is waited out, and for how long. The figures are those of OpenClaw's own retries.

use super::shim::{Shim, ask};
use crate::bindings::wit::chat::{Action, Input, Interruption, Output, Pace, Query};
use crate::errors::ErrorText;
use crate::log;
use crate::types::{ErrorCode, Failure};

const MAX_RETRIES: u32 = 8;
const MAX_RATE_LIMIT_RETRIES: u32 = 9;
/// How long a fault other than a rate limit is waited out.
const OUTAGE_WINDOW_MS: u64 = 90_000;
const FIRST_BACKOFF_MS: f64 = 1_000.0;
const MAX_BACKOFF_MS: f64 = 30_000.0;
/// With a fallback, a turn waits no longer than this for one retry.
pub const MAX_WAIT_BEFORE_FALLBACK_MS: u64 = 60_000;
/// With a fallback, a call that fails this far into an outage is the last.
const OUTAGE_BEFORE_FALLBACK_MS: u64 = 4_000;

/// How a passing fault is worded when it has no HTTP status, because it came from the network or inside a stream.
const PASSING: &[&str] = &[
    "connection",
    "cannot resolve",
    "cannot be reached",
    "error sending request",
    "failed to fetch",
    "stream ended",
    "timeout",
    "timed out",
    "overloaded",
    "at capacity",
    "high demand",
    "server error",
    "internal error",
    "api error",
    "upstream error",
    "unavailable",
    "bad gateway",
    "try again",
    "retry your request",
    "[500]",
    "[502]",
    "[503]",
    "[504]",
    "[529]",
];
const BAD_CERTIFICATE: &[&str] = &["certificate is not trusted", "invalid peer certificate"];
const BAD_REQUEST: &[&str] = &["invalid request", "invalid prompt", "check the provider's baseurl"];
/// A limit that is used up for the day or longer.
const USAGE_WINDOW: &[&str] = &[
    "daily",
    "weekly",
    "monthly",
    "per day",
    "per-day",
    "per week",
    "per month",
    "usage limit",
    "current quota",
    "quota exceeded",
    "limit to reset on",
];
const SHORT_WINDOW: &[&str] = &["per minute", "per-minute", "perminute", "(rpm)", "(tpm)"];
const WAIT_PREFIXES: [&str; 6] =
    ["try again in", "try again after", "retry after", "retry in", "reset in", "resets in"];

/// Whether the same call may succeed later.
pub fn is_transient(failure: &Failure) -> bool {
    let text = ErrorText::new(&failure.message);
    match (failure.code, failure.status) {
        _ if text.contains_any(BAD_CERTIFICATE) => false,
        // A request that is larger than a whole minute's allowance never fits.
        (ErrorCode::RateLimited, status) => status != Some(413),
        (ErrorCode::ProviderError, Some(status)) => matches!(status, 408 | 499 | 500 | 502..=504 | 520..),
        (ErrorCode::ProviderError, None) => text.contains_any(PASSING) && !text.contains_any(BAD_REQUEST),
        _ => false,
    }
}

/// Counts a turn's retries.
pub struct Retries<'a> {
    shim: &'a Shim,
    /// The host's own limit.
    max: Option<u32>,
    made: u32,
    /// The time of the first failure since the last successful model call.
    outage_began: Option<u64>,
    /// The host's answer, which is asked for once in an outage.
    has_fallback: Option<bool>,
}

impl<'a> Retries<'a> {
    pub fn new(shim: &'a Shim, max: Option<u32>) -> Self {
        Self { shim, max, made: 0, outage_began: None, has_fallback: None }
    }

    pub fn count(&mut self) {
        self.made += 1;
    }

    pub fn end_outage(&mut self) {
        (self.outage_began, self.has_fallback) = (None, None);
    }

    /// Whether the host has said that something else could serve the turn.
    pub fn has_fallback(&self) -> bool {
        self.has_fallback == Some(true)
    }

    /// The milliseconds until the next try after this transient failure, or None if the turn should give up.
    pub async fn plan(&mut self, failure: &Failure, replay_safe: bool) -> Option<u64> {
        if self.max.is_some_and(|max| self.made >= max) {
            return None;
        }
        let now = self.shim.elapsed_ms();
        let outage_ms = now - *self.outage_began.get_or_insert(now);
        if replay_safe && self.has_fallback.is_none() {
            self.has_fallback = ask!(self.shim, Query::FindFallback(failure.code) => Flag).ok();
        }
        let wait = self.delay(failure, outage_ms, replay_safe).filter(|&wait| !self.shim.times_out_in(wait))?;
        log::write(log::Level::Warn, &format!("retrying in about {wait} ms: {}", failure.message));
        self.shim.show(Output::Retrying((failure.code, wait)));
        Some(wait)
    }

    /// For a step before the prompt is sent. Succeeds when it is time to try that step again.
    pub async fn wait_out(&mut self, failure: Failure) -> Result<(), Interruption> {
        let wait = if is_transient(&failure) { self.plan(&failure, true).await } else { None };
        let wait = wait.ok_or(Interruption::Failure(failure))?;
        self.count();
        self.shim.act(Action::SetPace(Pace { hold_ms: 0, silent_ms: wait, steering: true }));
        self.shim.set_alarm(wait);
        if let Input::Interrupted(interruption) = self.shim.next().await { Err(interruption) } else { Ok(()) }
    }

    fn delay(&self, failure: &Failure, outage_ms: u64, replay_safe: bool) -> Option<u64> {
        let backoff = (FIRST_BACKOFF_MS * f64::from(self.made).exp2()).min(MAX_BACKOFF_MS) * (0.5 + self.shim.jitter());
        let wait = requested_wait_ms(&failure.message).max(backoff.min(MAX_BACKOFF_MS) as u64);
        let may_retry = if failure.code == ErrorCode::RateLimited {
            self.made < MAX_RATE_LIMIT_RETRIES && !is_used_up(failure)
        } else {
            self.made < MAX_RETRIES && outage_ms.saturating_add(wait) <= OUTAGE_WINDOW_MS
        };
        let is_long = wait > MAX_WAIT_BEFORE_FALLBACK_MS || outage_ms >= OUTAGE_BEFORE_FALLBACK_MS;
        (may_retry && !(is_long && replay_safe && self.has_fallback())).then_some(wait)
    }
}

/// Whether a rate limit holds for the day or longer.
pub fn is_used_up(failure: &Failure) -> bool {
    let text = ErrorText::new(&failure.message);
    failure.status == Some(402) || text.contains_any(USAGE_WINDOW) && !text.contains_any(SHORT_WINDOW)
}

/// The longest wait that the message asks for, as in "try again in 1m30.5s" or "reset in 1 hour 2 minutes".
fn requested_wait_ms(message: &str) -> u64 {
    let text = message.to_lowercase();
    let durations = WAIT_PREFIXES.iter().flat_map(|prefix| text.split(prefix).skip(1));
    durations.map(|text| leading_duration_ms(text).ceil() as u64).max().unwrap_or_default()
}

fn leading_duration_ms(mut text: &str) -> f64 {
    let mut take = |accept: fn(char) -> bool| {
        let rest = text.trim_start();
        let taken;
        (taken, text) = rest.split_at(rest.find(|c| !accept(c)).unwrap_or(rest.len()));
        taken
    };
    let next_part = || {
        let count: f64 = take(|c| c.is_ascii_digit() || c == '.').parse().ok()?;
        let unit = match take(char::is_alphabetic) {
            "ms" | "millisecond" | "milliseconds" => 1.0,
            "s" | "sec" | "secs" | "second" | "seconds" => 1e3,
            "m" | "min" | "mins" | "minute" | "minutes" => 60e3,
            "h" | "hour" | "hours" => 3_600e3,
            "d" | "day" | "days" => 86_400e3,
            _ => return None,
        };
        Some(count * unit)
    };
    std::iter::from_fn(next_part).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::wit::chat::Clock;
    use crate::types::ErrorCode::{AuthRejected, Billing, ContextOverflow, ProviderError, RateLimited};

    fn failure(code: ErrorCode, status: Option<u16>, message: &str) -> Failure {
        Failure { status, ..Failure::new(code, message) }
    }

    fn limit(message: &str) -> Failure {
        failure(RateLimited, Some(429), message)
    }

    #[derive(Clone, Copy)]
    struct Outage {
        retries: u32,
        elapsed_ms: u64,
        has_fallback: bool,
        jitter: f64,
    }

    const NEW: Outage = Outage { retries: 0, elapsed_ms: 0, has_fallback: false, jitter: 0.5 };

    fn delay(failure: &Failure, outage: Outage) -> Option<u64> {
        let shim = Shim::default();
        shim.receive((outage.jitter * 256.0) as u64, Clock { elapsed_ms: 0, left_ms: None }, Vec::new());
        let retries =
            Retries { made: outage.retries, has_fallback: Some(outage.has_fallback), ..Retries::new(&shim, None) };
        retries.delay(failure, outage.elapsed_ms, true)
    }

    #[test]
    fn a_fault_is_transient_if_the_same_call_may_succeed_later() {
        for (code, status, message, expected) in [
            (RateLimited, Some(429), "", true),
            (RateLimited, None, "[rate_limit_exceeded]", true),
            (Billing, Some(429), "billing problem for the key", false),
            (RateLimited, Some(413), "Request too large on tokens per minute", false),
            (ProviderError, None, "cannot resolve api.example.com: no such host", true),
            (ProviderError, None, "the connection failed: reset by peer", true),
            (ProviderError, None, "Oops [server_error]", true),
            (ProviderError, None, "Overloaded [overloaded_error]", true),
            (ProviderError, None, "Fix it and try again [invalid_request_error]", false),
            (ProviderError, None, "No response was returned", false),
            (ProviderError, Some(502), "cannot reach it: invalid peer certificate: Expired", false),
            (AuthRejected, Some(401), "", false),
            (ContextOverflow, Some(500), "", false),
        ] {
            assert_eq!(is_transient(&failure(code, status, message)), expected, "{status:?} {message}");
        }
        let passes = |message| move |status| is_transient(&failure(ProviderError, Some(status), message));
        assert_eq!([408, 500, 502, 503, 504, 529].map(passes("")), [true; 6]);
        assert_eq!([400, 404, 409, 422, 501].map(passes("try again")), [false; 5]);
    }

    #[test]
    fn an_outage_gets_eight_doubling_waits_within_90_seconds() {
        let wait = |outage| delay(&failure(ProviderError, Some(503), ""), outage);
        let waits: Vec<_> = (0..20).map_while(|retries| wait(Outage { retries, ..NEW })).collect();
        assert_eq!(waits, [1, 2, 4, 8, 16, 30, 30, 30].map(|seconds| seconds * 1_000));
        assert_eq!([0.0, 1.0].map(|jitter| wait(Outage { jitter, ..NEW })), [Some(500), Some(1_500)]);
        assert_eq!(wait(Outage { retries: 7, jitter: 1.0, ..NEW }), Some(30_000));
        assert_eq!([89_000, 89_001].map(|elapsed_ms| wait(Outage { elapsed_ms, ..NEW })), [Some(1_000), None]);
    }

    #[test]
    fn a_rate_limit_has_a_tenth_try_at_any_time_and_no_eleventh() {
        assert_eq!(delay(&limit(""), Outage { retries: 8, elapsed_ms: 900_000, ..NEW }), Some(30_000));
        assert_eq!(delay(&limit(""), Outage { retries: 9, ..NEW }), None);
    }

    #[test]
    fn a_rate_limit_is_waited_out_for_as_long_as_it_asks() {
        for (message, expected) in [
            ("Please try again in 1m30.5s. Visit us.", Some(90_500)),
            ("Please retry after 26 seconds.", Some(26_000)),
            ("wait for the limit to reset in 1 hour 2 minutes", Some(3_720_000)),
            ("Try again in 2s. (try again in 8s 500ms)", Some(8_500)),
            ("try again in 20ms", Some(1_000)),
            ("try again in a while", Some(1_000)),
            ("Quota exceeded for requests per minute", Some(1_000)),
            ("You have reached your weekly limit (try again in 8s)", None),
            ("wait for the limit to reset on January 3, 2999", None),
        ] {
            assert_eq!(delay(&limit(message), NEW), expected, "{message}");
        }
    }

    #[test]
    fn a_fallback_ends_a_wait_of_over_a_minute_and_an_outage_of_four_seconds() {
        let outage = Outage { has_fallback: true, ..NEW };
        assert_eq!(delay(&limit("try again in 60s"), outage), Some(60_000));
        assert_eq!(delay(&limit("try again in 61s"), outage), None);
        assert_eq!(delay(&failure(ProviderError, Some(503), ""), Outage { elapsed_ms: 4_000, ..outage }), None);
    }
}
