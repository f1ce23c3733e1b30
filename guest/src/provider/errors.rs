//! Recognizes a provider's error, and finds its message, whatever its format.

use serde_json::Value;

use super::json::Object;

/// This leaves room for an HTML error page, whose text may come after its styles.
const MAX_MESSAGE_BYTES: usize = 64 * 1024;
/// The most items that are read from a list of errors.
const MAX_ITEMS: usize = 64;

/// The places where providers put an error's message. OpenRouter's own message is vague, and it passes on that of the
/// underlying provider in `raw`. A validation error names its field apart from its message.
const ERROR_MESSAGES: [&str; 16] = [
    "error",
    "error.message",
    "error.metadata.raw",
    "*.error.message",
    "errors.*.message",
    "response.error.message",
    "choices.*.error.message",
    "message",
    "Message",
    "msg",
    "detail",
    "detail.message",
    "detail.*.loc.*",
    "detail.*.msg",
    "message.detail.*.loc.*",
    "message.detail.*.msg",
];
const ERROR_CODES: [&str; 8] = [
    "error.code",
    "error.type",
    "error.status",
    "error.param",
    "*.error.status",
    "response.error.code",
    "choices.*.error.code",
    "code",
];

/// Whether an event, or the body of a successful response, is an error.
pub fn is_error(data: &Value) -> bool {
    let items = [data, &data["choices"]].into_iter().filter_map(Value::as_array).flatten();
    items.chain([data]).any(|it| it.has("error"))
        || data.is("type", &["error", "response.failed"])
        || data["object"] == "error"
}

/// `data` is `body` parsed, or null if it is not JSON. If it has no message in a known place, the body is the message.
pub fn message(body: &str, data: &Value) -> String {
    let mut message = match texts(data, &ERROR_MESSAGES).join(": ") {
        words if words.is_empty() => body.trim().to_owned(),
        words => texts(data, &ERROR_CODES).iter().fold(words, |message, code| format!("{message} [{code}]")),
    };
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    message
}

/// The strings and numbers in these places, each once. `*` stands for each item of a list.
fn texts(data: &Value, places: &[&str]) -> Vec<String> {
    let mut texts = Vec::new();
    for place in places {
        let found = place.split('.').fold(vec![data], |found, step| match step {
            "*" => found.into_iter().filter_map(Value::as_array).flatten().take(MAX_ITEMS).collect(),
            field => found.into_iter().map(|value| &value[field]).collect(),
        });
        for value in found {
            let text =
                value.as_str().map(|text| text.trim().to_owned()).or_else(|| Some(value.as_number()?.to_string()));
            texts.extend(text.filter(|text| !text.is_empty() && !texts.contains(text)));
        }
    }
    texts
}
