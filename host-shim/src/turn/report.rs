//! The last step of a turn: its result, made from what was recorded on the way.

use std::sync::Arc;

use serde::Deserialize;

use super::Services;
use crate::component::{Component, Guest};
use crate::failure::{Cause, ErrorCode, Failure};
use crate::host::Host;
use crate::interrupt::Interruption;
use crate::protocol::{
    AttemptError, EntryKey, Event, Failover, FailoverTarget, Notice, RunResult, RunStatus, Thread, Usage,
};
use crate::wit::turn::{Ending, Outcome};
use crate::wit::types;

#[derive(Default)]
pub struct Report {
    pub(super) thread: Option<Thread>,
    pub(super) prompt_accepted: bool,
    pub(super) called_a_tool: bool,
    /// A more exact code for the turn's failure, if the guest has one.
    pub(super) cause: Option<Cause>,
    pub(super) usage: Usage,
    pub(super) token_limit: Option<u64>,
    pub(super) entries: Vec<EntryKey>,
    pub(super) unsent: usize,
    pub(super) notices: Vec<Notice>,
    /// The stop reason of the last assistant message.
    pub(super) stop_reason: Option<String>,
    /// Whether the result is due at once, so that there is no time to ask the guest anything.
    pub(super) is_overdue: bool,
}

impl Report {
    /// For a turn that is stuck. Nothing is known of what it did, so it does not count as safe to replay.
    pub fn overdue() -> Self {
        Self { prompt_accepted: true, called_a_tool: true, is_overdue: true, ..Self::default() }
    }

    /// Logs the notice, sends it to the host, and keeps it for the result.
    pub(super) async fn notify(&mut self, host: &Host, notice: types::Notice) {
        tracing::warn!("{}: {}", notice.kind, notice.message);
        let notice = Notice::from(notice);
        self.notices.push(notice.clone());
        host.emit(Event::Notice(notice)).await;
    }

    pub(super) fn record_reply(&mut self, message: &str) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            stop_reason: String,
        }
        self.stop_reason = serde_json::from_str(message).ok().map(|reply: Reply| reply.stop_reason);
    }

    /// `ended` is an error if the attempt ended before the guest finished its turn.
    pub fn into_result(
        self,
        ended: Result<Outcome, Interruption>,
        services: &Services,
        component: &Arc<Component>,
    ) -> RunResult {
        match &ended {
            Ok(_) => services.components.report(component, None),
            Err(Interruption::Failure(Failure { code: ErrorCode::ComponentFault, message, .. })) => {
                services.components.report(component, Some(message));
            }
            Err(_) => {}
        }

        let replay_safe = !self.called_a_tool && !ended.as_ref().is_ok_and(|outcome| outcome.has_effects);
        let compact_and_retry = replay_safe && ended.as_ref().is_ok_and(|outcome| outcome.compact_and_retry);
        let (ending, text, model) = match ended {
            Ok(outcome) => (outcome.ending, outcome.text, outcome.model),
            Err(Interruption::Abort) => (Ending::Aborted, String::new(), None),
            Err(Interruption::Failure(failure)) => (Ending::Failed(failure), String::new(), None),
        };
        let (status, stop_reason, error) = match ending {
            Ending::Answered => (RunStatus::Ok, self.stop_reason.as_deref().unwrap_or("stop"), None),
            Ending::Aborted => (RunStatus::Aborted, "aborted", None),
            Ending::Failed(failure) => {
                let code = self.cause.map_or(failure.code.slug(), Cause::slug);
                let failover =
                    if self.is_overdue { Failover::default() } else { failover(component, code, replay_safe) };
                let (prompt_accepted, failover) = (self.prompt_accepted, Some(failover));
                let error =
                    AttemptError { code, prompt_accepted, replay_safe, compact_and_retry, failover, ..failure.into() };
                (RunStatus::Error, "error", Some(error))
            }
        };
        let (stop_reason, component) = (stop_reason.to_owned(), component.identity.clone());
        let Self { thread, usage, token_limit, entries, unsent, notices, .. } = self;
        RunResult {
            status,
            text,
            stop_reason,
            error,
            thread,
            usage,
            model,
            token_limit,
            entries,
            unsent,
            notices,
            component,
        }
    }
}

/// Asks a fresh instance, since the turn's own may have trapped or never been made. If that one fails too, the turn goes
/// nowhere else: a fault must not allow what the component might have forbidden.
fn failover(component: &Component, code: &str, replay_safe: bool) -> Failover {
    let advice = Guest::new(component, Vec::new()).and_then(|mut guest| guest.advise_failover(code));
    let advice =
        advice.inspect_err(|fault| tracing::warn!("{}", fault.message)).map(Failover::from).unwrap_or_default();
    Failover { target: if replay_safe { advice.target } else { FailoverTarget::None }, ..advice }
}
