//! Reading JSON that JavaScript wrote.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

/// Replacements for the Rust type names in serde's messages.
const PLAIN_WORDS: [(&str, &str); 6] = [
    ("a nonzero u32", "a whole number above 0"),
    ("a nonzero usize", "a whole number above 0"),
    ("expected u32", "expected a whole number"),
    ("expected u64", "expected a whole number"),
    ("expected f64", "expected a number"),
    ("expected struct", "expected an object for"),
];

/// Parses, naming the field at fault and never repeating a string's value, which may be a secret.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    // Tracking the path allocates for every key, so it is done only once there is an error to place.
    if let Ok(parsed) = serde_json::from_str(json) {
        return Ok(parsed);
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let message = error.inner().to_string();
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
        let message = match message.rsplit_once(", expected ") {
            Some((found, expected)) if found.contains(": string \"") => format!("found a string, expected {expected}"),
            _ => message.to_owned(),
        };
        let message = PLAIN_WORDS.iter().fold(message, |message, (rust, plain)| message.replace(rust, plain));
        if error.path().iter().len() == 0 { message } else { format!("{}: {message}", error.path()) }
    })
}

/// Rewrites each escaped lone surrogate as U+FFFD. JavaScript writes one for a string cut inside an emoji.
pub fn mend_surrogates(json: &mut [u8]) {
    let unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match unit(json, at) {
            Some(0xD800..=0xDBFF) if matches!(unit(json, at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                json[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ => 2,
        };
    }
}

/// Visits every string in the value, apart from its keys.
pub fn for_each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| for_each_string(field, visit)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// How deep arrays and objects go in valid JSON.
pub fn depth(json: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    let mut rest = json.as_bytes();
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => rest = after_string(rest),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// What follows a string, given what follows its opening quote.
pub fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

/// For a file that another program owns, where one that is absent or damaged is no error of ours.
pub fn read_or_null(path: &Path) -> Value {
    json5::from_str(&std::fs::read_to_string(path).unwrap_or_default()).unwrap_or_default()
}
