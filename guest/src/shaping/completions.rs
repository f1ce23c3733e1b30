//! The request and stream rules for OpenAI's chat completions, which every provider implements a little differently.

use serde_json::json;

use super::caching::CacheRetention;
use super::edits::at;
use super::{Change, Edit, StreamRules, fields};
use crate::facts::Facts;
use crate::types::Model;
use crate::{content, replies};

/// The placeholder that Google documents for a tool call whose thought signature is not available.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn request(model: &Model, facts: &Facts) -> Vec<Edit> {
    let compat = |key| facts.compat(key) == true;
    let (messages, function) = (at("messages.*"), at("tools.*.function"));
    let from = |role| messages.having("role", &[role]);
    let mut edits = vec![
        at("").keep(&["model", "messages", "tools", "tool_choice", "stream"]),
        at("tools.*").keep(&["type", "function"]),
        function.keep(&["name", "description", "parameters"]),
        messages.then("content.*").remove(&["cache_control", "copilot_cache_control"]),
        // `extra_content` is specific to Google. It is safe to keep, since it is present only if the provider sent it.
        messages.then("tool_calls.*").keep(&["id", "type", "function", "extra_content"]),
    ];
    edits.extend(function.then("parameters").without_keywords(facts.compat("unsupportedToolSchemaKeywords")));
    if compat("supportsStrictMode") {
        edits.push(function.assign(json!({ "strict": false })));
    }
    if compat("supportsDeveloperRole") && model.reasoning == Some(true) {
        edits.push(from("system").assign(json!({ "role": "developer" })));
    }
    edits.extend(earlier_reasoning(model, facts));
    if compat("requiresThoughtSignature") {
        let signature = json!({ "extra_content": { "google": { "thought_signature": NO_SIGNATURE } } });
        edits.push(messages.then("tool_calls.*").lacking("extra_content").assign(signature));
    }
    if compat("requiresToolResultName") {
        edits.push(at("messages").change(Change::NameToolResults));
    }
    if compat("requiresAssistantAfterToolResult") {
        let bridge = json!({ "role": "assistant", "content": "I have the tools' results." });
        edits.push(at("messages").separate(
            at("").having("role", &["tool"]),
            at("").having("role", &["user"]),
            &bridge,
        ));
        edits.push(from("assistant").lacking("content").assign(json!({ "content": "" })));
    }
    if compat("strictMessageKeys") {
        edits.push(messages.keep(&["role", "content"]));
    }
    edits.extend(cache_breakpoints(facts));
    if compat("requiresStringContent") {
        edits.push(messages.then("content").change(Change::AsText));
    }
    edits
}

/// Keeps only the dialect's fields in each message, and puts earlier reasoning in the form that the provider accepts.
fn earlier_reasoning(model: &Model, facts: &Facts) -> Vec<Edit> {
    let (messages, format) = (at("messages.*"), facts.compat("thinkingFormat"));
    let replies = messages.having("role", &["assistant"]);
    let switched_on = fields::has_thinking_switch(model, facts).then(|| facts.asked_level().as_deref() != Some("off"));
    let is_required = switched_on.unwrap_or(facts.compat("requiresReasoningContentOnAssistantMessages") == true);
    let reasons = model.reasoning == Some(true) || format == "deepseek" || format == "zai";

    let mut edits = Vec::new();
    if facts.compat("requiresThinkingAsText") == true {
        let with_reasoning = replies.holding("reasoning_content");
        edits.extend([
            replies.lacking("reasoning_content").transfer(at("reasoning"), "reasoning_content"),
            with_reasoning.then("content").change(Change::AsList),
            with_reasoning.then("reasoning_content").change(Change::AsList),
            with_reasoning.transfer(at("reasoning_content"), "content"),
            replies.remove(&["reasoning", "reasoning_content"]),
        ]);
    }
    let mut kept = vec!["role", "content", "tool_calls", "tool_call_id"];
    if format == "openrouter" {
        kept.extend(["reasoning", "reasoning_details"]);
    }
    if is_required || reasons && switched_on.is_none() {
        kept.push("reasoning_content");
    }
    edits.push(messages.keep(&kept));
    if is_required {
        // The runtime does not store reasoning, so a resumed thread has none to send.
        edits.push(replies.lacking("reasoning_content").assign(json!({ "reasoning_content": "" })));
    }
    edits
}

