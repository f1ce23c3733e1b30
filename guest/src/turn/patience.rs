//! How long the runtime may go on retrying a failing model call.
//!
//! Left alone it retries a 429 for a minute and meets an overflow by dropping history unseen, while OpenClaw could
//! have switched profile, fallen back or compacted.

use crate::causes;
use crate::types::{ErrorCode, Failure};

/// Room for a `Retry-After` of three seconds, and less than the runtime's own first wait.
const RATE_LIMIT_MS: u64 = 4_000;

pub enum Verdict {
    GiveUp,
    /// Give up unless the runtime tries again within this many milliseconds.
    WaitFor(u32),
    LeaveToRuntime,
}

#[derive(Default)]
pub struct Patience {
    limited_since: Option<u64>,
    refused_once: bool,
}

impl Patience {
    pub fn judge(&mut self, failure: &Failure, byok: bool, now: u64) -> Verdict {
        match failure.code {
            ErrorCode::ContextOverflow => Verdict::GiveUp,
            // No wait fills an account, and the runtime takes any 413 for an overflow.
            _ if causes::name(failure).is_some() || failure.status == Some(413) => Verdict::GiveUp,
            // On a subscription the first 401 may only mean that the runtime must renew its session token.
            ErrorCode::AuthRejected if byok || std::mem::replace(&mut self.refused_once, true) => Verdict::GiveUp,
            ErrorCode::RateLimited => {
                let waited = now.saturating_sub(*self.limited_since.get_or_insert(now));
                RATE_LIMIT_MS.checked_sub(waited).map_or(Verdict::GiveUp, |left| Verdict::WaitFor(left as u32))
            }
            _ => Verdict::LeaveToRuntime,
        }
    }
}
