//! What the proxy has seen of a model call. The runtime reports nothing of one that is cut short.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::protocol::Totals;

/// The tokens that the provider has reported so far, or None if it has not taken the call and so will not charge for it.
#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Option<Totals>>>);

impl Tally {
    /// From here on the provider may be working, whether or not an answer comes.
    pub(super) fn start(&self) {
        *self.0.lock() = Some(Totals::default());
    }

    pub fn take(&self) -> Option<Totals> {
        self.0.lock().take()
    }

    /// Reads one event of a stream, in any dialect. Later figures replace earlier ones.
    pub(super) fn record(&self, event: &Value) {
        let places = [&event["usage"], &event["message"]["usage"], &event["response"]["usage"]];
        let Some(usage) = places.into_iter().find(|usage| usage.is_object()) else { return };
        let count = |paths: &[&str]| paths.iter().find_map(|path| usage.pointer(path)?.as_u64()).unwrap_or_default();
        // OpenAI's dialects count cached tokens as input, and Anthropic's does not.
        let cached = count(&["/prompt_tokens_details/cached_tokens", "/input_tokens_details/cached_tokens"]);
        let mut reported = Totals {
            input: count(&["/prompt_tokens", "/input_tokens"]).saturating_sub(cached),
            output: count(&["/completion_tokens", "/output_tokens"]),
            cache_read: cached.max(count(&["/cache_read_input_tokens"])),
            cache_write: count(&["/cache_creation_input_tokens"]),
            ..Totals::default()
        };
        if let Some(seen) = &mut *self.0.lock() {
            reported.complete_from(seen);
            *seen = reported;
        }
    }
}
