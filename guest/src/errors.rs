//! What the runtime's and the provider's complaints mean.

use serde_json::Value;

pub use crate::bindings::wit::errors::Complaint;
use crate::types::{ErrorCode, Failure, Notice};
use crate::{auth, content};

const MAX_DETAIL_CHARS: usize = 1_000;

/// Providers agree on no code for an overflow, so their wording is all there is.
const OVERFLOW: [&str; 11] = [
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "maximum context",
    "max_prompt_tokens",
    "prompt is too long",
    "prompt token count",
    "input is too long",
    "too many tokens",
    "request_too_large",
];

/// An error inside a stream that began well has no status.
const RATE_LIMIT: [&str; 3] = ["rate limit", "rate_limit", "too many requests"];

/// How providers and the runtime word a refused or missing credential when there is no status.
const REFUSED_CREDENTIAL: [&str; 12] = [
    "incorrect api key",
    "invalid api key",
    "invalid x-api-key",
    "authentication_error",
    "bad credentials",
    "unauthorized",
    "(401)",
    "(403)",
    "not authenticated",
    "authentication info",
    "no authentication",
    "no github oauth token",
];

/// How it words a failure of GitHub or the network while it opens a thread.
const UNREACHABLE: [&str; 4] = ["failed to fetch", "network", "error sending request", "authentication failed"];

pub fn classify(complaint: &Complaint, credential: &str) -> Failure {
    let lower = complaint.message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let code = match (complaint.status, complaint.kind.as_deref()) {
        (Some(401 | 403), _) | (_, Some("authentication" | "authorization")) => ErrorCode::AuthRejected,
        (Some(402 | 429), _) | (_, Some("rate_limit" | "quota")) => ErrorCode::RateLimited,
        (Some(413), _) | (_, Some("context_limit")) => ErrorCode::ContextOverflow,
        (None, _) if says(&RATE_LIMIT) => ErrorCode::RateLimited,
        _ if says(&OVERFLOW) => ErrorCode::ContextOverflow,
        (None, _) if says(&REFUSED_CREDENTIAL) => ErrorCode::AuthRejected,
        (None, None) if !says(&UNREACHABLE) => ErrorCode::RuntimeError,
        _ => ErrorCode::ProviderError,
    };
    let lead = match code {
        ErrorCode::AuthRejected if credential.starts_with(auth::LOGGED_IN_USER) => format!(
            "authentication failed for {credential}, whose login is missing or expired; run `openclaw copilot login`, \
             or give the agent a token (an auth profile, or COPILOT_GITHUB_TOKEN). The runtime said"
        ),
        ErrorCode::AuthRejected => format!("authentication failed for {credential}"),
        ErrorCode::RateLimited => format!("rate limit reached for {credential}"),
        ErrorCode::ContextOverflow => "context overflow: the prompt is too long for the model".to_owned(),
        ErrorCode::RuntimeError => "the Copilot runtime refused".to_owned(),
        _ => "the provider failed".to_owned(),
    };
    let status = complaint.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    Failure { code, message: format!("{lead}{status}: {}", detail(&complaint.message)), status: complaint.status }
}

/// A fresh thread cures neither a refused credential nor an outage, and would cost the chat its history.
pub fn blames_thread(failure: &Failure) -> bool {
    matches!(failure.code, ErrorCode::RuntimeError | ErrorCode::RuntimeExited)
}

/// The runtime passes a provider's error on as JSON text.
fn detail(message: &str) -> String {
    let body: Value = content::parse(message);
    content::clip(body["message"].as_str().or(body.as_str()).unwrap_or(message), MAX_DETAIL_CHARS)
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), status: None }
    }
}

impl Notice {
    pub fn for_operator(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into(), for_user: false }
    }

    /// For what changes the answers that the user gets.
    pub fn for_user(kind: &str, message: impl Into<String>) -> Self {
        Self { for_user: true, ..Self::for_operator(kind, message) }
    }
}
