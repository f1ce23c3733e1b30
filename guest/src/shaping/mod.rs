//! Builds the rules by which the proxy rewrites a BYOK model call and its answer.
//!
//! Only the conversation is kept from the runtime's request. Every other field comes from the user's settings.

mod caching;
mod completions;
pub mod edits;
mod errors;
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

/// The headers of the runtime's request that are forwarded. `x-initiator` is the only Copilot-specific one, and is kept
/// because proxies in front of Copilot bill by it.
const KEPT_HEADERS: [&str; 6] =
    ["content-type", "accept", "user-agent", "anthropic-version", "anthropic-beta", "x-initiator"];

/// The values of `tool_choice` that the runtime sends by default. It uses `validated` for Gemini, and only GitHub's
/// service accepts that.
const DEFAULT_TOOL_CHOICES: [&str; 2] = ["auto", "validated"];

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
    // Providers refuse these fields in a request without tools, such as the one that asks for a title.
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
            add_headers: caching::session_headers(route.dialect, facts),
        },
        events,
        errors: errors::rules(route.dialect),
        timeout_ms: timeout.map(|seconds| (seconds * 1000.0) as u32),
    }
}

/// OpenAI-compatible servers refuse a request whose prompt and output limit together exceed the window. The prompt
/// limit reserves at most half of the window, so a larger output limit must shrink as the prompt grows.
fn fit_to_window(model: &Model, route: &Route, fields: &fields::Fields) -> Option<Edit> {
    let window = model.context_window.filter(|_| route.dialect == Dialect::Completions)?;
    let least = window.saturating_sub(route.prompt_limit?);
    let is_larger = |name: &&str| fields.get(*name).and_then(Value::as_u64).is_some_and(|limit| limit > least.into());
    let field = fields::LIMIT_FIELDS.into_iter().find(is_larger)?.to_owned();
    Some(at("").change(Change::Fit(Fit { field, window, least })))
}
