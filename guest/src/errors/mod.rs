//! Classifies the errors that the runtime and the providers report.

mod patterns;
mod wording;

use serde_json::Value;

use self::patterns::Cause;
pub use self::patterns::ErrorText;
use crate::content;
use crate::types::{ErrorCode, Failure, RawError};

/// The label of the login that is stored in an agent's home.
pub const LOGGED_IN_USER: &str = "the logged-in user";
const MAX_DETAIL_CHARS: usize = 1_000;

/// The runtime's wording when GitHub or the network fails while it opens a thread.
const UNREACHABLE: &[&str] = &["failed to fetch", "network", "error sending request", "authentication failed"];
const DISK_FULL: &[&str] = &["enospc", "edquot", "no space left on device", "disk quota exceeded"];
const ACCESS_DENIED: &[&str] = &["eacces", "erofs", "permission denied (os error", "read-only file system"];
const OUT_OF_DESCRIPTORS: &[&str] = &["emfile", "enfile", "too many open files"];
const UNTRUSTED_CERTIFICATE: &[&str] =
    &["unknownissuer", "certificate verify failed", "self-signed cert", "local issuer cert"];

pub fn classify(error: &RawError, credential: &str) -> Failure {
    let (text, kind) = (ErrorText::new(&error.message), error.kind.as_deref());
    let cause = text.cause(error.status).or(match kind {
        Some("authentication" | "authorization") => Some(Cause::Credential),
        Some("rate_limit" | "quota") => Some(Cause::RateLimit),
        Some("context_limit") => Some(Cause::Overflow),
        _ => None,
    });
    // An error with an HTTP status comes from the provider, so it is not about the local disk.
    let is_local = error.status.is_none();
    let (code, summary) = match cause {
        _ if is_local && text.contains_any(DISK_FULL) => {
            (ErrorCode::HomeUnusable, "the disk that holds copilotHome is full; free some space".to_owned())
        }
        _ if is_local && text.contains_any(ACCESS_DENIED) => (
            ErrorCode::HomeUnusable,
            "the Copilot runtime may not use its files; fix copilotHome's permissions".to_owned(),
        ),
        _ if is_local && text.contains_any(OUT_OF_DESCRIPTORS) => (
            ErrorCode::LimitExceeded,
            "the Copilot runtime has too many open files; raise the limit (ulimit -n)".to_owned(),
        ),
        _ if text.contains_any(UNTRUSTED_CERTIFICATE) => (
            ErrorCode::ProviderError,
            "the server's certificate is not trusted; name its authority's in the plugin's caFile".to_owned(),
        ),
        Some(Cause::Credential) if credential.starts_with(LOGGED_IN_USER) => (
            ErrorCode::AuthRejected,
            format!(
                "authentication failed for {credential}, whose login is missing or expired; run `openclaw copilot \
                 login`, or give the agent a token (an auth profile, or COPILOT_GITHUB_TOKEN). The runtime said"
            ),
        ),
        Some(Cause::Credential) => (ErrorCode::AuthRejected, format!("authentication failed for {credential}")),
        Some(Cause::Billing) => (ErrorCode::Billing, format!("billing problem for {credential}")),
        Some(Cause::RateLimit) => (ErrorCode::RateLimited, format!("rate limit reached for {credential}")),
        Some(Cause::Overflow) => {
            (ErrorCode::ContextOverflow, "context overflow: the prompt is too long for the model".to_owned())
        }
        Some(Cause::Moderation) => (ErrorCode::ContentFiltered, "the provider's content filter refused".to_owned()),
        Some(Cause::OutputLimit) => (
            ErrorCode::InvalidRequest,
            "the model does not allow this output limit; lower its maxTokens in the config".to_owned(),
        ),
        None if kind == Some("transport") => (ErrorCode::ProviderError, "the connection failed".to_owned()),
        // The runtime does not say why its own connection failed.
        None if text.contains_any(&["network fetch failed…(https://"]) => (
            ErrorCode::ProviderError,
            "GitHub cannot be reached; if its certificate here is your company's, name that authority in the plugin's \
             caFile. The runtime said"
                .to_owned(),
        ),
        None if error.status.is_none() && kind.is_none() && !text.contains_any(UNREACHABLE) => {
            (ErrorCode::RuntimeError, "the Copilot runtime refused".to_owned())
        }
        None => (ErrorCode::ProviderError, "the provider failed".to_owned()),
    };
    let status = error.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    Failure { code, message: format!("{summary}{status}: {}", detail(&error.message)), status: error.status }
}

/// Extracts the provider's message as one line. The runtime may pass the error on as JSON text, whose code can be the
/// only sign of its cause.
fn detail(message: &str) -> String {
    // The runtime may quote a whole HTTP response, headers and all.
    let response: Value = message.find(r#"{"kind":"http""#).map_or(Value::Null, |at| content::parse(&message[at..]));
    if let Some(body) = response["body"].as_str() {
        return format!("HTTP {}: {}", response["status"], detail(body));
    }
    let body: Value = content::parse(message);
    let text = body["message"].as_str().or(body.as_str()).unwrap_or(message);
    let line = without_markup(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let code = body["code"].as_str().or(body["type"].as_str()).filter(|code| !line.contains(code));
    content::clip(&code.map_or(line.clone(), |code| format!("{line} [{code}]")), MAX_DETAIL_CHARS)
}

/// Reduces an HTML page to its text, because a proxy in front of a provider may answer with an error page.
fn without_markup(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let Some(start) = lower.find("<!doctype html").or_else(|| lower.find("<html")) else { return text.to_owned() };
    let elements = text[start..].split('<').filter_map(|element| element.split_once('>'));
    let shown = elements.filter(|(tag, _)| !tag.starts_with("script") && !tag.starts_with("style"));
    [&text[..start]].into_iter().chain(shown.map(|(_, text)| text)).collect::<Vec<_>>().join(" ")
}
