//! How the proxy rewrites a BYOK model call and its answer.
//!
//! Of the runtime's request only the conversation is kept. Every other field is one that the user asked for.

mod completions;
pub mod edits;
mod fields;
mod messages;
mod responses;
mod unmet;

use serde_json::{Value, json};

use self::edits::at;
pub use self::unmet::unmet;
pub use crate::bindings::wit::shaping::{
    Change, Edit, ErrorRules, Fit, Recollection, RequestRules, Rules, Separator, Step, StreamRules, Transfer,
    UnmetSetting,
};
use crate::byok::{Dialect, Route};
use crate::facts::Facts;
use crate::types::Model;

/// Gateways in front of Copilot bill by `x-initiator`, so it is the one header of the runtime's own that goes out.
const KEPT_HEADERS: [&str; 6] =
    ["content-type", "accept", "user-agent", "anthropic-version", "anthropic-beta", "x-initiator"];

/// The runtime's own defaults. It has `validated` for Gemini, which only GitHub's service knows.
const DEFAULT_TOOL_CHOICES: [&str; 2] = ["auto", "validated"];

/// Where providers put their words. OpenRouter's own are vague, and those of the provider behind it are in `raw`.
const ERROR_MESSAGES: [&str; 13] = [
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
    "detail.*.msg",
];
const ERROR_CODES: [&str; 7] = [
    "error.code",
    "error.type",
    "error.status",
    "*.error.status",
    "response.error.code",
    "choices.*.error.code",
    "code",
];

pub fn shape(model: &Model, route: &Route, facts: &Facts) -> Rules {
    let fields = fields::of(model, route, facts);
    let (mut edits, events) = match route.dialect {
        Dialect::Completions => (completions::request(model, facts), completions::stream(facts)),
        Dialect::Responses => (responses::request(facts), responses::stream()),
        Dialect::Messages => (messages::request(model, facts, &fields), messages::stream()),
    };
    if facts.compat("supportsTools") == false {
        edits.push(at("").remove(&["tools"]));
    }
    edits.push(at("").having("tool_choice", &DEFAULT_TOOL_CHOICES).remove(&["tool_choice"]));
    // Providers refuse a choice among no tools, as in a call for a title.
    let (for_tools, fields): (serde_json::Map<_, _>, serde_json::Map<_, _>) =
        fields.into_iter().partition(|(name, _)| matches!(name.as_str(), "tool_choice" | "parallel_tool_calls"));
    for (name, value) in for_tools {
        edits.push(at("").lacking(&name).assign(json!({ name.clone(): value })));
    }
    edits.push(at("").lacking("tools").remove(&["tools", "tool_choice", "parallel_tool_calls"]));
    let fit = fit_to_window(model, route, &fields);
    edits.push(at("").assign(fields));
    edits.extend(fit);

    let timeout = facts.get("timeoutSeconds").as_f64().filter(|&seconds| seconds > 0.0);
    Rules {
        request: RequestRules {
            edits,
            keep_headers: KEPT_HEADERS.map(str::to_owned).into(),
            add_headers: session_headers(route.dialect, facts),
        },
        events,
        errors: errors(route.dialect),
        timeout_ms: timeout.map(|seconds| (seconds * 1000.0) as u32),
    }
}

/// Compatible servers refuse a prompt and an output limit that together pass the window. The prompt limit leaves at
/// most half of it free, so a larger limit has to shrink as the prompt grows.
fn fit_to_window(model: &Model, route: &Route, fields: &fields::Fields) -> Option<Edit> {
    let window = model.context_window.filter(|_| route.dialect == Dialect::Completions)?;
    let least = window.saturating_sub(route.prompt_limit?);
    let is_larger = |name: &&str| fields.get(*name).and_then(Value::as_u64).is_some_and(|limit| limit > least.into());
    let field = fields::LIMIT_FIELDS.into_iter().find(is_larger)?.to_owned();
    Some(at("").change(Change::Fit(Fit { field, window, least })))
}

fn errors(dialect: Dialect) -> ErrorRules {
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

/// Headers by which a provider sends a chat's calls to the machine that has them cached.
fn session_headers(dialect: Dialect, facts: &Facts) -> Vec<(String, String)> {
    let affinity = facts.compat("sendSessionAffinityHeaders") == true;
    let is_openrouter = facts.compat("thinkingFormat") == "openrouter" || facts.compat("openRouterRouting").is_object();
    let names: &[&str] = match dialect {
        _ if CacheRetention::of(facts) == CacheRetention::None => &[],
        Dialect::Completions if affinity && is_openrouter => &["x-session-id"],
        Dialect::Completions if affinity => &["session_id", "x-client-request-id", "x-session-affinity"],
        Dialect::Messages if affinity => &["x-session-affinity"],
        Dialect::Responses if facts.compat("sendSessionIdHeader") == true => &["session_id"],
        _ => &[],
    };
    let Some(session) = session_key(facts) else { return Vec::new() };
    names.iter().map(|&name| (name.to_owned(), session.clone())).collect()
}

/// The chat's id, in a form that fits a header and OpenAI's 64 characters for a cache key.
fn session_key(facts: &Facts) -> Option<String> {
    let id = facts.get("sessionId").as_str().filter(|id| !id.is_empty())?;
    Some(id.chars().take(64).map(|c| if c.is_ascii_graphic() { c } else { '_' }).collect())
}

/// How long the provider is asked to keep a prompt cached.
#[derive(Clone, Copy, PartialEq)]
enum CacheRetention {
    None,
    Short,
    Long,
}

impl CacheRetention {
    fn of(facts: &Facts) -> Self {
        match facts.param(&["cacheRetention", "cacheControlTtl"]).and_then(Value::as_str) {
            Some("none") => Self::None,
            Some("long" | "1h") => Self::Long,
            _ => Self::Short,
        }
    }

    /// Anthropic's mark for the end of a prefix to cache.
    fn cache_control(self, may_be_long: bool) -> Option<Value> {
        match self {
            Self::None => None,
            Self::Long if may_be_long => Some(json!({ "cache_control": { "type": "ephemeral", "ttl": "1h" } })),
            Self::Short | Self::Long => Some(json!({ "cache_control": { "type": "ephemeral" } })),
        }
    }
}
