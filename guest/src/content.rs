//! Reads the content of OpenClaw's messages, which is a string or a list of blocks.

use serde_json::Value;

/// Parses JSON. Invalid JSON, such as a model's broken arguments, becomes a string value.
pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

/// Returns the items of a list. Any other value counts as a list of one item.
pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Returns the items of a list that are strings.
pub fn strings(list: &Value) -> Vec<&str> {
    one_or_many(list).iter().filter_map(Value::as_str).collect()
}

/// Returns a block's text, if it has any.
pub fn block_text(block: &Value) -> Option<&str> {
    block.as_str().or_else(|| block["text"].as_str())
}

/// Returns the blocks that are images.
pub fn images(content: &Value) -> impl Iterator<Item = &Value> {
    one_or_many(content).iter().filter(|block| block["type"] == "image")
}

/// Returns the text of all blocks, joined by line breaks.
pub fn text(content: &Value) -> String {
    one_or_many(content).iter().filter_map(block_text).collect::<Vec<_>>().join("\n")
}

/// Keeps the first `limit` characters, and adds an ellipsis if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
