//! What is known of an attempt so far, from which its result is made however it ends.

use serde::Deserialize;

use crate::component::Identity;
use crate::failure::{Cause, ErrorCode, Failure};
use crate::host::Host;
use crate::protocol::{AttemptError, AttemptResult, EntryKey, Event, Notice, RunStatus, Thread, Usage};
use crate::wit::recovery::Refusals;
use crate::wit::turn::{Ending, Interruption, Outcome};
use crate::wit::types;

#[derive(Default)]
pub struct Report {
    pub thread: Option<Thread>,
    pub prompt_accepted: bool,
    pub called_a_tool: bool,
    /// The closer code of the turn's failure, if it has one.
    pub cause: Option<Cause>,
    pub entries: Vec<EntryKey>,
    pub unsent: usize,
    /// The chat so far, if it is one that only the shim remembers.
    pub said: Option<Vec<types::Message>>,
    /// What the provider has refused in this chat, this turn included once it has ended.
    pub refusals: Refusals,
    notices: Vec<Notice>,
    /// That of the last assistant message.
    stop_reason: Option<String>,
}

impl Report {
    /// Nothing is known of such an attempt, so it does not count as safe to replay.
    pub fn of_stuck_attempt() -> Self {
        Self { prompt_accepted: true, called_a_tool: true, ..Self::default() }
    }

    pub async fn notify(&mut self, host: &Host, notice: types::Notice) {
        tracing::warn!("{}: {}", notice.kind, notice.message);
        let notice = Notice::from(notice);
        self.notices.push(notice.clone());
        host.emit(Event::Notice(notice)).await;
    }

    pub fn note_reply(&mut self, message: &str) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            stop_reason: String,
        }
        self.stop_reason = serde_json::from_str(message).ok().map(|reply: Reply| reply.stop_reason);
    }

    /// `ended` is an error if the attempt ended before the guest's turn did.
    pub fn into_result(self, ended: Result<Outcome, Interruption>, component: Identity) -> AttemptResult {
        let usage = ended.as_ref().map(Usage::from).unwrap_or_default();
        let replay_safe = !self.called_a_tool && !ended.as_ref().is_ok_and(|outcome| outcome.has_effects);
        let compact_and_retry = replay_safe && ended.as_ref().is_ok_and(|outcome| outcome.compact_and_retry);
        let (ending, text, model) = match ended {
            Ok(outcome) => (outcome.ending, outcome.text, outcome.model),
            Err(Interruption::Abort) => (Ending::Aborted, String::new(), None),
            Err(Interruption::Failure(failure)) => (Ending::Failed(failure), String::new(), None),
        };
        let (status, error) = match ending {
            Ending::Answered => (RunStatus::Ok, None),
            Ending::Aborted => (RunStatus::Aborted, None),
            Ending::Failed(failure) => (
                RunStatus::Error,
                Some(AttemptError {
                    code: self.cause.map_or(failure.code.slug(), Cause::slug),
                    prompt_accepted: self.prompt_accepted,
                    replay_safe,
                    compact_and_retry,
                    ..failure.into()
                }),
            ),
        };
        let stop_reason = match status {
            RunStatus::Ok => self.stop_reason.unwrap_or_else(|| "stop".to_owned()),
            RunStatus::Error => "error".to_owned(),
            RunStatus::Aborted => "aborted".to_owned(),
        };
        let Self { thread, entries, unsent, notices, .. } = self;
        AttemptResult { status, text, stop_reason, error, thread, usage, model, entries, unsent, notices, component }
    }
}

/// The component's own failure, if that is how the attempt ended.
pub fn fault(ended: &Result<Outcome, Interruption>) -> Option<&Failure> {
    match ended {
        Err(Interruption::Failure(failure)) if failure.code == ErrorCode::ComponentFault => Some(failure),
        _ => None,
    }
}
