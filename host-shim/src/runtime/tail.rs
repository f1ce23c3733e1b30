//! Follows the end of a thread through a turn's events, to tell whether the thread holds what the transcript does.

use crate::wit::turn::Happening;

#[derive(Clone, Default)]
pub struct Tail {
    /// The last event that put a message in the thread.
    last_event: Option<String>,
    last_is_answer: bool,
    /// Whether no tool request or model call has followed the last reply yet.
    reply_is_new: bool,
    replies: usize,
    open_calls: usize,
    /// Whether the transcript has a tool result that the thread lacks. The runtime stores a round's results only once it
    /// has them all.
    has_unstored_result: bool,
}

impl Tail {
    pub fn record(&mut self, id: Option<&String>, what: &Happening) {
        if matches!(what, Happening::Reply(_) | Happening::ToolRequested(_) | Happening::CallStarted) {
            self.reply_is_new = matches!(what, Happening::Reply(_));
        }
        match what {
            Happening::UserMessage => self.last_is_answer = false,
            Happening::Reply(reply) => {
                (self.last_is_answer, self.open_calls) = (reply.calls.is_empty(), reply.calls.len());
                self.has_unstored_result = false;
                self.replies += 1;
            }
            Happening::ToolSettled(_) => {
                self.open_calls = self.open_calls.saturating_sub(1);
                self.has_unstored_result &= self.open_calls > 0;
            }
            _ => return,
        }
        self.last_event = id.cloned();
    }

    pub fn record_tool_result(&mut self) {
        self.has_unstored_result = true;
    }

    pub fn has_replied(&self) -> bool {
        self.replies > 0
    }

    pub fn reply_is_new(&self) -> bool {
        self.reply_is_new
    }

    /// The last event, if it is a reply that calls no tool.
    pub fn answer(&self) -> Option<String> {
        self.last_event.clone().filter(|_| self.last_is_answer)
    }

    /// The event that the thread must end with to match a transcript that ends here. None if the two cannot match, as
    /// when the `later` tail shows a reply that came too late for the transcript.
    pub fn matching_end(self, later: &Self) -> Option<String> {
        self.last_event.filter(|_| !self.has_unstored_result && later.replies == self.replies)
    }
}