fn cache_breakpoints(facts: &Facts) -> Vec<Edit> {
    let cache_control = CacheRetention::of(facts).cache_control(facts.compat("supportsLongCacheRetention") == true);
    let Some(cache_control) = cache_control.filter(|_| facts.compat("cacheControlFormat") == "anthropic") else {
        return Vec::new();
    };
    let mut edits = vec![at("tools.*").last().assign(cache_control.clone())];
    if facts.compat("requiresStringContent") != true {
        for roles in [["system", "developer"], ["user", "tool"]] {
            let content = at("messages.*").having("role", &roles).holding("content").last().then("content");
            edits.push(content.change(Change::AsList));
            edits.push(content.then("*").having("type", &["text"]).last().assign(cache_control.clone()));
        }
    }
    edits
}

pub fn stream(facts: &Facts) -> StreamRules {
    let (choice, delta) = (at("choices.*"), at("choices.*.delta"));
    let blocks = |kinds| at("content.*").having("type", kinds);
    let details = |kinds| at("reasoning_details.*").having("type", kinds);
    let ending = |others, reason| choice.having("finish_reason", others).assign(json!({ "finish_reason": reason }));
    let visible = match facts.compat("visibleReasoningDetailTypes") {
        listed if listed.is_array() => content::strings(listed),
        _ if facts.compat("thinkingFormat") == "openrouter" => vec!["response.output_text", "response.text"],
        _ => Vec::new(),
    };
    let reasoning_blocks = blocks(&["thinking", "reasoning"]);
    let edits = vec![
        choice.lacking("delta").transfer(at("message"), "delta"),
        at("").lacking("usage").transfer(at("choices.*.usage"), "usage"),
        at("usage")
            .lacking("prompt_tokens_details")
            .transfer(at("prompt_cache_hit_tokens"), "prompt_tokens_details.cached_tokens"),
        // Content may be one block or a list of blocks. Mistral nests a list of text blocks in each thinking block.
        delta.then("content").holding("type").change(Change::AsList),
        delta.then("content.*.thinking").change(Change::AsText),
        delta.transfer(reasoning_blocks.then("thinking"), "reasoning_content"),
        delta.transfer(reasoning_blocks.then("text"), "reasoning_content"),
        delta.transfer(blocks(&["refusal"]).then("refusal"), "refusal"),
        delta.transfer(blocks(&["text", "output_text"]).then("text"), "content"),
        delta.transfer(at("").holding("refusal").then("refusal"), "content"),
        delta.transfer(details(&visible).then("text"), "content"),
        delta.lacking("tool_calls").transfer(at("function_call"), "tool_calls.function"),
        delta.then("tool_calls").change(Change::AsList),
        ending(&["end", "eos", "eos_token", "stop_sequence", "end_turn", "STOP"], "stop"),
        ending(&["tool_call", "function_call", "tool_use"], "tool_calls"),
        ending(&["max_tokens", "model_length", "MAX_TOKENS"], "length"),
        ending(&["sensitive", "SAFETY", "RECITATION"], "content_filter"),
        // Any other finish reason means that the provider failed.
        choice
            .having("finish_reason", &["stop", "tool_calls", "length", "content_filter"])
            .assign(json!({ "known": true })),
        choice.holding("finish_reason").lacking("known").assign(json!({ "finish_reason": "error" })),
    ];
    let closing = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "stop" }] });
    StreamRules {
        edits,
        calls: Some(delta.then("tool_calls.*").into()),
        call_marks: replies::CALL_MARKERS.map(str::to_owned).into(),
        recollect: None,
        complete: choice.holding("finish_reason").into(),
        closing: Some(closing.to_string()),
    }
}
