//! Reading the content of OpenClaw's messages, which is a string or a list of blocks.

use serde_json::Value;

/// JSON as a value. Text that does not parse, such as a model's broken arguments, stays text.
pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

/// The items of a list, anything else counting as one item.
pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The strings of a list.
pub fn strings(list: &Value) -> Vec<&str> {
    one_or_many(list).iter().filter_map(Value::as_str).collect()
}

/// The words of a block, if it is text.
pub fn block_text(block: &Value) -> Option<&str> {
    block.as_str().or_else(|| block["text"].as_str())
}

/// The words of a content.
pub fn text(content: &Value) -> String {
    one_or_many(content).iter().filter_map(block_text).collect::<Vec<_>>().join("\n")
}

/// At most `limit` characters, ending in an ellipsis if some were cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
