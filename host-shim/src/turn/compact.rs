//! A compaction that the host asks for. It is admitted and gets its thread as a turn does, but sends no prompt.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::admit::Admission;
use super::meter::Meter;
use super::spec::SessionSpec;
use super::thread::Thread;
use super::{Services, policed};
use crate::failure::{ErrorCode, Failure, Result};
use crate::interrupt::{Interruption, Interrupts};
use crate::policy::{Chain, Place};
use crate::protocol::{AttemptError, CompactParams, CompactResult, SkipReason, Summary, Usage};
use crate::runtime::{OpenCalls, RuntimeError, Signal, Window};
use crate::store::{Binding, ChatLock};
use crate::wit::errors::Complaint;
use crate::wit::runtime_errors::Condition;
use crate::wit::threads::Stored;

const ABORT_TIMEOUT: Duration = Duration::from_secs(2);

enum Outcome {
    Summarized(Summary),
    Skipped(SkipReason),
    Failed(Failure),
}

/// The runtime's answer to `session.history.compact`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    success: bool,
    tokens_removed: i64,
    messages_removed: i64,
    summary_content: Option<String>,
    context_window: Option<Window>,
}

struct Compaction<'a> {
    admission: Admission<'a>,
    policies: &'a mut Chain,
    spec: SessionSpec<'a>,
    chat: ChatLock,
    binding: Binding,
    meter: Meter,
    calls: OpenCalls,
}

pub async fn compact(services: &Services, params: CompactParams, interrupts: &Interrupts) -> CompactResult {
    let CompactParams { route, thread, request } = &params;
    let mut policies = policed::chain(services, route, thread, request.run_id.as_deref(), false);
    let result = try_compact(services, &mut policies, params, interrupts).await;
    result.unwrap_or_else(|interruption| failed(&policies, interruption))
}

async fn try_compact(
    services: &Services,
    policies: &mut Chain,
    CompactParams { route, thread: mut options, request }: CompactParams,
    interrupts: &Interrupts,
) -> Result<CompactResult, Interruption> {
    let mut admission = Admission::new(services, &services.components.current(), &route)?;
    let chat = interrupts.run(services.chats.lock(&admission.home, &options.session_id)).await?;
    let (Some(binding), Stored::Bound(bound)) = chat.binding()? else {
        return Ok(skipped(SkipReason::MissingThreadBinding));
    };
    let instructions = request.instructions.unwrap_or_default();
    policed::admit(policies, &admission, &instructions, &mut options)?;
    let instructions = policies.rewrite(Place::Prompt, &instructions)?;
    let spec = interrupts.run(SessionSpec::new(&mut admission, &options, policies.text_rules())).await?;
    if admission.guest.is_stale(&bound, &spec.keys.model)?
        && !interrupts.run(spec.can_take_over(&mut admission, &binding)).await?
    {
        return Ok(skipped(SkipReason::StaleThreadBinding));
    }
    if let Some(reason) = binding.refusals.fresh_thread {
        return Ok(replaced(reason));
    }

    let meter = Meter::new(&admission, spec.upstream.clone());
    let mut compaction = Compaction { admission, policies, spec, chat, binding, meter, calls: OpenCalls::default() };
    let outcome = match interrupts.run(compaction.reopen()).await? {
        Some(thread) => compaction.summarize_or_abort(thread, &instructions, interrupts).await,
        None => Ok(Outcome::Skipped(SkipReason::StaleThreadBinding)),
    };
    // A call is paid for however the compaction ends.
    compaction.meter.record(compaction.policies, compaction.calls.cut());
    let usage =
        Some(compaction.meter.finish(compaction.policies, Usage::default())).filter(|usage| *usage != Usage::default());
    let result = async { Ok(compaction.record(outcome?).await?) }.await;
    Ok(CompactResult { usage, ..result.unwrap_or_else(|interruption| failed(policies, interruption)) })
}

