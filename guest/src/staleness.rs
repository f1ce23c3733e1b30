//! Decides when a chat's thread must be reloaded or replaced.

pub use crate::bindings::wit::staleness::Verdict;
use crate::threads::Binding;
use crate::types::{ErrorCode, Failure};

/// If resuming a thread fails for an unknown reason, this many turns fail before the thread is replaced.
const MAX_FAILED_RESUMES: u32 = 3;

pub fn is_stale(binding: &Binding, key: &str) -> bool {
    binding.key != key
}

/// Only `RuntimeError` is counted. Any other code names a cause outside the thread, which a fresh thread would not fix.
pub fn after_failed_resume(failure: &Failure, counted: u32) -> Verdict {
    match failure.code {
        ErrorCode::RuntimeError if counted >= MAX_FAILED_RESUMES => Verdict::ReplaceThread,
        ErrorCode::RuntimeError => Verdict::FailAndCount,
        _ => Verdict::Fail,
    }
}

/// After an overflow the runtime starts its own recovery, which is aborted when the turn ends. The attached thread then
/// refuses every prompt until it is reloaded.
pub fn needs_reload(failure: &Failure) -> bool {
    failure.code == ErrorCode::ContextOverflow
}
