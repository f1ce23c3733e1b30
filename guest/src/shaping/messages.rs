//! The request and stream rules for Anthropic's Messages API.

use serde_json::json;

use super::caching::CacheRetention;
use super::edits::at;
use super::fields::Fields;
use super::{Change, DEFAULT_TOOL_CHOICES, Edit, StreamRules};
use crate::facts::Facts;
use crate::types::Model;

/// The smallest thinking budget that Anthropic accepts.
const MIN_THINKING_TOKENS: u64 = 1024;
/// The lowest output limit that the runtime sends when it is given none.
const RUNTIME_MAX_TOKENS: u64 = 8192;

pub fn request(model: &Model, facts: &Facts, fields: &Fields) -> Vec<Edit> {
    let (root, tools) = (at(""), at("tools.*"));
    let limit = fields.get("max_tokens").and_then(|tokens| tokens.as_u64()).unwrap_or(RUNTIME_MAX_TOKENS);
    let level = facts.level(model).filter(|_| facts.get("requestFields").is_null());
    let budget = level.and_then(|level| thinking_budget(&level, limit));

    // The API requires an output limit, so the runtime's is kept in case the user has set none.
    let mut kept = vec!["model", "system", "messages", "tools", "tool_choice", "stream", "max_tokens"];
    kept.extend(budget.iter().flat_map(|_| ["thinking", "output_config"]));
    let mut edits = vec![
        // The runtime's default `tool_choice` is dropped. Only its `none`, sent for a compaction, is needed.
        root.transfer(at("tool_choice").having("type", &DEFAULT_TOOL_CHOICES), "unwanted"),
        root.lacking("tool_choice").remove(&["tool_choice"]),
        root.keep(&kept),
        tools.keep(&["name", "description", "input_schema"]),
    ];
    if let Some(budget) = budget {
        // The runtime omits the budget for models that choose their own, so only an existing budget is replaced.
        edits.push(at("thinking").holding("budget_tokens").assign(json!({ "budget_tokens": budget })));
        edits.push(
            root.lacking("thinking").assign(json!({ "thinking": { "type": "enabled", "budget_tokens": budget } })),
        );
    }
    edits.extend(tools.then("input_schema").without_keywords(facts.compat("unsupportedToolSchemaKeywords")));
    if facts.compat("supportsEagerToolInputStreaming") == true {
        edits.push(tools.assign(json!({ "eager_input_streaming": true })));
    }

    let blocks = ["system.*", "messages.*.content.*", "messages.*.content.*.content.*"];
    edits.extend(blocks.map(|blocks| at(blocks).remove(&["cache_control"])));
    if let Some(cache_control) =
        CacheRetention::of(facts).cache_control(facts.compat("supportsLongCacheRetention") != false)
    {
        for content in [at("system"), at("messages.*").having("role", &["user"]).last().then("content")] {
            edits.extend([content.change(Change::AsList), content.then("*").last().assign(cache_control.clone())]);
        }
        if facts.compat("supportsCacheControlOnTools") != false {
            edits.push(tools.last().assign(cache_control));
        }
    }
    edits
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

pub fn stream() -> StreamRules {
    let ending = |others, reason| at("delta").having("stop_reason", others).assign(json!({ "stop_reason": reason }));
    StreamRules {
        edits: vec![ending(&["sensitive"], "refusal"), ending(&["model_context_window_exceeded"], "max_tokens")],
        calls: None,
        call_marks: Vec::new(),
        recollect: None,
        complete: at("").having("type", &["message_stop"]).into(),
        closing: None,
    }
}
