//! Gives a request's history one form, whether its thread stayed attached or was resumed. The runtime writes the two
//! differently, and a provider's cache serves only a prefix that has not changed.

use serde_json::Value;

/// The runtime does not store these, so only an attached thread has them.
const UNSTORED_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub fn normalize(request: &mut Value) {
    let Some(messages) = request.get_mut("messages").and_then(Value::as_array_mut) else { return };
    // A user message that follows a tool's result is steering or holds that tool's images, so it starts no turn.
    let starts_turn = |pair: &[Value]| pair[0]["role"] != "tool" && pair[1]["role"] == "user";
    let earlier_turns = messages.windows(2).rposition(starts_turn).map_or(0, |before| before + 1);
    for (index, message) in messages.iter_mut().enumerate() {
        let Some(fields) = message.as_object_mut() else { continue };
        if index < earlier_turns {
            fields.retain(|name, _| !UNSTORED_FIELDS.contains(&name.as_str()));
        }
        fields.sort_keys();
    }
}
