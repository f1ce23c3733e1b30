//! Reports an automatic compaction or a truncation to the host, and limits how long the turn waits for a compaction.

use crate::bindings::wit::chat::{Action, Compaction, Notice, Output};
use crate::chat::recap::PARTIAL_SUMMARY;
use crate::chat::shim::Shim;
use crate::chat::thread::Memory;

pub struct Compactions<'a> {
    shim: &'a Shim,
    /// The alarm that ends the wait for the running compaction, if there is one.
    pub deadline: Option<u32>,
    /// Whether the window was so full when it began that its summary may omit messages.
    is_partial: bool,
    truncation_notified: bool,
}

impl<'a> Compactions<'a> {
    pub fn new(shim: &'a Shim) -> Self {
        Self { shim, deadline: None, is_partial: false, truncation_notified: false }
    }

    pub fn start(&mut self, is_partial: bool, timeout_ms: u32) {
        self.is_partial = is_partial;
        if self.deadline.is_none() {
            self.shim.show(Output::Compaction(None));
            self.deadline = Some(self.shim.set_alarm(timeout_ms.into()));
        }
    }

    pub fn end(&mut self, compaction: Compaction, memory: &mut Memory) {
        if self.deadline.take().is_some() {
            memory.record_compaction(compaction.error.is_none());
            if let Some(error) = &compaction.error {
                let message = format!("automatic compaction failed: {error}");
                self.shim.notify(Notice::for_user("compaction-failed", message));
            } else if self.is_partial {
                self.notify_truncation(PARTIAL_SUMMARY);
            }
            self.shim.show(Output::Compaction(Some(compaction)));
        }
    }

    pub fn fail(&mut self, why: &str, memory: &mut Memory) {
        if self.deadline.is_some() {
            self.shim.act(Action::CancelCompaction);
            self.end(unfinished(why), memory);
        }
    }

    /// For a turn that has ended. That does not count as a failure, so the next turn may try again.
    pub fn cancel(&mut self) {
        if self.deadline.take().is_some() {
            self.shim.act(Action::CancelCompaction);
            self.shim.show(Output::Compaction(Some(unfinished("the turn ended first"))));
        }
    }

    pub fn notify_truncation(&mut self, message: &str) {
        if !std::mem::replace(&mut self.truncation_notified, true) {
            self.shim.notify(Notice::for_user("history-truncated", message));
        }
    }
}

fn unfinished(why: &str) -> Compaction {
    Compaction { error: Some(why.to_owned()), tokens_removed: 0, messages_removed: 0 }
}
