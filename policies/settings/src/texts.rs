//! The texts in a JSON value.

use serde_json::Value;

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
