//! Counts the tokens and premium requests of a model call.

use crate::content;
use crate::turn::{CallUsage, Tokens};

pub fn count(model: String, data: &str) -> CallUsage {
    let data = content::parse(data);
    let tokens = |field: &str| data[field].as_u64().unwrap_or_default();
    let (cache_read, cache_write) = (tokens("cacheReadTokens"), tokens("cacheWriteTokens"));
    // GitHub charges for the call that a user's message starts, and not for the tool rounds after it.
    let is_charged = matches!(data["initiator"].as_str(), None | Some("user" | ""));
    CallUsage {
        model,
        tokens: Tokens {
            // The runtime counts cached tokens as input, and OpenClaw does not.
            input: tokens("inputTokens").saturating_sub(cache_read).saturating_sub(cache_write),
            output: tokens("outputTokens"),
            cache_read,
            cache_write,
            reasoning: tokens("reasoningTokens"),
        },
        premium_requests: data["cost"].as_f64().filter(|_| is_charged).unwrap_or_default(),
    }
}

/// Reasoning tokens are part of the output, so they are not added again.
pub fn total(tokens: &Tokens) -> u64 {
    [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].into_iter().fold(0, u64::saturating_add)
}
