//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::body::Body;
use super::caching::CacheRetention;
use super::fields::Fields;
use super::json::Object;
use crate::options::Options;
use crate::types::Model;

/// The smallest thinking budget that Anthropic accepts.
const MIN_THINKING_TOKENS: u64 = 1024;
/// The lowest output limit that the runtime sends when it is given none.
pub const RUNTIME_MAX_TOKENS: u64 = 8192;

pub fn shape(body: &mut Body, model: &Model, options: &Options, fields: &Fields) {
    let limit = fields.get("max_tokens").and_then(Value::as_u64).unwrap_or(RUNTIME_MAX_TOKENS);
    let level = options.level(model).filter(|_| options.request_fields.is_null());
    let budget = level.and_then(|level| thinking_budget(level, limit));

    // The API requires an output limit, so the runtime's is kept in case the user has set none.
    let mut kept = vec!["model", "system", "messages", "tool_choice", "stream", "max_tokens"];
    kept.extend(budget.iter().flat_map(|_| ["thinking", "output_config"]));
    body.fields.keep(&kept);
    // The runtime omits the budget for models that choose their own, so only an existing budget is replaced.
    if let Some(budget) = budget {
        if !body.fields.has("thinking") {
            body.fields.set("thinking", json!({ "type": "enabled", "budget_tokens": budget }));
        } else if let Some(tokens) = body.fields.pointer_mut("/thinking/budget_tokens") {
            *tokens = budget.into();
        }
    }
    let is_eager = options.compat("supportsEagerToolInputStreaming") == true;
    for tool in &mut body.tools {
        (tool.r#type, tool.strict, tool.eager_input_streaming) = (None, None, is_eager);
    }
    body.fields.items("system").for_each(remove_cache_breakpoints);
    body.fields.items("messages").for_each(remove_cache_breakpoints);
    add_cache_breakpoints(body, options);
}

/// Anthropic requires the budget to be below the output limit. A budget that is not is lowered to half of the limit,
/// and thinking is turned off if that half is below the minimum.
fn thinking_budget(level: &str, limit: u64) -> Option<u64> {
    let wanted = match level {
        "off" => return None,
        "minimal" => MIN_THINKING_TOKENS,
        "low" => 2048,
        "medium" => 8192,
        _ => 16384,
    };
    Some(if wanted < limit { wanted } else { limit / 2 }).filter(|&budget| budget >= MIN_THINKING_TOKENS)
}

fn remove_cache_breakpoints(block: &mut Value) {
    block.remove("cache_control");
    block.items("content").for_each(remove_cache_breakpoints);
}

fn add_cache_breakpoints(Body { fields, tools }: &mut Body, options: &Options) {
    let may_be_long = options.compat("supportsLongCacheRetention") != false;
    let Some(breakpoint) = CacheRetention::of(options).breakpoint(may_be_long) else { return };
    let add = |block: Option<&mut Value>| block.into_iter().for_each(|it| it.set("cache_control", breakpoint.clone()));
    let mut messages = fields.items("messages").rev().skip_while(|message| message["role"] != "user");
    add(messages.next().and_then(|prompt| prompt.blocks("content").next_back()));
    // A silent heartbeat is cut from the thread, so the next one can read only what was cached before its prompt.
    let history = messages.next().filter(|_| options.compat("cachesBeforePrompt") == true);
    let history_end = history.and_then(|it| it.blocks("content").rfind(|it| it.is("type", &["text", "tool_use"])));
    let has_history_end = history_end.is_some();
    add(history_end);
    // The first block is the one that an agent's chats share. A request may have four breakpoints.
    let mut system = fields.blocks("system");
    add(system.next());
    add(system.next_back().filter(|_| !has_history_end));
    if let Some(tool) = tools.last_mut().filter(|_| options.compat("supportsCacheControlOnTools") != false) {
        tool.cache_control = breakpoint;
    }
}

/// Returns whether the event completes the reply.
pub fn repair(event: &mut Value) -> bool {
    match event["delta"]["stop_reason"].as_str() {
        Some("sensitive") => event["delta"].set("stop_reason", "refusal"),
        Some("model_context_window_exceeded") => event["delta"].set("stop_reason", "max_tokens"),
        _ => {}
    }
    event["type"] == "message_stop"
}
