//! Passes off a reply that reached its output limit as complete, so that the runtime does not have the model continue it.

use serde_json::{Value, json};

/// Follows the events of one answer, in any dialect.
#[derive(Default)]
pub struct OutputLimitFilter {
    /// A call that was cut off must never run, so such a reply is left as it is.
    has_tool_call: bool,
}

impl OutputLimitFilter {
    /// Gives true if the event said that the limit was reached, and no longer does.
    pub fn hide(&mut self, event: &mut Value) -> bool {
        let items = event["response"]["output"].as_array().into_iter().flatten();
        self.has_tool_call |= items.chain([&event["item"]]).any(|item| item["type"] == "function_call")
            || event["content_block"]["type"] == "tool_use"
            || event["choices"][0]["delta"]["tool_calls"][0].is_object();
        if self.has_tool_call {
            return false;
        }
        if event["choices"][0]["finish_reason"] == "length" {
            event["choices"][0]["finish_reason"] = json!("stop");
        } else if event["delta"]["stop_reason"] == "max_tokens" {
            event["delta"]["stop_reason"] = json!("end_turn");
        } else if event["response"]["incomplete_details"]["reason"] == "max_output_tokens" {
            event["type"] = json!("response.completed");
            event["response"]["status"] = json!("completed");
            event["response"]["incomplete_details"].take();
        } else {
            return false;
        }
        true
    }
}
