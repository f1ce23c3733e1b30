//! A compaction that the host asks for. It gets its thread as a turn does, but sends no prompt.

use serde::Deserialize;

use super::recap::summary_is_partial;
use super::thread::{Binding, Thread, blames_thread, refusals};
use crate::bindings::wit::chat::{Action, AttachMode, Ending, Input, Query, SkipReason, Summary, ThreadState};
use crate::types::{ErrorCode, Failure, RawError};
use crate::{content, errors};

/// No other event has the provider's message during such a compaction. The runtime's schema does not list it.
const CALL_FAILED: &str = "model.model_call_failure";

/// The runtime's answer to `session.history.compact`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compacted {
    success: bool,
    tokens_removed: i64,
    messages_removed: i64,
    summary_content: Option<String>,
    context_window: Option<Window>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Window {
    current_tokens: u64,
    token_limit: Option<u64>,
}

pub async fn run(thread: &mut Thread<'_>) -> Result<Ending, Failure> {
    let Ok(mut binding) = thread.bound.clone() else { return Ok(Ending::Skipped(SkipReason::MissingThreadBinding)) };
    let stale = Ok(Ending::Skipped(SkipReason::StaleThreadBinding));
    if thread.has_other_key() && !thread.may_be_taken_over() {
        return stale;
    }
    if let Some(reason) = binding.refusals.fresh_thread {
        return Ok(Ending::Replaced(reason));
    }
    thread.connect().await?;
    if thread.has_other_key() && !thread.fits_window() {
        return stale;
    }

    let ending = if reopen(thread, &binding).await? { summarize(thread, &mut binding).await? } else { stale? };
    binding.refusals = refusals::after_compaction(binding.refusals, &ending);
    if let Ending::Summarized(_) | Ending::Failed(_) = ending {
        binding.memory.record_compaction(matches!(ending, Ending::Summarized(_)));
        (binding.cut_from, binding.standing_context) = (None, None);
    }
    if let Ending::Failed(_) = ending {
        thread.set_state(ThreadState::Dirty);
    }
    let fresh_thread = binding.refusals.fresh_thread.clone();
    thread.save(binding);
    match (fresh_thread, ending) {
        (Some(reason), _) => Ok(Ending::Replaced(reason)),
        (None, Ending::Failed(why)) => Err(failed(format!("the compaction failed: {}", why.message))),
        (None, ending) => Ok(ending),
    }
}

/// Gives false if the thread is lost.
async fn reopen(thread: &Thread<'_>, binding: &Binding) -> Result<bool, Failure> {
    // The host may give a compaction no tools or system prompt, so resuming an attached thread would remove its own.
    // But a thread that is kept is summarized by the model of its last turn.
    let mode = if thread.has_other_key() { AttachMode::Resume } else { AttachMode::Keep };
    let state = match thread.attach(mode, &binding.memory, &[CALL_FAILED], &mut Vec::new()).await {
        Err(failure) if blames_thread(&failure) => return Ok(false),
        attached => attached?,
    };
    // A thread that is behind is left for its next turn to catch up, since only a turn has the transcript.
    thread.reconcile(binding, state).await?;
    if thread.setup.admitted.route.is_none() {
        // Until it has run a turn or listed the models, a resumed thread does not know which model `auto` stands for.
        thread.shim.ask(Query::ListModels).await?;
    }
    Ok(true)
}

/// An error says that the runtime was lost or the attempt interrupted, which tells nothing about the thread.
async fn summarize(thread: &Thread<'_>, binding: &mut Binding) -> Result<Ending, Failure> {
    thread.shim.act(Action::Compact);
    let mut provider_failure = None;
    let answer = loop {
        match thread.shim.next().await {
            Input::Compacted(answer) => break answer,
            Input::Event(event) if event.kind == CALL_FAILED => {
                let call = &content::parse(&event.data)["modelCall"];
                let status = call["status"].as_u64().and_then(|status| status.try_into().ok());
                let message = call["error"].as_str().unwrap_or_default().to_owned();
                let error = RawError { status, kind: Some("query".to_owned()), message };
                let failure = errors::classify(&error, &thread.setup.admitted.account.label);
                let ending = Ending::Failed(failure.clone());
                // If this failure already decides for a fresh thread, the runtime's five retries would only cost money.
                if refusals::after_compaction(binding.refusals.clone(), &ending).fresh_thread.is_some() {
                    return Ok(ending);
                }
                provider_failure = Some(failure);
            }
            Input::Interrupted(interruption) => {
                return Err(match interruption.into() {
                    Ending::Failed(failure) => failure,
                    _ => failed("the compaction was aborted"),
                });
            }
            _ => {}
        }
    };
    let compacted = match answer.map(|json| serde_json::from_str::<Compacted>(&json)) {
        Ok(Ok(compacted)) if compacted.success => compacted,
        Ok(_) => return Ok(Ending::Failed(failed("the runtime gave no summary"))),
        Err(failure) if failure.says_nothing_to_compact() => return Ok(Ending::Skipped(SkipReason::NothingToCompact)),
        Err(failure) => match failure.code {
            ErrorCode::Stalled => return Ok(Ending::Failed(failed("it did not end within compactionTimeoutMs"))),
            ErrorCode::RuntimeExited => return Err(failure),
            _ => return Ok(Ending::Failed(provider_failure.unwrap_or(failure))),
        },
    };

    let Compacted { tokens_removed, messages_removed, summary_content: text, context_window, .. } = compacted;
    if let Some(Window { current_tokens, token_limit: Some(limit) }) = context_window {
        binding.partial_summary |= summary_is_partial(current_tokens.saturating_add_signed(tokens_removed), limit);
    }
    if binding.partial_summary {
        // The thread may get its summary even if the attempt ends before it hears so.
        thread.shim.act(Action::Save(binding.to_json()));
    }
    thread.shim.ask(Query::SaveThread).await.inspect_err(|_| thread.set_state(ThreadState::Dirty))?;
    binding.tokens = context_window.map(|window| window.current_tokens);
    Ok(Ending::Summarized(Summary { text, tokens_removed, messages_removed, tokens_after: binding.tokens }))
}

fn failed(message: impl Into<String>) -> Failure {
    Failure::new(ErrorCode::CompactionFailed, message)
}
