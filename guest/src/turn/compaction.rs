//! Reports an automatic compaction to the host, and limits how long the turn waits for it.

use super::{Action, Alarm, Compaction, Turn};
use crate::recovery::PARTIAL_SUMMARY;
use crate::types::Notice;

impl Turn {
    pub(super) fn on_compaction_started(&mut self) {
        if !std::mem::replace(&mut self.compacting, true) {
            self.actions.push(Action::ShowCompaction(None));
            self.set_alarm(Alarm::Compaction, self.setup.compaction_timeout_ms);
        }
    }

    pub(super) fn on_compaction_ended(&mut self, compaction: Compaction) {
        if std::mem::take(&mut self.compacting) {
            self.alarms.retain(|_, alarm| !matches!(alarm, Alarm::Compaction));
            self.memory.record_compaction(compaction.error.is_none());
            if let Some(error) = &compaction.error {
                self.notify(Notice::for_user("compaction-failed", format!("automatic compaction failed: {error}")));
            } else if self.summary_is_partial {
                self.notify_truncation(PARTIAL_SUMMARY);
            }
            self.actions.push(Action::ShowCompaction(Some(compaction)));
            self.finish_if_done();
        }
    }

    pub(super) fn fail_compaction(&mut self, why: &str) {
        if self.compacting {
            self.actions.push(Action::CancelCompaction);
            self.on_compaction_ended(unfinished(why));
        }
    }

    /// Cancels a compaction because the turn has ended. That does not count as a failure, so the next turn may try
    /// again.
    pub(super) fn cancel_compaction(&mut self) {
        if std::mem::take(&mut self.compacting) {
            self.actions.push(Action::CancelCompaction);
            self.actions.push(Action::ShowCompaction(Some(unfinished("the turn ended first"))));
        }
    }
}

fn unfinished(why: &str) -> Compaction {
    Compaction { error: Some(why.to_owned()), tokens_removed: 0, messages_removed: 0 }
}
