//! Handles a reply that was cut off before the model finished it. Only the runtime's named events report that.

use serde_json::Value;

use super::{Ending, Turn};
use crate::types::{ErrorCode, Failure, Notice};

/// The start of the text that the runtime substitutes for a reply that a content filter left empty.
const RUNTIME_PLACEHOLDER: &str = "The model returned no content because";

#[derive(Clone, Copy, PartialEq)]
pub enum Cutoff {
    OutputLimit,
    Filter,
    Error,
}

impl Cutoff {
    /// Reads the reason from the data of an `assistant.usage` event.
    pub fn of(usage: &Value) -> Option<Self> {
        match usage["finishReason"].as_str() {
            _ if usage["contentFilterTriggered"] == true => Some(Self::Filter),
            Some("content_filter") => Some(Self::Filter),
            Some("length") => Some(Self::OutputLimit),
            Some("error") => Some(Self::Error),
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

    pub fn notice(self) -> Notice {
        Notice::for_user("reply-cut", self.describe("this reply"))
    }

    pub fn failure(self, what: &str) -> Ending {
        Ending::Failed(Failure::new(ErrorCode::ProviderError, self.describe(what)))
    }
}

impl Turn {
    /// Fails the turn if it cannot continue from the cut-off reply, and returns whether it did.
    pub(super) fn fail_if_unusable(&mut self, cutoff: Cutoff, text: &str, has_calls: bool) -> bool {
        let is_blank = self.stream.partial().is_empty() && (text.is_empty() || text.starts_with(RUNTIME_PLACEHOLDER));
        // The model may retry a cut-off call only once, because each try can cost a whole output limit.
        if has_calls && std::mem::replace(&mut self.had_cut_off_call, true) {
            self.finish(cutoff.failure("a tool call, made twice,"));
        } else if !has_calls && is_blank {
            self.finish(cutoff.failure("the whole answer"));
        } else {
            return false;
        }
        true
    }
}
