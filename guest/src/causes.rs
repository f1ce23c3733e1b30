//! Gives a more specific code to failures that [`ErrorCode`] has no case for.

use crate::errors::{Cause, ErrorText};
use crate::types::{ErrorCode, Failure};

pub const BILLING: &str = "BILLING";
pub const CONTENT_FILTERED: &str = "CONTENT_FILTERED";

pub fn name(failure: &Failure) -> Option<&'static str> {
    match (failure.code, ErrorText::new(&failure.message).cause(failure.status)?) {
        (ErrorCode::RateLimited | ErrorCode::ProviderError, Cause::Billing) => Some(BILLING),
        (ErrorCode::ProviderError, Cause::Moderation) => Some(CONTENT_FILTERED),
        _ => None,
    }
}
