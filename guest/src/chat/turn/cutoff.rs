//! Why a reply was cut off before the model finished it.

use crate::types::{ErrorCode, Failure};

#[derive(Clone, Copy, PartialEq)]
pub enum Cutoff {
    OutputLimit,
    Filter,
    Error,
}

impl Cutoff {
    pub fn of(finish_reason: &str) -> Option<Self> {
        match finish_reason {
            "content_filter" => Some(Self::Filter),
            "length" => Some(Self::OutputLimit),
            "error" => Some(Self::Error),
            _ => None,
        }
    }

    pub fn stop_reason(self) -> &'static str {
        if self == Self::OutputLimit { "length" } else { "error" }
    }

    pub fn describe(self, what: &str) -> String {
        match self {
            Self::OutputLimit => format!("{what} was cut off at the model's output limit (maxTokens)"),
            Self::Filter => format!("{what} was cut off by the provider's content filter"),
            Self::Error => format!("{what} was cut off by an error at the provider"),
        }
    }

    pub fn failure(self, what: &str) -> Failure {
        let code = if self == Self::Filter { ErrorCode::ContentFiltered } else { ErrorCode::ProviderError };
        Failure::new(code, self.describe(what))
    }
}
