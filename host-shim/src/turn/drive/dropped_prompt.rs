//! Notices a prompt that the runtime has accepted and then dropped.
//!
//! The runtime writes a thread that it has just resumed before it starts on the prompt. If that write fails, it sends no
//! error and no idle event, and the turn would wait until it counts as stalled.

use std::time::Duration;

use tokio::task::block_in_place;
use tokio::time::Instant;

use super::{Completed, Driver};
use crate::failure::ErrorCode;
use crate::runtime::RuntimeError;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A runtime that is still starting is idle too, so without a failed write only a long silence shows a dropped prompt.
const DROPPED_AFTER: Duration = Duration::from_secs(30);
const DROPPED: &str = "the Copilot runtime dropped the prompt, as it does when it cannot write to copilotHome";

pub(super) enum Finding {
    Working,
    /// Holds the reason why the thread cannot be saved, unless that has passed.
    Idle(Option<RuntimeError>),
}

pub(super) fn next_check() -> Instant {
    Instant::now() + CHECK_INTERVAL
}

impl Driver<'_, '_> {
    pub(super) fn check_prompt(&mut self) {
        self.prompt_due_at = None;
        let (is_idle, save) = (self.thread.attachment.is_idle(), self.thread.attachment.save());
        self.background.spawn(async move {
            Completed::PromptCheck(if is_idle.await { Finding::Idle(save.await.err()) } else { Finding::Working })
        });
    }

    pub(super) fn on_prompt_checked(&mut self, finding: Finding) {
        if self.events.has_prompt() {
            return;
        }
        let home = &self.turn.admission.home;
        match finding {
            Finding::Idle(Some(error)) => {
                let failure = self.turn.admission.explain(error);
                self.fail(failure);
            }
            // The runtime's own save succeeds if the write that failed has left it nothing to save.
            Finding::Idle(None) if let Err(error) = block_in_place(|| home.try_writing()) => {
                let failure = home.unusable(error);
                self.fail(failure);
            }
            Finding::Idle(None) if self.events.last_progress.elapsed() >= DROPPED_AFTER => {
                self.fail(ErrorCode::RuntimeError.because(DROPPED))
            }
            Finding::Idle(None) | Finding::Working => self.prompt_due_at = Some(next_check()),
        }
    }
}
