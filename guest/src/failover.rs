//! Advises the host on what to try after a failed turn.

pub use crate::bindings::wit::failover::{Advice, Target};
use crate::causes::BILLING;

pub fn advise(code: &str) -> Advice {
    let (target, reason) = match code {
        "AUTH_REJECTED" => (Target::Model, Some("auth")),
        BILLING => (Target::Model, Some("billing")),
        "RATE_LIMITED" => (Target::Model, Some("rate_limit")),
        "STALLED" => (Target::Model, Some("timeout")),
        // These are faults of the installation, so every other model on this harness would fail too.
        "COPILOT_SDK_MISSING" | "HOME_UNUSABLE" | "RUNTIME_INCOMPATIBLE" => (Target::Runtime, None),
        _ => (Target::Model, None),
    };
    Advice { target, reason: reason.map(str::to_owned) }
}
