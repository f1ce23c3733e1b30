//! Lenient access to untyped JSON: a value that is absent or of another type reads as empty.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items(value).filter_map(Value::as_str)
}

/// The code and the message of a failed attempt's error.
pub fn error_of(result: &Value) -> String {
    format!("{}: {}", text(&result["error"]["code"]), text(&result["error"]["message"]))
}
