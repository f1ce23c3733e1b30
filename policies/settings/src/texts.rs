//! The texts in a JSON value.

use std::ops::Range;

use serde_json::Value;

/// A chat shows an approver some 500 characters in all.
const CONTEXT_BYTES: usize = 40;
const MATCH_BYTES: usize = 80;

/// Every string, number and boolean in the value. A key can be as harmful as a value, such as a variable's name.
pub fn collect_texts(value: &Value, with_keys: bool, texts: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::String(text) => texts.push(text.clone()),
        Value::Bool(_) | Value::Number(_) => texts.push(value.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, with_keys, texts)),
        Value::Object(fields) => {
            texts.extend(fields.keys().filter(|_| with_keys).cloned());
            fields.values().for_each(|field| collect_texts(field, with_keys, texts));
        }
    }
}

/// The part of an argument's text that a rule matched, with what stands around it.
pub fn excerpt(argument: &str, text: &str, found: Range<usize>) -> String {
    let end = text.floor_char_boundary(found.end.min(found.start + MATCH_BYTES));
    let from = text.ceil_char_boundary(found.start.saturating_sub(CONTEXT_BYTES));
    let to = text.floor_char_boundary(end + CONTEXT_BYTES);
    let [open, close] = [from > 0, to < text.len()].map(|is_cut| if is_cut { "…" } else { "" });
    format!("{argument}: {open}{}«{}»{}{close}", &text[from..found.start], &text[found.start..end], &text[end..to])
}