/// A policy's refusal is the cause, whatever it led to.
fn failed(policies: &Chain, interruption: Interruption) -> CompactResult {
    CompactResult::failed(policies.refusal().map_or_else(|| interruption.into(), AttemptError::from))
}

impl Compaction<'_> {
    /// None if the thread is lost.
    async fn reopen(&mut self) -> Result<Option<Thread>> {
        let Self { admission, spec, chat, binding, .. } = self;
        let mut thread = Thread::reserve(admission, spec, binding.thread, Some(chat)).await?;
        if binding.key != spec.keys.model {
            // An attached thread would be summarized by the model of its last turn.
            thread.attachment.mark_stale();
        }
        // The host may give a compaction no tools or system prompt, so resuming an attached thread would remove its own.
        if !thread.attachment.is_attached() {
            let settings = spec.settings(admission, &binding.memory)?;
            if let Err(failure) = thread.resume(admission, spec, &settings).await {
                return if admission.guest.blames_thread(&failure)? { Ok(None) } else { Err(failure) };
            }
        }
        // A thread that is behind is left for its next turn to catch up, since only a turn has the transcript.
        thread.reconcile(admission, binding).await?;
        if admission.byok.is_none() {
            // Until it has run a turn or listed the models, a resumed thread does not know which model `auto` stands for.
            thread.attachment.call("session.model.list", json!({})).await.map_err(|error| admission.explain(error))?;
        }
        Ok(Some(thread))
    }

    /// Makes sure that the runtime is not left compacting after a failure or an interruption.
    async fn summarize_or_abort(
        &mut self,
        mut thread: Thread,
        instructions: &str,
        interrupts: &Interrupts,
    ) -> Result<Outcome, Interruption> {
        let outcome = interrupts.run(self.summarize(&thread, instructions)).await;
        if matches!(outcome, Ok(Outcome::Failed(_)) | Err(_)) {
            let abort = thread.attachment.call("session.history.abortManualCompaction", json!({}));
            let _ = tokio::time::timeout(ABORT_TIMEOUT, abort).await;
            thread.attachment.mark_dirty();
        }
        outcome
    }

    async fn summarize(&mut self, thread: &Thread, instructions: &str) -> Result<Outcome> {
        let Self { admission, policies, binding, meter, calls, .. } = self;
        meter.use_catalog(thread.catalog.clone());
        let mut request = json!({ "sessionId": thread.attachment.id });
        if !instructions.trim().is_empty() {
            request["customInstructions"] = instructions.into();
        }
        let limit = Duration::from_millis(admission.services.config.compaction_timeout_ms().into());
        let mut listener = thread.lease.listen(thread.attachment.id);
        let mut answer = pin!(thread.lease.call_within::<Answer>(limit, "session.history.compact", request));
        let (mut provider_failure, mut seen) = (None, HashSet::new());
        let answer = loop {
            let signal = tokio::select! {
                biased;
                Some(signal) = listener.signals.recv() => signal,
                answer = &mut answer => break answer,
            };
            let error = match signal {
                Signal::ProviderError(error) => error,
                Signal::Event { id, progress: Some(progress), .. } => {
                    // The runtime can repeat an event.
                    if id.is_none_or(|id| seen.insert(id)) {
                        meter.record(policies, calls.record(progress, None));
                    }
                    continue;
                }
                _ => continue,
            };
            let failure =
                admission.classify(&Complaint { message: admission.redactor.redact(&error.message), ..error });
            // If this failure already decides for a fresh thread, the runtime's five retries would only cost money.
            if admission.guest.refusals_after_compaction(&binding.refusals, Err(Some(&failure)))?.fresh_thread.is_some()
            {
                return Ok(Outcome::Failed(failure));
            }
            provider_failure = Some(failure);
        };
        drop(listener);

        let failed = |why: &str| Outcome::Failed(ErrorCode::CompactionFailed.because(why));
        Ok(match answer {
            Ok(answer) if answer.success => Outcome::Summarized(self.save(thread, answer).await?),
            Ok(_) => failed("the runtime gave no summary"),
            Err(error) if admission.error_is(&error, Condition::NothingToCompact)? => {
                Outcome::Skipped(SkipReason::NothingToCompact)
            }
            Err(RuntimeError::TimedOut(_)) => failed("it did not end within compactionTimeoutMs"),
            Err(error @ RuntimeError::Refused(_)) => {
                Outcome::Failed(provider_failure.unwrap_or_else(|| admission.explain(error)))
            }
            Err(error) => return Err(error.into()),
        })
    }

    async fn save(&mut self, thread: &Thread, answer: Answer) -> Result<Summary> {
        let Answer { tokens_removed, messages_removed, summary_content: summary, context_window, .. } = answer;
        thread.attachment.save().await.map_err(|error| self.admission.explain(error))?;
        if let Some(Window { current_tokens, token_limit: Some(limit) }) = context_window {
            let used = current_tokens.saturating_add_signed(tokens_removed);
            self.binding.partial_summary |= self.admission.guest.summary_is_partial(used, limit)?;
        }
        let tokens_after = context_window.map(|window| window.current_tokens);
        self.binding.tokens = tokens_after;
        // The thread has its summary either way, so a policy's fault only keeps the text from the host.
        let summary = summary.and_then(|text| self.policies.rewrite(Place::Reply, &text).map(String::from).ok());
        Ok(Summary { summary, tokens_removed, messages_removed, tokens_after })
    }

    /// Asks the guest what the outcome means for the chat's next turn, and stores that in the binding.
    async fn record(self, outcome: Outcome) -> Result<CompactResult> {
        let Self { admission: Admission { mut guest, .. }, chat, mut binding, .. } = self;
        let for_guest = match &outcome {
            Outcome::Summarized(_) => Ok(()),
            Outcome::Skipped(_) => Err(None),
            Outcome::Failed(failure) => Err(Some(failure)),
        };
        binding.refusals = guest.refusals_after_compaction(&binding.refusals, for_guest)?;
        if !matches!(outcome, Outcome::Skipped(_)) {
            binding.memory = guest.after_compaction(&binding.memory, for_guest.is_ok())?;
            (binding.cut_from, binding.standing_context) = (None, None);
        }
        let fresh_thread = binding.refusals.fresh_thread.clone();
        if let Err(failure) = chat.write_binding(binding).await {
            tracing::warn!("{}", failure.message);
        }
        match (fresh_thread, outcome) {
            (Some(reason), _) => Ok(replaced(reason)),
            (None, Outcome::Summarized(summary)) => {
                Ok(CompactResult { compacted: true, summary: Some(summary), ..CompactResult::default() })
            }
            (None, Outcome::Skipped(reason)) => Ok(skipped(reason)),
            (None, Outcome::Failed(Failure { message: why, .. })) => {
                Err(ErrorCode::CompactionFailed.because(format_args!("the compaction failed: {why}")))
            }
        }
    }
}

impl CompactResult {
    pub fn failed(error: AttemptError) -> Self {
        tracing::warn!("a compaction failed with {}: {}", error.code, error.message);
        Self { error: Some(error), ..Self::default() }
    }
}

impl From<Interruption> for AttemptError {
    /// For a compaction, whose result has no status to say that it was aborted.
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Failure(failure) => failure.into(),
            Interruption::Abort => ErrorCode::CompactionFailed.because("the compaction was aborted").into(),
        }
    }
}

fn skipped(reason: SkipReason) -> CompactResult {
    CompactResult { reason: Some(reason), ..CompactResult::default() }
}

/// A fresh thread with a recap frees the window too, so it counts as a compaction.
fn replaced(reason: String) -> CompactResult {
    CompactResult { compacted: true, fresh_thread: Some(reason), ..CompactResult::default() }
}
