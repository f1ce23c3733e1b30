//! The last step of an attempt: its result, made from what was recorded on the way.

use std::sync::Arc;

use super::services::Services;
use crate::component::{Component, Guest};
use crate::failure::{ErrorCode, Failure, violation};
use crate::host::Host;
use crate::interrupt::Interruption;
use crate::policy::{Chain, Place};
use crate::protocol::{
    AttemptError, CompactResult, Event, Failover, FailoverTarget, Notice, RunResult, RunStatus, Summary, Usage,
};
use crate::wit::chat::{self, Ending, Outcome};

#[derive(Default)]
pub struct Report {
    /// What is known of the result before the turn has ended.
    pub(super) result: RunResult,
    pub(super) prompt_accepted: bool,
    pub(super) called_a_tool: bool,
    /// Whether the proxy passed off a reply that was cut at its output limit as whole.
    pub(super) reached_output_limit: bool,
    /// Whether the result is due at once, so that there is no time to ask the guest anything.
    pub(super) is_overdue: bool,
}

impl Report {
    /// For a turn that is stuck. Nothing is known of what it did, so it does not count as safe to replay.
    pub fn overdue() -> Self {
        Self { prompt_accepted: true, called_a_tool: true, is_overdue: true, ..Self::default() }
    }

    /// Logs the notice, sends it to the host, and keeps it for the result.
    pub(super) async fn notify(&mut self, host: &Host, notice: chat::Notice) {
        tracing::warn!("{}: {}", notice.kind, notice.message);
        self.tell(host, [notice.into()]).await;
    }

    /// These are not logged, since a policy's words may quote an incognito chat.
    pub(super) async fn tell(&mut self, host: &Host, notices: impl IntoIterator<Item = Notice>) {
        for notice in notices {
            self.result.notices.push(notice.clone());
            host.emit(Event::Notice(notice)).await;
        }
    }

    /// `ended` is an error if the attempt ended before the guest finished its turn.
    pub fn into_result(
        self,
        ended: Result<Outcome, Interruption>,
        services: &Services,
        component: &Arc<Component>,
    ) -> RunResult {
        let (guest_finished, outcome) = (ended.is_ok(), ended.as_ref().ok());
        let replay_safe = !self.called_a_tool && !outcome.is_some_and(|outcome| outcome.has_effects);
        let compact_and_retry = replay_safe && outcome.is_some_and(|outcome| outcome.compact_and_retry);
        let (ending, text, model) = match ended {
            Ok(outcome) => (outcome.ending, outcome.text, outcome.model),
            Err(interruption) => (interruption.into(), String::new(), None),
        };
        let (status, stop_reason, failure) = match ending {
            Ending::Answered(_) if self.reached_output_limit => (RunStatus::Ok, "length".to_owned(), None),
            Ending::Answered(stop_reason) => (RunStatus::Ok, stop_reason, None),
            Ending::Aborted => (RunStatus::Aborted, "aborted".to_owned(), None),
            Ending::Failed(failure) => (RunStatus::Error, "error".to_owned(), Some(failure)),
            _ => (RunStatus::Error, "error".to_owned(), Some(violation("ended a turn as a compaction"))),
        };
        match &failure {
            Some(Failure { code: ErrorCode::ComponentFault, message, .. }) => {
                services.components.report(component, Some(message));
            }
            _ if guest_finished && self.prompt_accepted => services.components.report(component, None),
            _ => {}
        }
        let Self { result, prompt_accepted, is_overdue, .. } = self;
        let error = failure.map(|failure| {
            let failover =
                if is_overdue { Failover::default() } else { failover(component, failure.code, replay_safe) };
            AttemptError { prompt_accepted, replay_safe, compact_and_retry, failover: Some(failover), ..failure.into() }
        });
        RunResult { status, text, stop_reason, error, model, component: component.identity.clone(), ..result }
    }

    pub fn into_compact_result(self, ended: Result<Outcome, Interruption>, policies: &mut Chain) -> CompactResult {
        // A call is paid for however the compaction ends.
        let usage = Some(self.result.usage).filter(|usage| *usage != Usage::default());
        let result = CompactResult { usage, ..CompactResult::default() };
        let failure = match ended.map_or_else(Ending::from, |outcome| outcome.ending) {
            Ending::Summarized(chat::Summary { text, tokens_removed, messages_removed, tokens_after }) => {
                // The thread has its summary either way, so a policy's fault only keeps the text from the host.
                let summary = text.and_then(|text| policies.rewrite(Place::Reply, &text).map(String::from).ok());
                let summary = Some(Summary { summary, tokens_removed, messages_removed, tokens_after });
                return CompactResult { compacted: true, summary, ..result };
            }
            // A fresh thread with a recap frees the window too, so it counts as a compaction.
            Ending::Replaced(reason) => return CompactResult { compacted: true, fresh_thread: Some(reason), ..result },
            Ending::Skipped(reason) => return CompactResult { reason: Some(reason.into()), ..result },
            Ending::Failed(failure) => failure,
            Ending::Aborted => ErrorCode::CompactionFailed.because("the compaction was aborted"),
            Ending::Answered(_) => violation("ended a compaction as a turn"),
        };
        // A policy's refusal is the cause, whatever it led to.
        let error = policies.refusal().map_or_else(|| failure.into(), AttemptError::from);
        tracing::warn!("a compaction failed with {}: {}", error.code, error.message);
        CompactResult { error: Some(error), ..result }
    }
}

/// Asks a fresh instance, since the turn's own may have trapped or never been made. If that one fails too, the turn goes
/// nowhere else: a fault must not allow what the component might have forbidden.
fn failover(component: &Component, code: ErrorCode, replay_safe: bool) -> Failover {
    let advice = Guest::new(component).and_then(|mut guest| guest.advise_failover(code));
    let advice =
        advice.inspect_err(|fault| tracing::warn!("{}", fault.message)).map(Failover::from).unwrap_or_default();
    Failover { target: if replay_safe { advice.target } else { FailoverTarget::None }, ..advice }
}
