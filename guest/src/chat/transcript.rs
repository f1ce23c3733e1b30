//! Makes the keys under which messages are stored in the host's transcript.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::bindings::wit::chat::Entry;
use crate::digest;

/// Returns `<role>:<16 hex digits>`, a hash of the JSON as JavaScript writes it.
fn identity(role: &str, content: &Value) -> String {
    let mut text = format!(r#"{{"role":{},"content":"#, json!(role));
    stringify(content, &mut text);
    text.push('}');
    format!("{role}:{}", digest::hex(&text, 16))
}

/// Whether two keys have the same chat, role and content hash. Their run suffixes may differ.
pub fn same_content(key: &str, other: &str) -> bool {
    key.rsplit_once(':').zip(other.rsplit_once(':')).is_some_and(|((key, _), (other, _))| key == other)
}

/// Gives the messages of one run their keys.
pub struct KeyGenerator {
    prefix: String,
    run: String,
    occurrences: BTreeMap<String, u32>,
}

impl KeyGenerator {
    pub fn new(session_id: &str, run_id: &str) -> Self {
        Self { prefix: format!("copilot:{session_id}"), run: digest::hex(run_id, 12), occurrences: BTreeMap::new() }
    }

    /// The key ends with the run's digest. A retry of the run therefore gets the same key and is stored once, while the
    /// same text in another run gets a new key.
    pub fn entry(&mut self, message: &Value) -> Entry {
        let identity = identity(message["role"].as_str().unwrap_or_default(), &message["content"]);
        let occurrence = self.occurrences.entry(identity.clone()).or_default();
        *occurrence += 1;
        Entry { key: format!("{}:{identity}:{}.{occurrence}", self.prefix, self.run), message: message.to_string() }
    }
}

/// Writes JSON as `JSON.stringify` does, which differs from serde_json in the format of numbers and the order of keys.
fn stringify(value: &Value, out: &mut String) {
    match value {
        Value::Number(number) => out.push_str(ryu_js::Buffer::new().format(number.as_f64().unwrap_or_default())),
        Value::Array(items) => join(items, ['[', ']'], out, stringify),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| array_index(key).unwrap_or(u32::MAX));
            join(fields, ['{', '}'], out, |(key, value), out| {
                out.push_str(&json!(key).to_string());
                out.push(':');
                stringify(value, out);
            });
        }
        plain => out.push_str(&plain.to_string()),
    }
}

fn join<T>(
    items: impl IntoIterator<Item = T>,
    [open, close]: [char; 2],
    out: &mut String,
    write: impl Fn(T, &mut String),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

/// Parses a key that is an array index. JavaScript lists those keys first, in numeric order, and the rest in order of
/// insertion.
fn array_index(key: &str) -> Option<u32> {
    key.parse().ok().filter(|index: &u32| index.to_string() == key)
}
