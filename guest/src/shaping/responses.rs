//! The request and stream rules for OpenAI's Responses API.

use serde_json::json;

use super::edits::at;
use super::{Change, Edit, Recollection, StreamRules};
use crate::facts::Facts;

const ENDINGS: [&str; 2] = ["response.completed", "response.incomplete"];

pub fn request(facts: &Facts) -> Vec<Edit> {
    let (root, tools) = (at(""), at("tools.*"));
    let replies = at("input.*").having("role", &["assistant"]);
    let mut edits = vec![
        root.keep(&["model", "instructions", "input", "tools", "tool_choice", "stream"]),
        tools.keep(&["type", "name", "description", "parameters", "strict"]),
        // OpenAI accepts an item with an id only together with the reasoning that led to it. A resumed thread has lost
        // that reasoning, so ids are removed.
        at("input.*").having("type", &["reasoning"]).remove(&["id"]),
        replies.keep(&["type", "role", "content", "phase"]),
        replies.then("content.*").transfer(at("refusal"), "text"),
        replies.then("content.*").assign(json!({ "type": "text" })),
        replies.then("content").change(Change::AsText),
        at("input.*").having("type", &["function_call"]).keep(&["type", "call_id", "name", "arguments"]),
        at("input.*").having("type", &["function_call_output"]).keep(&["type", "call_id", "output"]),
    ];
    edits.extend(tools.then("parameters").without_keywords(facts.compat("unsupportedToolSchemaKeywords")));
    if facts.compat("supportsStrictMode") == false {
        edits.push(tools.remove(&["strict"]));
    }
    if facts.compat("supportsInstructions") == false {
        let role = if facts.compat("supportsDeveloperRole") == true { "developer" } else { "system" };
        edits.extend([
            root.transfer(at("instructions"), "instructions.content"),
            at("instructions").assign(json!({ "type": "message", "role": role })),
            at("instructions").change(Change::AsList),
            root.transfer(at("instructions"), "input"),
            root.remove(&["instructions"]),
        ]);
    }
    edits
}

pub fn stream() -> StreamRules {
    let event = |kinds| at("").having("type", kinds);
    StreamRules {
        edits: vec![event(&["response.done"]).assign(json!({ "type": "response.completed" }))],
        calls: None,
        call_marks: Vec::new(),
        // The runtime reads the reply only from the last event, and some servers leave the output out of that event.
        recollect: Some(Recollection {
            item: event(&["response.output_item.done"]).then("item").into(),
            holder: event(&ENDINGS).then("response").into(),
            field: "output".to_owned(),
        }),
        complete: event(&ENDINGS).into(),
        closing: None,
    }
}
