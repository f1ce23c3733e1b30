//! Tracks how much of the model's context window is left for tool results.
//!
//! When the window is full, the runtime drops earlier turns first, and then this turn's calls with their results. A
//! model that no longer sees a call makes it again, so results are truncated to fit. The runtime reports a token count
//! before each model call. Text added since then is counted in bytes, because no text has more tokens than bytes.

use crate::chat::events::{Reply, Window};
use crate::types::{ErrorCode, Failure};

/// This leaves room for the truncation marker and a few lines.
const MIN_RESULT_BYTES: u64 = 400;
/// A result is billed again in every later model call, so it is capped however large the window is.
const MAX_RESULT_BYTES: u64 = 256 << 10;
/// The overhead of the markup around a call and its result.
const TOKENS_PER_CALL: u64 = 50;
const MIN_RECAP_BYTES: u64 = 4_000;

pub struct ContextWindow {
    limit: u64,
    /// The size of the last model call, before the runtime dropped anything.
    used: u64,
    /// The part of `used` that is neither the system prompt nor the tools.
    conversation: u64,
    /// The value of `conversation` at the last model call that was answered.
    answered: Option<u64>,
    prompt_bytes: u64,
    /// The size of the turns before this turn's prompt.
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

impl ContextWindow {
    pub fn new(limit: u32, prompt_bytes: u64) -> Self {
        Self {
            limit: limit.into(),
            used: prompt_bytes,
            conversation: prompt_bytes,
            answered: None,
            prompt_bytes,
            earlier: EarlierTurns::default(),
            round: RoundBudget::default(),
        }
    }

    /// The runtime's limit replaces the configured one, since the runtime knows which model `auto` resolved to.
    pub fn record(&mut self, window: Window) {
        self.limit = window.limit.filter(|&limit| limit > 0).unwrap_or(self.limit);
        (self.used, self.conversation) = (window.tokens, window.conversation);
        if self.answered.is_none() {
            // The system prompt and this turn's prompt are not earlier messages.
            let messages = window.messages.saturating_sub(2);
            self.earlier = EarlierTurns { tokens: self.conversation.saturating_sub(self.prompt_bytes), messages };
        }
    }

    /// The turn fails if the runtime dropped more than the earlier turns, because the model would then miss one of its
    /// own calls and might repeat it.
    pub fn record_truncation(&mut self, tokens: u64, messages: u64) -> Option<Failure> {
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

    /// The summary includes the prompt, so the runtime never drops it. No earlier turns are left to drop.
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
        // Results may push earlier turns out of the window only when little room is free. A fifth is held back, because
        // the runtime scales up the token count of some models by that much.
        self.round = RoundBudget { bytes: free.max(free_without_earlier / 4) * 4 / 5, calls };
    }

    /// Returns how many bytes of a result the model gets. Any unused part of its share goes to the round's later
    /// results.
    pub fn allocate(&mut self, wanted: usize) -> usize {
        let share = (self.round.bytes / self.round.calls.max(1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES);
        let bytes = share.min(wanted as u64);
        self.round.bytes = self.round.bytes.saturating_sub(bytes);
        self.round.calls = self.round.calls.saturating_sub(1);
        bytes as usize
    }

    /// Estimates the size of a recap that fits. At about four bytes per token, it is a quarter of the conversation that
    /// was too long, or half of the last one that was answered if that is less.
    pub fn recap_bytes(&self) -> u32 {
        let known_to_fit = self.answered.map_or(u64::MAX, |tokens| tokens * 2);
        self.conversation.min(known_to_fit).max(MIN_RECAP_BYTES).try_into().unwrap_or(u32::MAX)
    }
}
