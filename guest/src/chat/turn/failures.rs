//! Decides which lasting failure ends a turn, and in whose words.

use crate::types::{ErrorCode, Failure};

const WINDOW_TOO_SMALL: &str = "the system prompt and the tools alone fill the model's window; raise its contextWindow \
    (or contextTokens), lower its maxTokens, or offer fewer tools";

#[derive(Default)]
pub struct Failures {
    /// Why the current model call failed, if it did.
    pub of_call: Option<Failure>,
    /// Whether the credential was refused since the last reply.
    pub was_unauthorized: bool,
    pub window_is_too_small: bool,
}

impl Failures {
    /// Gives the failure back where the runtime's own retry would be useless or harmful: it meets an overflow, which it
    /// takes every 413 for, by silently dropping history.
    pub fn on_call_failed(&mut self, failure: Failure, is_byok: bool) -> Option<Failure> {
        let is_final = match failure.code {
            ErrorCode::ContextOverflow | ErrorCode::Billing | ErrorCode::ContentFiltered => true,
            // On a subscription the first 401 may only mean that the runtime must renew its session token.
            ErrorCode::AuthRejected => is_byok || std::mem::replace(&mut self.was_unauthorized, true),
            _ => failure.status == Some(413),
        };
        self.of_call = Some(failure);
        self.of_call.take_if(|_| is_final)
    }

    /// Of a window that is too small, the runtime says only that no response was returned. For some HTTP statuses it
    /// replaces the provider's message.
    pub fn explain(&mut self, error: Failure) -> Failure {
        if self.window_is_too_small {
            return Failure::new(ErrorCode::LimitExceeded, WINDOW_TOO_SMALL);
        }
        self.of_call
            .take()
            .filter(|failure| failure.status.is_some() && failure.status == error.status)
            .unwrap_or(error)
    }
}
