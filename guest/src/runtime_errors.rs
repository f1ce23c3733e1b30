//! Recognizes, by their wording, the runtime's errors that the shim can recover from.

pub use crate::bindings::wit::runtime_errors::Condition;

pub fn reports(message: &str, condition: Condition) -> bool {
    message.to_lowercase().contains(match condition {
        Condition::NoSuchThread => "session not found",
        Condition::NoSuchEvent => "not found in session",
        Condition::NothingToCompact => "nothing to compact",
    })
}
