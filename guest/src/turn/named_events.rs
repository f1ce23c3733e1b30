//! Handles the runtime's events that have no typed case in the WIT and are passed by name.

use super::cutoff::Cutoff;
use super::{Phase, Turn};
use crate::types::{ErrorCode, Failure, Notice};
use crate::{content, recovery};

impl Turn {
    /// Handles one event. The next `step` returns any actions that result from it.
    pub fn tell(&mut self, name: &str, data: &str) {
        let data = content::parse(data);
        let text = |field: &str| data[field].as_str().unwrap_or_default();
        match (name, text("warningType")) {
            _ if self.phase == Phase::Finished => {}
            ("user.message", _) => self.move_steering_to_front(text("content")),
            ("assistant.usage", _) if text("interactionType").contains("compaction") => {}
            ("assistant.usage", _) => self.cutoff = Cutoff::of(&data),
            ("session.warning", "compaction_static_context_blocked") => self.window_is_too_small = true,
            // The runtime sends this for every model that it has no tokenizer for, so it is not worth a notice.
            ("session.warning", "unknown_token_count_multiplier") => {}
            ("session.warning", _) => self.notify(Notice::for_operator("runtime-warning", text("message"))),
            ("session.compaction_start", _) => {
                let tokens = data["currentTokens"].as_u64().zip(data["tokenLimit"].as_u64());
                self.summary_is_partial = tokens.is_some_and(|(used, limit)| recovery::summary_is_partial(used, limit));
            }
            ("session.truncation", _) if data["messagesRemovedDuringTruncation"] != 0 => self.notify_truncation(
                "the model's context is full, so it no longer sees the earliest messages of this chat",
            ),
            _ => {}
        }
    }

    pub(super) fn notify_truncation(&mut self, message: &str) {
        if !std::mem::replace(&mut self.truncation_notified, true) {
            self.notify(Notice::for_user("history-truncated", message));
        }
    }

    /// The runtime may deliver steering out of order, when it defers one message and inserts a later one into the
    /// running turn. The message with this text is therefore moved to the front of the queue.
    fn move_steering_to_front(&mut self, text: &str) {
        if let Some(at) = self.steering.iter().position(|steering| content::text(&content::parse(steering)) == text) {
            self.steering.make_contiguous()[..=at].rotate_right(1);
        }
    }

    /// Explains a window that is too small, because the runtime's own error says only that no response was returned.
    pub(super) fn window_failure(&self) -> Option<Failure> {
        self.window_is_too_small.then(|| {
            let message = "the system prompt and the tools alone fill the model's window; raise its contextWindow \
                           (or contextTokens), lower its maxTokens, or offer fewer tools";
            Failure::new(ErrorCode::LimitExceeded, message)
        })
    }
}
