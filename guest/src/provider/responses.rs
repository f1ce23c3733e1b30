//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::body::Body;
use super::json::Object;
use crate::options::Options;

pub fn shape(Body { fields, tools }: &mut Body, options: &Options) {
    fields.keep(&["model", "instructions", "input", "tool_choice", "stream"]);
    fields.items("input").for_each(shape_item);
    if options.compat("supportsStrictMode") == false {
        tools.iter_mut().for_each(|tool| tool.strict = None);
    }
    if options.compat("supportsInstructions") == false
        && let instructions @ Value::String(_) = fields.remove("instructions")
        && let Some(Value::Array(input)) = fields.get_mut("input")
    {
        let role = if options.compat("supportsDeveloperRole") == true { "developer" } else { "system" };
        input.insert(0, json!({ "content": instructions, "type": "message", "role": role }));
    }
}

/// OpenAI accepts an item with an id only together with the reasoning that led to it. A resumed thread has lost that
/// reasoning, so ids are removed.
fn shape_item(item: &mut Value) {
    match item["type"].as_str() {
        Some("reasoning") => drop(item.remove("id")),
        Some("function_call") => item.keep(&["type", "call_id", "name", "arguments"]),
        Some("function_call_output") => item.keep(&["type", "call_id", "output"]),
        _ if item["role"] == "assistant" => {
            item.keep(&["type", "role", "content", "phase"]);
            for block in item.items("content") {
                if let refusal @ Value::String(_) = block.remove("refusal") {
                    block.set("text", refusal);
                }
                block.set("type", "text");
            }
            item.join_text("content");
        }
        _ => {}
    }
}

/// Returns whether the event completes the reply. The runtime reads the reply only from that event, and some servers
/// leave the output out of it, so `output` collects the items on the way.
pub fn repair(event: &mut Value, output: &mut Vec<Value>) -> bool {
    if event["type"] == "response.output_item.done" && event.has("item") {
        output.push(event["item"].clone());
    }
    if event["type"] == "response.done" {
        event.set("type", "response.completed");
    }
    let is_last = event.is("type", &["response.completed", "response.incomplete"]);
    if let Some(response) = event.get_mut("response").filter(|response| is_last && !response.has("output")) {
        response.set("output", std::mem::take(output));
    }
    is_last
}
