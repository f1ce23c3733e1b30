//! Puts the chunks of a chat completion into the one form that the runtime reads.

use serde_json::{Value, json};

use super::tool_calls::Calls;
use crate::options::Options;
use crate::provider::json::Object;
use crate::{content, replies};

/// A longer reply is not searched for tool calls that are written as text.
const MAX_WRITTEN_CALLS_BYTES: usize = 1 << 20;

pub struct Reply {
    calls: Calls,
    /// The types of `reasoning_details` that hold the answer itself.
    visible_details: Vec<String>,
    /// The tools that the model may call.
    tools: Vec<String>,
    /// The text so far. It is kept only while it may turn out to be tool calls.
    text: Option<String>,
}

impl Reply {
    pub fn new(nonce: &str, options: &Options) -> Self {
        let visible = match options.compat("visibleReasoningDetailTypes") {
            listed if listed.is_array() => content::strings(listed),
            _ if options.compat("thinkingFormat") == "openrouter" => vec!["response.output_text", "response.text"],
            _ => Vec::new(),
        };
        let visible_details = visible.into_iter().map(str::to_owned).collect();
        Self { calls: Calls::new(nonce), visible_details, tools: Vec::new(), text: None }
    }

    pub fn accept_written_calls(&mut self, tools: &[String]) {
        (self.tools, self.text) = (tools.to_vec(), Some(String::new()));
    }

    /// Returns whether the chunk completes the reply.
    pub fn repair(&mut self, chunk: &mut Value) -> bool {
        repair_usage(chunk);
        let mut is_last = false;
        for choice in chunk.items("choices") {
            if !choice.has("delta") && choice.has("message") {
                let message = choice.remove("message");
                choice.set("delta", message);
            }
            if let Some(delta) = choice.get_mut("delta") {
                self.repair_text(delta);
                self.repair_calls(delta);
            }
            if choice.has("finish_reason") {
                choice.set("finish_reason", finish_reason(&choice["finish_reason"]));
                is_last = true;
            }
        }
        if let Some(text) = &mut self.text {
            text.push_str(chunk["choices"][0]["delta"]["content"].as_str().unwrap_or_default());
        }
        self.text.take_if(|text| text.len() > MAX_WRITTEN_CALLS_BYTES || !self.calls.is_empty());
        is_last
    }

    /// Returns a chunk for each tool call that the complete reply wrote as text. That text has been streamed already,
    /// and the turn retracts it when the calls arrive.
    pub fn written_calls(&mut self) -> Vec<Value> {
        let calls = self.text.take().map(|text| replies::written_calls(&text, &self.tools)).unwrap_or_default();
        let chunk = |(index, (name, arguments))| {
            let function = json!({ "name": name, "arguments": arguments });
            let call = json!({ "index": index, "id": self.calls.id(index), "type": "function", "function": function });
            json!({ "choices": [{ "index": 0, "delta": { "tool_calls": [call] } }] })
        };
        calls.into_iter().enumerate().map(chunk).collect()
    }

    /// Gathers the answer in `content` and the reasoning in `reasoning_content`, each as one string.
    fn repair_text(&self, delta: &mut Value) {
        let (mut answer, mut reasoning) = (String::new(), String::new());
        for detail in delta.items("reasoning_details") {
            if self.visible_details.iter().any(|visible| detail["type"] == *visible) {
                move_text(detail, "text", &mut answer);
            }
        }
        move_text(delta, "refusal", &mut answer);
        if delta["content"].is_array() || delta["content"].has("type") {
            for block in delta.blocks("content") {
                match block["type"].as_str() {
                    Some("text" | "output_text") => move_text(block, "text", &mut answer),
                    Some("refusal") => move_text(block, "refusal", &mut answer),
                    Some("thinking" | "reasoning") => {
                        // Mistral nests a list of text blocks in each thinking block.
                        block.join_text("thinking");
                        move_text(block, "text", &mut reasoning);
                        move_text(block, "thinking", &mut reasoning);
                    }
                    _ => {}
                }
            }
            delta.remove("content");
        }
        for (field, mut text) in [("content", answer), ("reasoning_content", reasoning)] {
            if !text.is_empty() {
                move_text(delta, field, &mut text);
                delta.set(field, text);
            }
        }
    }

    fn repair_calls(&mut self, delta: &mut Value) {
        if !delta.has("tool_calls") && delta.has("function_call") {
            let call = json!({ "function": delta.remove("function_call") });
            delta.set("tool_calls", call);
        }
        if delta.has("tool_calls") {
            delta.blocks("tool_calls").filter_map(Value::as_object_mut).for_each(|piece| self.calls.repair(piece));
        }
    }
}

fn move_text(from: &mut Value, field: &str, to: &mut String) {
    to.push_str(from.remove(field).as_str().unwrap_or_default());
}

/// Moonshot reports usage inside the choice, and DeepSeek has its own name for cached tokens.
fn repair_usage(chunk: &mut Value) {
    if !chunk.has("usage")
        && let Some(usage) = chunk.items("choices").map(|choice| choice.remove("usage")).find(Value::is_object)
    {
        chunk.set("usage", usage);
    }
    if let Some(usage) = chunk.get_mut("usage")
        && usage.has("prompt_cache_hit_tokens")
        && !usage.has("prompt_tokens_details")
    {
        usage.set("prompt_tokens_details", json!({ "cached_tokens": usage["prompt_cache_hit_tokens"] }));
    }
}

/// A reason that is not known here means that the provider failed.
fn finish_reason(given: &Value) -> &'static str {
    match given.as_str().unwrap_or_default() {
        "stop" | "end" | "eos" | "eos_token" | "stop_sequence" | "end_turn" | "STOP" => "stop",
        "tool_calls" | "tool_call" | "function_call" | "tool_use" => "tool_calls",
        "length" | "max_tokens" | "model_length" | "MAX_TOKENS" => "length",
        "content_filter" | "sensitive" | "SAFETY" | "RECITATION" => "content_filter",
        _ => "error",
    }
}
