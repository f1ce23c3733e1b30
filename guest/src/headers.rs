//! Decides which of a custom provider's configured headers are sent, and which secret is its key.

pub use crate::bindings::wit::headers::{Header, Origin, Selection, Value};

/// Every header that a dialect may carry its key in.
const KEY_HEADERS: [&str; 3] = ["authorization", "api-key", "x-api-key"];

/// As in OpenClaw, `request.auth` outranks `request.headers`, which outranks `headers`, which outranks the key.
pub fn select(configured: &[Header]) -> Selection {
    let from = |origin| (0..).zip(configured).filter(move |(_, header)| header.origin == origin);
    let (mut remove, mut send) = (Vec::new(), Vec::new());
    let mut drop_earlier = |name: &str, send: &mut Vec<u32>| {
        send.retain(|&index| configured[index as usize].name != name);
        remove.push(name.to_owned());
    };

    for (index, header) in from(Origin::Headers).chain(from(Origin::RequestHeaders)) {
        match header.value {
            Value::Null => drop_earlier(&header.name, &mut send),
            Value::Present | Value::Blank => send.push(index),
        }
    }
    // OpenClaw ignores a `request.auth` whose secret is blank.
    let key = from(Origin::RequestAuth).find(|(_, header)| header.value == Value::Present).map(|(index, _)| index);
    if let Some(key) = key {
        KEY_HEADERS.iter().for_each(|name| drop_earlier(name, &mut send));
        send.push(key);
    }
    Selection { key, remove, send }
}
