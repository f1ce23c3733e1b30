//! Where a message keeps its words: in its content's blocks, or in the arguments of a tool that sends it.

use serde_json::Value;

/// OpenClaw's tools that deliver, post or speak what they are given.
const TOOLS: [&str; 9] = [
    "message",
    "sessions_send",
    "conversations_send",
    "conversations_turn",
    "sessions_yield",
    "heartbeat_respond",
    "progress_card",
    "ask_user",
    "tts",
];
/// These say what to do, where it goes and which file goes with it. A changed one would send something else.
const ROUTING: [&str; 14] = [
    "action",
    "channel",
    "to",
    "target",
    "targets",
    "replyTo",
    "participant",
    "label",
    "sessionKey",
    "conversationRef",
    "media",
    "path",
    "filePath",
    "buffer",
];

pub fn is_sent_by(tool: &str) -> bool {
    TOOLS.contains(&tool)
}

/// Every text in the arguments that a reader may be shown.
pub fn texts(arguments: &mut Value) -> Vec<&mut String> {
    let is_routing = |name: &str| ROUTING.contains(&name) || name.ends_with("Id") || name.ends_with("Ids");
    match arguments {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(texts).collect(),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| !is_routing(name)).flat_map(|(_, field)| texts(field)).collect()
        }
        _ => Vec::new(),
    }
}

/// The blocks of a message's content. Content that is not a list counts as one block.
pub fn blocks(content: &mut Value) -> &mut [Value] {
    match content {
        Value::Array(blocks) => blocks,
        other => std::slice::from_mut(other),
    }
}
