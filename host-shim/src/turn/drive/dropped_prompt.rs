//! Notices a prompt that the runtime has accepted and then dropped.
//!
//! The runtime writes a thread that it has just resumed before it starts on the prompt. If that write fails, it sends no
//! error and no idle event, and the turn would wait until it counts as stalled.

use std::time::Duration;

use tokio::task::block_in_place;
use tokio::time::Instant;

use crate::failure::{ErrorCode, Failure};
use crate::runtime::{Attachment, RuntimeError};
use crate::turn::admit::Admission;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A runtime that is still starting is idle too, so without a failed write only a long silence shows a dropped prompt.
const DROPPED_AFTER: Duration = Duration::from_secs(30);
const DROPPED: &str = "the Copilot runtime dropped the prompt, as it does when it cannot write to copilotHome";

pub enum Finding {
    Working,
    /// Holds the reason why the thread cannot be saved, unless that has passed.
    Idle(Option<RuntimeError>),
}

pub fn next_check() -> Instant {
    Instant::now() + CHECK_INTERVAL
}

pub fn check(attachment: &Attachment) -> impl Future<Output = Finding> + use<> {
    let (is_idle, save) = (attachment.is_idle(), attachment.save());
    async move { if is_idle.await { Finding::Idle(save.await.err()) } else { Finding::Working } }
}

impl Finding {
    /// Gives None while the prompt may still appear.
    pub fn judge(self, admission: &mut Admission, silence: Duration) -> Option<Failure> {
        let home = &admission.home;
        match self {
            Self::Idle(Some(error)) => Some(admission.explain(error)),
            // The runtime's own save succeeds if the write that failed has left it nothing to save.
            Self::Idle(None) if let Err(error) = block_in_place(|| home.try_writing()) => Some(home.unusable(error)),
            Self::Idle(None) if silence >= DROPPED_AFTER => Some(ErrorCode::RuntimeError.because(DROPPED)),
            Self::Idle(None) | Self::Working => None,
        }
    }
}
