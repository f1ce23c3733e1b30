//! Helps a provider to cache a chat's prompt, with session headers, cache keys and cache breakpoints.

use serde_json::{Value, json};

use crate::admission::Dialect;
use crate::options::Options;

/// Returns the headers that let a provider route a chat's calls to the machine that has them cached.
pub fn session_headers(dialect: Dialect, options: &Options) -> Vec<(String, String)> {
    let affinity = options.compat("sendSessionAffinityHeaders") == true;
    let is_openrouter =
        options.compat("thinkingFormat") == "openrouter" || options.compat("openRouterRouting").is_object();
    let names: &[&str] = match dialect {
        _ if CacheRetention::of(options) == CacheRetention::None => &[],
        Dialect::Completions if affinity && is_openrouter => &["x-session-id"],
        Dialect::Completions if affinity => &["session_id", "x-client-request-id", "x-session-affinity"],
        Dialect::Messages if affinity => &["x-session-affinity"],
        Dialect::Responses if options.compat("sendSessionIdHeader") == true => &["session_id"],
        _ => &[],
    };
    let Some(session) = session_key(options) else { return Vec::new() };
    names.iter().map(|&name| (name.to_owned(), session.clone())).collect()
}

/// Returns the chat's id in a form that is valid in a header and within OpenAI's 64 characters for a cache key.
pub fn session_key(options: &Options) -> Option<String> {
    let id = Some(&options.session_id).filter(|id| !id.is_empty())?;
    Some(id.chars().take(64).map(|c| if c.is_ascii_graphic() { c } else { '_' }).collect())
}

/// How long the provider is asked to keep a prompt cached.
#[derive(Clone, Copy, PartialEq)]
pub enum CacheRetention {
    None,
    Short,
    Long,
}

impl CacheRetention {
    pub fn of(options: &Options) -> Self {
        match options.param(&["cacheRetention", "cacheControlTtl"]).and_then(Value::as_str) {
            Some("none") => Self::None,
            Some("long" | "1h") => Self::Long,
            _ => Self::Short,
        }
    }

    /// Returns the value of Anthropic's `cache_control` field, which ends a prefix to cache.
    pub fn breakpoint(self, may_be_long: bool) -> Option<Value> {
        match self {
            Self::None => None,
            Self::Long if may_be_long => Some(json!({ "type": "ephemeral", "ttl": "1h" })),
            Self::Short | Self::Long => Some(json!({ "type": "ephemeral" })),
        }
    }
}
