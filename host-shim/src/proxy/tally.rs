//! The tokens that the provider itself has reported. The runtime reports nothing of a call that is cut short, and knows
//! of the others only what the guest passed on.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::protocol::Totals;

const CACHED_TOKENS: [&str; 4] = [
    "/prompt_tokens_details/cached_tokens",
    "/input_tokens_details/cached_tokens",
    "/prompt_cache_hit_tokens",
    "/cache_read_input_tokens",
];

/// Follows calls that are made one after another.
#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Calls>>);

#[derive(Default)]
struct Calls {
    earlier: Totals,
    last: Totals,
    /// Whether the provider will charge for the last call, and nobody has asked about it yet.
    is_owed: bool,
    /// The tokens that were written to a cache for an hour, of the earlier calls and of the last.
    long_writes: (u64, u64),
}

impl Tally {
    /// From here on the provider may be working, whether or not an answer comes.
    pub(super) fn start(&self) {
        let Calls { earlier, last, is_owed, long_writes } = &mut *self.0.lock();
        *earlier += std::mem::take(last);
        *long_writes = (long_writes.0.saturating_add(long_writes.1), 0);
        *is_owed = true;
    }

    /// The provider has begun a reply, whatever it sent before.
    pub(super) fn confirm(&self) {
        self.0.lock().is_owed = true;
    }

    /// The last call's tokens so far, or None if the provider has not taken the call and so will not charge for it.
    pub fn take(&self) -> Option<Totals> {
        let mut calls = self.0.lock();
        std::mem::take(&mut calls.is_owed).then_some(calls.last)
    }

    pub fn total(&self) -> Totals {
        let Calls { mut earlier, last, .. } = *self.0.lock();
        earlier += last;
        earlier
    }

    /// Of all calls. The runtime does not tell these from other cache writes, which cost less.
    pub fn long_writes(&self) -> u64 {
        let (earlier, last) = self.0.lock().long_writes;
        earlier.saturating_add(last)
    }

    /// Reads one event of a stream, in any dialect. Later figures replace earlier ones.
    pub(super) fn record(&self, event: &Value) {
        let places = [event, &event["message"], &event["response"], &event["choices"][0]];
        let Some(usage) = places.into_iter().find_map(|it| it.get("usage").filter(|it| it.is_object())) else { return };
        let count = |paths: &[&str]| paths.iter().find_map(|path| usage.pointer(path)?.as_u64()).unwrap_or_default();
        let mut reported = Totals { output: count(&["/completion_tokens", "/output_tokens"]), ..Totals::default() };
        let prompt = count(&["/prompt_tokens", "/input_tokens"]);
        // OpenAI's dialects count cached tokens as input, and Anthropic's does not.
        if usage.get("prompt_tokens").or(usage.get("input_tokens_details")).is_some() {
            reported.cache_read = count(&CACHED_TOKENS).min(prompt);
            reported.input = prompt - reported.cache_read;
        } else {
            reported.cache_read = count(&["/cache_read_input_tokens"]);
            reported.cache_write = count(&["/cache_creation_input_tokens"]);
            reported.input = prompt;
        }
        let mut calls = self.0.lock();
        reported.complete_from(&calls.last);
        calls.last = reported;
        calls.long_writes.1 = calls.long_writes.1.max(count(&["/cache_creation/ephemeral_1h_input_tokens"]));
    }
}
