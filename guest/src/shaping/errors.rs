//! Tells the proxy how to recognize a provider's error, and where its message and codes are.

use super::ErrorRules;
use super::edits::at;
use crate::byok::Dialect;

/// The places where providers put an error's message. OpenRouter's own message is vague, and it passes on that of the
/// underlying provider in `raw`. A validation error names its field apart from its message.
const ERROR_MESSAGES: [&str; 16] = [
    "error",
    "error.message",
    "error.metadata.raw",
    "*.error.message",
    "errors.*.message",
    "response.error.message",
    "choices.*.error.message",
    "message",
    "Message",
    "msg",
    "detail",
    "detail.message",
    "detail.*.loc.*",
    "detail.*.msg",
    "message.detail.*.loc.*",
    "message.detail.*.msg",
];
const ERROR_CODES: [&str; 8] = [
    "error.code",
    "error.type",
    "error.status",
    "error.param",
    "*.error.status",
    "response.error.code",
    "choices.*.error.code",
    "code",
];

pub fn rules(dialect: Dialect) -> ErrorRules {
    let signs = [
        at("").holding("error"),
        at("*").holding("error"),
        at("choices.*").holding("error"),
        at("").having("type", &["error", "response.failed"]),
        at("").having("object", &["error"]),
    ];
    ErrorRules {
        signs: signs.map(Vec::from).into(),
        words: ERROR_MESSAGES.map(|path| at(path).into()).into(),
        codes: ERROR_CODES.map(|path| at(path).into()).into(),
        end_turn: dialect == Dialect::Responses,
    }
}
