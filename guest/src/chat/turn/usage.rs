//! Adds up the usage of a turn's model calls.

use serde_json::{Value, json};

use crate::bindings::wit::chat::Tokens;
use crate::chat::events::Usage;

#[derive(Default)]
pub struct TurnUsage {
    pub model: Option<String>,
    pub context_tokens: u64,
    pub reasoning_tokens: u64,
    /// The calls that no assistant message has reported yet.
    unreported: Vec<Tokens>,
}

impl TurnUsage {
    pub fn add(&mut self, Usage { model, tokens, reasoning_tokens, .. }: Usage) {
        (self.model, self.context_tokens) = (Some(model), total(&tokens));
        self.reasoning_tokens += reasoning_tokens;
        self.unreported.push(tokens);
    }

    /// Returns the `usage` field for the next assistant message, and starts a new count.
    pub fn take_for_message(&mut self) -> Value {
        let calls = std::mem::take(&mut self.unreported);
        let sum = |count: fn(&Tokens) -> u64| calls.iter().map(count).fold(0, u64::saturating_add);
        json!({
            "input": sum(|call| call.input),
            "output": sum(|call| call.output),
            "cacheRead": sum(|call| call.cache_read),
            "cacheWrite": sum(|call| call.cache_write),
            "totalTokens": sum(total),
            "cost": { "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0 },
        })
    }
}

fn total(tokens: &Tokens) -> u64 {
    [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].into_iter().fold(0, u64::saturating_add)
}
