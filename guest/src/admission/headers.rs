//! Decides which of a custom provider's configured headers are sent, and which secret is its key.

use std::collections::BTreeMap;

use crate::bindings::wit::admission::{Header, HeaderOrigin as Origin, HeaderSelection, HeaderValue as Value};

/// Every header that a dialect may carry its key in.
const KEY_HEADERS: [&str; 3] = ["authorization", "api-key", "x-api-key"];

/// As in OpenClaw, `request.auth` outranks `request.headers`, which outranks `headers`, which outranks the key.
pub fn select(configured: &[Header]) -> HeaderSelection {
    let from = |origin| (0..).zip(configured).filter(move |(_, header)| header.origin == origin);
    // Each name has one winner: the index of the header to send, or none to remove it.
    let mut winners = BTreeMap::new();
    for (index, header) in from(Origin::Headers).chain(from(Origin::RequestHeaders)) {
        winners.insert(header.name.as_str(), (header.value != Value::Null).then_some(index));
    }
    // OpenClaw ignores a `request.auth` whose secret is blank.
    let auth = from(Origin::RequestAuth).find(|(_, header)| header.value == Value::Present);
    if let Some((index, header)) = auth {
        winners.extend(KEY_HEADERS.map(|name| (name, None)));
        winners.insert(&header.name, Some(index));
    }
    HeaderSelection {
        key: auth.map(|(index, _)| index),
        remove: winners.iter().filter(|(_, winner)| winner.is_none()).map(|(&name, _)| name.to_owned()).collect(),
        send: winners.into_values().flatten().collect(),
    }
}
