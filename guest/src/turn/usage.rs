//! Adds up the usage of a turn's model calls.

use serde_json::{Value, json};

use super::{CallUsage, Tokens};
use crate::usage::total;

const NO_TOKENS: Tokens = Tokens { input: 0, output: 0, cache_read: 0, cache_write: 0, reasoning: 0 };

pub struct TurnUsage {
    pub model: Option<String>,
    pub tokens: Tokens,
    pub context_tokens: u64,
    pub premium_requests: f64,
    /// The tokens that no assistant message has reported yet.
    since_last_message: Tokens,
}

impl TurnUsage {
    pub fn new() -> Self {
        Self { model: None, tokens: NO_TOKENS, context_tokens: 0, premium_requests: 0.0, since_last_message: NO_TOKENS }
    }

    pub fn add(&mut self, usage: CallUsage) {
        self.tokens.add(&usage.tokens);
        self.premium_requests += usage.premium_requests;
        self.since_last_message.add(&usage.tokens);
        self.context_tokens = total(&usage.tokens);
        self.model = Some(usage.model);
    }

    /// Returns the `usage` field for the next assistant message, and starts a new count.
    pub fn take_for_message(&mut self) -> Value {
        let tokens = std::mem::replace(&mut self.since_last_message, NO_TOKENS);
        json!({
            "input": tokens.input,
            "output": tokens.output,
            "cacheRead": tokens.cache_read,
            "cacheWrite": tokens.cache_write,
            "totalTokens": total(&tokens),
            "cost": { "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0 },
        })
    }
}

impl Tokens {
    fn add(&mut self, other: &Self) {
        self.input += other.input;
        self.output += other.output;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.reasoning += other.reasoning;
    }
}
