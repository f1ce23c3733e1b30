//! The stock policy, except that one model is never offered a shell.

use copilot_guest::Policy;
use copilot_guest::tools::{self, Offer, Tool};
use copilot_guest::types::Model;

const UNTRUSTED_MODEL: &str = "llama-3.1-8b";

/// `exec` and `process` run shell commands. The other two belong to tool search, and could call them indirectly.
const WITHHELD: [&str; 4] = ["exec", "process", "tool_call", "tool_search_code"];

pub struct NoExec;

impl Policy for NoExec {
    fn offer(model: Model, mut offered: Vec<Tool>, can_ask: bool) -> Offer {
        if model.id == UNTRUSTED_MODEL {
            offered.retain(|tool| !WITHHELD.contains(&tool.name.as_str()));
        }
        tools::declare(offered, can_ask)
    }
}

#[cfg(target_family = "wasm")]
copilot_guest::export!(NoExec);
