//! Constructors for the generated types that many modules create.

use crate::types::{ErrorCode, Failure, Notice};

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
