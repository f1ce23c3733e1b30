//! Gives a request's history one form, whether its thread stayed attached or was resumed. The runtime writes the two
//! differently, and a provider's cache serves only a prefix that has not changed.

use serde_json::Value;

/// The runtime does not store these, so only an attached thread has them.
const UNSTORED_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub fn normalize(request: &mut Value) {
    let Some(messages) = request.get_mut("messages").and_then(Value::as_array_mut) else { return };
    let earlier_turns = start_of_turn(messages);
    for (index, message) in messages.iter_mut().enumerate() {
        let Some(fields) = message.as_object_mut() else { continue };
        if index < earlier_turns {
            fields.retain(|name, _| !UNSTORED_FIELDS.contains(&name.as_str()));
        }
        fields.sort_keys();
    }
}

/// User messages that follow a tool's result are steering or hold that tool's images, so they start no turn.
fn start_of_turn(messages: &[Value]) -> usize {
    let starts_turn = |pair: &[Value]| pair[0]["role"] == "assistant" && pair[1]["role"] == "user";
    messages.windows(2).rposition(starts_turn).map_or(0, |answer| answer + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn only_the_running_turn_keeps_its_reasoning_however_it_is_steered() {
        let roles = ["system", "user", "assistant", "user", "assistant", "tool", "user", "user", "assistant", "tool"];
        let message = |role| json!({ "role": role, "reasoning_content": "because" });
        let mut request = json!({ "messages": roles.map(message) });
        super::normalize(&mut request);
        let has_reasoning = |message: &Value| message.get("reasoning_content").is_some();
        let messages = request["messages"].as_array().unwrap();
        assert_eq!(messages.iter().position(has_reasoning), Some(3));
        assert!(messages[3..].iter().all(has_reasoning));
    }
}
