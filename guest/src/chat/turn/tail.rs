//! Follows the end of a thread through a turn's events, to tell whether the thread holds what the transcript does.

use crate::chat::events::Event;

#[derive(Clone, Default)]
pub struct Tail {
    /// The event ids of the prompt and of any steering, in the thread's order.
    pub user_messages: Vec<String>,
    pub replies: usize,
    /// Whether no tool request or model call has followed the last reply yet.
    pub reply_is_new: bool,
    pub was_steered: bool,
    /// The size of the last request.
    pub tokens: Option<u64>,
    pub is_compacting: bool,
    pub has_compacted: bool,
    /// How often the runtime has compacted or truncated the thread.
    pub shortenings: usize,
    /// Whether it has so much as begun to.
    pub may_be_shortened: bool,
    /// The last event that put a message in the thread.
    last_event: Option<String>,
    last_is_answer: bool,
    open_calls: usize,
    /// Whether the transcript has a tool result that the thread lacks. The runtime stores a round's results only once it
    /// has them all.
    has_unstored_result: bool,
}

impl Tail {
    pub fn record(&mut self, event: &Event) {
        match event {
            Event::UserMessage { id, .. } => {
                self.user_messages.extend(id.clone());
                (self.last_event, self.last_is_answer) = (id.clone(), false);
            }
            Event::Reply(reply) => {
                (self.last_event, self.last_is_answer) = (reply.event_id.clone(), reply.calls.is_empty());
                (self.open_calls, self.has_unstored_result, self.reply_is_new) = (reply.calls.len(), false, true);
                self.replies += 1;
            }
            Event::ToolSettled { id, .. } => {
                self.last_event.clone_from(id);
                self.open_calls = self.open_calls.saturating_sub(1);
                self.has_unstored_result &= self.open_calls > 0;
            }
            Event::ToolRequested(_) | Event::CallStarted => self.reply_is_new = false,
            Event::ToolReturned(_) => self.has_unstored_result = true,
            Event::Steered { .. } => self.was_steered = true,
            Event::Window(window) => self.tokens = Some(window.tokens),
            Event::CompactionStarted { .. } => (self.is_compacting, self.may_be_shortened) = (true, true),
            Event::CompactionEnded(compaction) => {
                self.is_compacting = false;
                self.has_compacted |= compaction.error.is_none();
                self.shortenings += usize::from(compaction.error.is_none());
            }
            Event::Truncated { .. } => (self.shortenings, self.may_be_shortened) = (self.shortenings + 1, true),
            _ => {}
        }
    }

    /// The last event, if it is a reply that calls no tool.
    pub fn answer(&self) -> Option<String> {
        self.last_event.clone().filter(|_| self.last_is_answer)
    }

    /// The event that the thread must end with to match a transcript that ends here. None if the two cannot match, as
    /// when the `later` tail shows a reply that came too late for the transcript.
    pub fn matching_end(&self, later: &Self) -> Option<String> {
        self.last_event.clone().filter(|_| !self.has_unstored_result && later.replies == self.replies)
    }
}
