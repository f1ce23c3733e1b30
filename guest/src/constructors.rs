//! Constructors for the generated types that many modules create.

use crate::bindings::wit::chat::{Ending, Interruption, Notice, Outcome};
use crate::types::{ErrorCode, Failure};

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), status: None }
    }
}

impl Notice {
    pub fn for_operator(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into(), for_user: false }
    }

    /// Creates a notice that the chat shows too. Use it for anything that affects the answers that the user gets.
    pub fn for_user(kind: &str, message: impl Into<String>) -> Self {
        Self { for_user: true, ..Self::for_operator(kind, message) }
    }
}

impl From<Interruption> for Ending {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Abort => Self::Aborted,
            Interruption::Failure(failure) => Self::Failed(failure),
        }
    }
}

impl From<Ending> for Outcome {
    /// For an attempt in which no model was given a prompt.
    fn from(ending: Ending) -> Self {
        Self {
            ending,
            has_effects: false,
            compact_and_retry: false,
            text: String::new(),
            is_silent: true,
            model: None,
            context_tokens: 0,
            reasoning_tokens: 0,
        }
    }
}
