//! Lenient access to untyped JSON: a value that is absent or of another type reads as empty.

use std::path::Path;

use serde_json::Value;

/// For a file that another program owns, where one that is absent or damaged is no error of ours.
pub fn read_or_null(path: &Path) -> Value {
    json5::from_str(&std::fs::read_to_string(path).unwrap_or_default()).unwrap_or_default()
}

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
