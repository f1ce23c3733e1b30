//! Advises the host on what to try after a failed turn.

use crate::bindings::wit::admission::{Failover, FailoverTarget as Target};
use crate::types::ErrorCode;

pub fn advise(code: ErrorCode) -> Failover {
    let (target, reason) = match code {
        ErrorCode::AuthRejected => (Target::Model, Some("auth")),
        ErrorCode::Billing => (Target::Model, Some("billing")),
        ErrorCode::RateLimited => (Target::Model, Some("rate_limit")),
        ErrorCode::Stalled => (Target::Model, Some("timeout")),
        // These are faults of the installation, so every other model on this harness would fail too.
        ErrorCode::CopilotSdkMissing | ErrorCode::HomeUnusable | ErrorCode::RuntimeIncompatible => {
            (Target::Runtime, None)
        }
        _ => (Target::Model, None),
    };
    Failover { target, reason: reason.map(str::to_owned) }
}
