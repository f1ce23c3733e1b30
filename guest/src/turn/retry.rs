//! Limits how long the runtime may retry a failing model call.
//!
//! By default the runtime retries a 429 for a minute, and handles an overflow by silently dropping history. Failing
//! early lets OpenClaw switch profile, fall back to another model or compact instead.

use crate::causes;
use crate::types::{ErrorCode, Failure};

/// This allows a `Retry-After` of three seconds, but is shorter than the runtime's default first wait.
const MAX_RATE_LIMIT_WAIT_MS: u64 = 4_000;

pub enum RetryDecision {
    GiveUp,
    /// Give up unless the runtime tries again within this many milliseconds.
    WaitFor(u32),
    LeaveToRuntime,
}

#[derive(Default)]
pub struct RetryPolicy {
    rate_limited_since: Option<u64>,
    auth_failed_once: bool,
}

impl RetryPolicy {
    pub fn decide(&mut self, failure: &Failure, byok: bool, now: u64) -> RetryDecision {
        match failure.code {
            ErrorCode::ContextOverflow => RetryDecision::GiveUp,
            // Retrying does not fix billing or a content filter, and the runtime treats every 413 as an overflow.
            _ if causes::name(failure).is_some() || failure.status == Some(413) => RetryDecision::GiveUp,
            // On a subscription the first 401 may only mean that the runtime must renew its session token.
            ErrorCode::AuthRejected if byok || std::mem::replace(&mut self.auth_failed_once, true) => {
                RetryDecision::GiveUp
            }
            ErrorCode::RateLimited => {
                let waited = now.saturating_sub(*self.rate_limited_since.get_or_insert(now));
                MAX_RATE_LIMIT_WAIT_MS
                    .checked_sub(waited)
                    .map_or(RetryDecision::GiveUp, |left| RetryDecision::WaitFor(left as u32))
            }
            _ => RetryDecision::LeaveToRuntime,
        }
    }
}
