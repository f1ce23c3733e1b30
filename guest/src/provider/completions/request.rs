//! Shapes the conversation and the tools of a chat-completions request.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::options::Options;
use crate::provider::body::Body;
use crate::provider::caching::CacheRetention;
use crate::provider::fields;
use crate::provider::json::Object;
use crate::types::Model;

/// The placeholder that Google documents for a tool call whose thought signature is not available.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn shape(body: &mut Body, model: &Model, options: &Options) {
    let compat = |key| options.compat(key) == true;
    body.fields.keep(&["model", "messages", "tool_choice", "stream"]);
    let strict = compat("supportsStrictMode").then_some(false);
    body.tools.iter_mut().flat_map(|tool| &mut tool.function).for_each(|function| function.strict = strict);

    let Some(Value::Array(messages)) = body.fields.get_mut("messages") else { return };
    for message in &mut *messages {
        shape_message(message, model, options);
    }
    shape_reasoning(messages, model, options);
    if compat("requiresToolResultName") {
        name_tool_results(messages);
    }
    if compat("requiresAssistantAfterToolResult") {
        answer_tool_results(messages);
    }
    if compat("strictMessageKeys") {
        messages.iter_mut().for_each(|message| message.keep(&["role", "content"]));
    }
    if compat("requiresStringContent") {
        messages.iter_mut().for_each(|message| message.join_text("content"));
    }
    if options.compat("cacheControlFormat") == "anthropic" {
        add_cache_breakpoints(body, options);
    }
}

fn shape_message(message: &mut Value, model: &Model, options: &Options) {
    for block in message.items("content") {
        block.remove("cache_control");
        block.remove("copilot_cache_control");
    }
    for call in message.items("tool_calls") {
        // `extra_content` is specific to Google. It is safe to keep, since it is present only if the provider sent it.
        call.keep(&["id", "type", "function", "extra_content"]);
        if options.compat("requiresThoughtSignature") == true && !call.has("extra_content") {
            call.set("extra_content", json!({ "google": { "thought_signature": NO_SIGNATURE } }));
        }
    }
    if model.reasoning == Some(true) && message["role"] == "system" && options.compat("supportsDeveloperRole") == true {
        message.set("role", "developer");
    }
}

/// Keeps only the dialect's fields in each message, and puts earlier reasoning in the form that the provider accepts.
fn shape_reasoning(messages: &mut [Value], model: &Model, options: &Options) {
    let format = options.compat("thinkingFormat");
    let switched_on = fields::has_thinking_switch(model, options).then(|| options.asked_level != Some("off"));
    let is_required = switched_on.unwrap_or(options.compat("requiresReasoningContentOnAssistantMessages") == true);
    let reasons = model.reasoning == Some(true) || format == "deepseek" || format == "zai";
    let as_text = options.compat("requiresThinkingAsText") == true;

    let mut kept = vec!["role", "content", "tool_calls", "tool_call_id"];
    if format == "openrouter" {
        kept.extend(["reasoning", "reasoning_details"]);
    }
    if is_required || reasons && switched_on.is_none() {
        kept.push("reasoning_content");
    }
    for message in messages {
        if as_text && message["role"] == "assistant" {
            move_reasoning_to_content(message);
        }
        message.keep(&kept);
        // The runtime does not store reasoning, so a resumed thread has none to send.
        if is_required && message["role"] == "assistant" && !message.has("reasoning_content") {
            message.set("reasoning_content", "");
        }
    }
}

fn move_reasoning_to_content(reply: &mut Value) {
    let field = if reply.has("reasoning_content") { "reasoning_content" } else { "reasoning" };
    if reply.has(field) {
        let mut blocks: Vec<_> = reply.blocks(field).map(Value::take).collect();
        blocks.extend(reply.blocks("content").map(Value::take));
        reply.set("content", blocks);
    }
    reply.remove("reasoning");
    reply.remove("reasoning_content");
}

fn name_tool_results(messages: &mut [Value]) {
    let mut names = BTreeMap::new();
    for message in messages {
        names
            .extend(message.items("tool_calls").map(|call| (call["id"].to_string(), call["function"]["name"].clone())));
        if let Some(name) = message.get("tool_call_id").and_then(|id| names.get(&id.to_string())) {
            message.set("name", name.clone());
        }
    }
}

/// Some chat templates refuse a user's message directly after a tool's result, and a reply without content.
fn answer_tool_results(messages: &mut Vec<Value>) {
    for mut message in std::mem::take(messages) {
        if message["role"] == "user" && messages.last().is_some_and(|last| last["role"] == "tool") {
            messages.push(json!({ "role": "assistant", "content": "I have the tools' results." }));
        }
        if message["role"] == "assistant" && !message.has("content") {
            message.set("content", "");
        }
        messages.push(message);
    }
}

fn add_cache_breakpoints(body: &mut Body, options: &Options) {
    let may_be_long = options.compat("supportsLongCacheRetention") == true;
    let Some(breakpoint) = CacheRetention::of(options).breakpoint(may_be_long) else { return };
    if let Some(tool) = body.tools.last_mut() {
        tool.cache_control = breakpoint.clone();
    }
    if options.compat("requiresStringContent") == true {
        return;
    }
    for roles in [["system", "developer"], ["user", "tool"]] {
        let message = body.fields.items("messages").rfind(|it| it.is("role", &roles) && it.has("content"));
        if let Some(text) = message.and_then(|message| message.blocks("content").rfind(|it| it["type"] == "text")) {
            text.set("cache_control", breakpoint.clone());
        }
    }
}
