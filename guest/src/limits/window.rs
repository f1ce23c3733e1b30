//! How much of the model's window is left for tool results.
//!
//! The runtime drops what does not fit: first the earlier turns, then this turn's calls together with their results. A
//! model that no longer sees a call makes it again. The runtime counts tokens before each model call, and what has been
//! added since is counted here in bytes, because no text has more tokens than bytes.

use serde_json::Value;

use crate::byok;
use crate::turn::Reply;
use crate::types::{ErrorCode, Failure, Model};

/// What the runtime assumes of a model that it does not know.
const DEFAULT_TOKENS: u32 = 128_000;
/// Enough for the marker and a few lines.
const MIN_RESULT_BYTES: u64 = 400;
/// Every later model call pays for a result again, however large the window is.
const MAX_RESULT_BYTES: u64 = 256 << 10;
/// What frames a call and its result.
const TOKENS_PER_CALL: u64 = 50;
const MIN_RECAP_BYTES: u64 = 4_000;

pub struct ContextWindow {
    limit: u64,
    /// The size of the last model call, before the runtime dropped anything.
    used: u64,
    /// The part of that which is neither the system prompt nor the tools.
    conversation: u64,
    /// The same for the last call that was answered.
    answered: Option<u64>,
    prompt_bytes: u64,
    /// What came before the prompt.
    earlier: EarlierTurns,
    round: RoundBudget,
}

#[derive(Default)]
struct EarlierTurns {
    tokens: u64,
    messages: u64,
}

#[derive(Default)]
struct RoundBudget {
    bytes: u64,
    calls: u64,
}

fn count(data: &Value, field: &str) -> u64 {
    data[field].as_u64().unwrap_or_default()
}

impl ContextWindow {
    pub fn new(model: &Model, prompt_bytes: u64) -> Self {
        Self {
            limit: byok::prompt_limit(model).unwrap_or(DEFAULT_TOKENS).into(),
            used: prompt_bytes,
            conversation: prompt_bytes,
            answered: None,
            prompt_bytes,
            earlier: EarlierTurns::default(),
            round: RoundBudget::default(),
        }
    }

    /// From `session.usage_info`, which knows the window of whichever model `auto` stands for.
    pub fn record_usage(&mut self, data: &Value) {
        self.limit = data["tokenLimit"].as_u64().filter(|&limit| limit > 0).unwrap_or(self.limit);
        self.used = count(data, "currentTokens");
        self.conversation = count(data, "conversationTokens");
        if self.answered.is_none() {
            // The other two messages are the system prompt and the user's.
            let messages = count(data, "messagesLength").saturating_sub(2);
            self.earlier = EarlierTurns { tokens: self.conversation.saturating_sub(self.prompt_bytes), messages };
        }
    }

    /// From `session.truncation`. The turn fails if the model is about to answer without seeing one of its own calls.
    pub fn record_truncation(&mut self, data: &Value) -> Option<Failure> {
        let tokens = count(data, "tokensRemovedDuringTruncation");
        let messages = count(data, "messagesRemovedDuringTruncation");
        self.used += tokens;
        if self.answered.is_none() {
            self.earlier.tokens += tokens;
            self.earlier.messages += messages;
        }
        (messages > self.earlier.messages).then(|| {
            let message = "this turn's tool calls no longer fit the model's window, so it was stopped before one could \
                           run twice; the next message goes on from a recap";
            Failure::new(ErrorCode::ContextOverflow, message)
        })
    }

    /// A summary holds the prompt, so the runtime never drops it.
    pub fn record_compaction(&mut self, tokens_removed: u64) {
        self.used = self.used.saturating_sub(tokens_removed);
        self.earlier = EarlierTurns::default();
    }

    pub fn start_round(&mut self, reply: &Reply) {
        self.answered = Some(self.conversation);
        let calls = reply.calls.len() as u64;
        let reply_bytes = reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let used = self.used + reply_bytes as u64 + calls * TOKENS_PER_CALL;
        let free = self.limit.saturating_sub(used);
        let free_without_earlier = (self.limit + self.earlier.tokens).saturating_sub(used);
        // Earlier turns make way only when they leave next to nothing. The margin is for models whose count the runtime
        // scales up, by as much as a fifth.
        self.round = RoundBudget { bytes: free.max(free_without_earlier / 4) * 4 / 5, calls };
    }

    /// How many of a result's bytes the model gets. What a short one leaves of its share goes to those after it.
    pub fn allocate(&mut self, wanted: usize) -> usize {
        let share = (self.round.bytes / self.round.calls.max(1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES);
        let bytes = share.min(wanted as u64);
        self.round.bytes = self.round.bytes.saturating_sub(bytes);
        self.round.calls = self.round.calls.saturating_sub(1);
        bytes as usize
    }

    /// In prose, a quarter of what was too long, or half of what was last answered.
    pub fn recap_bytes(&self) -> u32 {
        let known_to_fit = self.answered.map_or(u64::MAX, |tokens| tokens * 2);
        self.conversation.min(known_to_fit).max(MIN_RECAP_BYTES).try_into().unwrap_or(u32::MAX)
    }
}
