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

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Finds a field in any letter case, and gives its key as spelled and its value.
pub fn entry<'a>(object: &'a Value, key: &str) -> (&'a str, &'a Value) {
    fields(object)
        .find(|(name, _)| name.trim().eq_ignore_ascii_case(key.trim()))
        .map_or(("", &Value::Null), |(name, value)| (name, value))
}
