//! When a chat's thread can no longer be used as it is.

pub use crate::bindings::wit::staleness::Verdict;
use crate::threads::Binding;
use crate::types::{ErrorCode, Failure};

/// A thread that cannot be resumed, for no known reason, fails this many turns before it is replaced.
const MAX_FAILED_RESUMES: u32 = 3;

pub fn is_stale(binding: &Binding, key: &str) -> bool {
    binding.key != key
}

/// Any code but `RuntimeError` names a cause outside the thread, which a fresh thread would meet too.
pub fn after_failed_resume(failure: &Failure, counted: u32) -> Verdict {
    match failure.code {
        ErrorCode::RuntimeError if counted >= MAX_FAILED_RESUMES => Verdict::ReplaceThread,
        ErrorCode::RuntimeError => Verdict::FailAndCount,
        _ => Verdict::Fail,
    }
}

/// The runtime answers an overflow with a recovery of its own. Once that is aborted, the loaded thread refuses every
/// prompt.
pub fn needs_reload(failure: &Failure) -> bool {
    failure.code == ErrorCode::ContextOverflow
}
