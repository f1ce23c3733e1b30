//! Small edits of JSON whose shape is someone else's. Each leaves a value of the wrong type as it is.

use std::slice::IterMut;

use serde_json::{Value, json};

pub trait Object {
    /// Whether the field is present and is not null, `""` or `[]`.
    fn has(&self, field: &str) -> bool;
    /// Whether the field is one of these strings.
    fn is(&self, field: &str, strings: &[&str]) -> bool;
    /// The items of the list in this field.
    fn items(&mut self, field: &str) -> IterMut<'_, Value>;
    fn set(&mut self, field: &str, value: impl Into<Value>);
    /// Removes the field and returns its value, or null.
    fn remove(&mut self, field: &str) -> Value;
    /// Removes every field except these.
    fn keep(&mut self, fields: &[&str]);
    /// Turns a string into a list of one text block, or puts an object in a list, and returns the items.
    fn blocks(&mut self, field: &str) -> IterMut<'_, Value>;
    /// Turns a list that holds only text blocks into a string.
    fn join_text(&mut self, field: &str);
}

impl Object for Value {
    fn has(&self, field: &str) -> bool {
        let value = &self[field];
        !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty))
    }

    fn is(&self, field: &str, strings: &[&str]) -> bool {
        self[field].as_str().is_some_and(|text| strings.contains(&text))
    }

    fn items(&mut self, field: &str) -> IterMut<'_, Value> {
        self.get_mut(field).and_then(Value::as_array_mut).map(|items| items.iter_mut()).unwrap_or_default()
    }

    fn set(&mut self, field: &str, value: impl Into<Value>) {
        if let Value::Object(fields) = self {
            fields.insert(field.to_owned(), value.into());
        }
    }

    fn remove(&mut self, field: &str) -> Value {
        self.as_object_mut().and_then(|fields| fields.shift_remove(field)).unwrap_or_default()
    }

    fn keep(&mut self, kept: &[&str]) {
        if let Value::Object(fields) = self {
            fields.retain(|name, _| kept.contains(&name.as_str()));
        }
    }

    fn blocks(&mut self, field: &str) -> IterMut<'_, Value> {
        match self.get_mut(field) {
            Some(text @ Value::String(_)) => *text = json!([{ "type": "text", "text": text.take() }]),
            Some(object @ Value::Object(_)) => *object = Value::Array(vec![object.take()]),
            _ => {}
        }
        self.items(field)
    }

    fn join_text(&mut self, field: &str) {
        let Some(blocks) = self[field].as_array() else { return };
        let texts = blocks.iter().map(|block| block["text"].as_str().filter(|_| block["type"] == "text"));
        if let Some(texts) = texts.collect::<Option<Vec<_>>>() {
            self.set(field, texts.join("\n"));
        }
    }
}
