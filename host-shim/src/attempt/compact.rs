//! A compaction that the host asks for.

use std::pin::pin;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::admission::Admitted;
use super::registry::{Interrupts, Ticket};
use super::thread::{Blueprint, Thread};
use crate::failure::{ErrorCode, Failure, Result};
use crate::harness::Harness;
use crate::protocol::{Attempt, AttemptError};
use crate::runtime::{RuntimeError, Signal};
use crate::store::{Binding, ChatLock};
use crate::wit::errors::Complaint;
use crate::wit::turn::Interruption;

/// The chat's next turn would not continue this thread anyway.
const STALE: &str = "stale_thread_binding";
const ABORT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactResult {
    compacted: bool,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Verdict {
    Done {
        summary: Option<String>,
        tokens_removed: i64,
        messages_removed: i64,
        tokens_after: Option<u64>,
    },
    /// The next turn gets a fresh thread with a recap.
    Replaced {
        fresh_thread: String,
    },
    Skipped {
        reason: &'static str,
    },
    Failed {
        error: AttemptError,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    success: bool,
    tokens_removed: i64,
    messages_removed: i64,
    summary_content: Option<String>,
    context_window: Option<Window>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Window {
    current_tokens: u64,
    token_limit: Option<u64>,
}

pub async fn compact(harness: &Harness, params: Attempt, ticket: Result<Ticket>) -> CompactResult {
    let verdict = async { try_compact(harness, &params, &ticket?).await }.await.unwrap_or_else(|interruption| {
        let failure = into_failure(interruption);
        tracing::warn!("a compaction failed with {}: {}", failure.code.slug(), failure.message);
        Verdict::Failed { error: failure.into() }
    });
    CompactResult { compacted: matches!(verdict, Verdict::Done { .. } | Verdict::Replaced { .. }), verdict }
}

fn into_failure(interruption: Interruption) -> Failure {
    match interruption {
        Interruption::Failure(failure) => failure,
        Interruption::Abort => ErrorCode::CompactionFailed.because("the compaction was aborted"),
    }
}

/// What came of asking the runtime.
enum Compaction {
    Done(Verdict),
    Skipped(&'static str),
    Failed(Failure),
}

async fn try_compact(harness: &Harness, params: &Attempt, ticket: &Ticket) -> Result<Verdict, Interruption> {
    let interrupts = &ticket.interrupts;
    ticket.turn_comes_uninterrupted().await?;
    let mut admitted = Admitted::new(harness, &harness.components.current(), params)?;
    let chat = interrupts.allow(harness.lock(&admitted.home, &params.session_id)).await?;
    let (Some(mut binding), _) = chat.binding()? else {
        return Ok(Verdict::Skipped { reason: "missing_thread_binding" });
    };
    let blueprint = interrupts.allow(Blueprint::new(&mut admitted, params)).await?;
    if binding.key != blueprint.key {
        return Ok(Verdict::Skipped { reason: STALE });
    }
    if let Some(fresh_thread) = binding.refusals.fresh_thread {
        return Ok(Verdict::Replaced { fresh_thread });
    }

    let compaction = match interrupts.allow(reopen(&mut admitted, &blueprint, &chat, &binding)).await? {
        Some(mut thread) => summarize(&mut admitted, &mut thread, &mut binding, params, interrupts).await?,
        None => Compaction::Skipped(STALE),
    };
    let guest = &mut admitted.guest;
    let outcome = match &compaction {
        Compaction::Done(_) => Ok(()),
        Compaction::Skipped(_) => Err(None),
        Compaction::Failed(cause) => Err(Some(cause)),
    };
    binding.refusals = guest.refusals_after_compaction(&binding.refusals, outcome)?;
    if !matches!(compaction, Compaction::Skipped(_)) {
        binding.memory = guest.after_compaction(&binding.memory, outcome.is_ok())?;
        binding.cut_from = None;
    }
    let fresh_thread = binding.refusals.fresh_thread.clone();
    if let Err(failure) = chat.write_binding(binding).await {
        tracing::warn!("{}", failure.message);
    }
    match (compaction, fresh_thread) {
        (_, Some(fresh_thread)) => Ok(Verdict::Replaced { fresh_thread }),
        (Compaction::Done(verdict), None) => Ok(verdict),
        (Compaction::Skipped(reason), None) => Ok(Verdict::Skipped { reason }),
        (Compaction::Failed(Failure { message: why, .. }), None) => {
            Err(ErrorCode::CompactionFailed.because(format_args!("the compaction failed: {why}")).into())
        }
    }
}

async fn summarize(
    admitted: &mut Admitted<'_>,
    thread: &mut Thread,
    binding: &mut Binding,
    params: &Attempt,
    interrupts: &Interrupts,
) -> Result<Compaction, Interruption> {
    let mut request = json!({ "sessionId": thread.attachment.id });
    if let Some(instructions) = params.instructions.as_deref().filter(|text| !text.trim().is_empty()) {
        request["customInstructions"] = instructions.into();
    }
    let limit = Duration::from_millis(admitted.harness.config.compaction_timeout_ms().into());
    let compacting = async {
        let mut listener = thread.lease.listen(thread.attachment.id);
        let mut answer = pin!(thread.lease.call_within::<Answer>(limit, "session.history.compact", request));
        let mut cause = None;
        let answer = loop {
            let signal = tokio::select! {
                biased;
                Some(signal) = listener.signals.recv() => signal,
                answer = &mut answer => break answer,
            };
            let Signal::ProviderSaid(complaint) = signal else { continue };
            let failure =
                admitted.classify(&Complaint { message: admitted.redactor.redact(&complaint.message), ..complaint });
            // The runtime would send the same request five times more.
            if admitted.guest.refusals_after_compaction(&binding.refusals, Err(Some(&failure)))?.fresh_thread.is_some()
            {
                return Ok(Compaction::Failed(failure));
            }
            cause = Some(failure);
        };
        drop(listener);
        let failed = |why: &str| Compaction::Failed(ErrorCode::CompactionFailed.because(why));
        Ok(match answer {
            Ok(Answer {
                success: true,
                tokens_removed,
                messages_removed,
                summary_content: summary,
                context_window,
            }) => {
                thread.attachment.save().await.map_err(|error| admitted.explain(error))?;
                if let Some(Window { current_tokens, token_limit: Some(limit) }) = context_window {
                    let used = current_tokens.saturating_add_signed(tokens_removed);
                    binding.partial_summary |= admitted.guest.summary_is_partial(used, limit)?;
                }
                let tokens_after = context_window.map(|window| window.current_tokens);
                Compaction::Done(Verdict::Done { summary, tokens_removed, messages_removed, tokens_after })
            }
            Ok(_) => failed("the runtime gave no summary"),
            Err(error) if error.says("nothing to compact") => Compaction::Skipped("nothing_to_compact"),
            Err(RuntimeError::Silent(_)) => failed("it did not end within compactionTimeoutMs"),
            Err(error @ RuntimeError::Refused(_)) => {
                Compaction::Failed(cause.unwrap_or_else(|| admitted.explain(error)))
            }
            Err(error) => return Err(error.into()),
        })
    };
    let unfinished = match interrupts.allow(compacting).await {
        Ok(finished @ (Compaction::Done(_) | Compaction::Skipped(_))) => return Ok(finished),
        unfinished => unfinished,
    };
    let abort = thread.attachment.call("session.history.abortManualCompaction", json!({}));
    let _ = tokio::time::timeout(ABORT_TIMEOUT, abort).await;
    thread.attachment.doubt();
    unfinished
}

/// None if the thread is lost.
async fn reopen(
    admitted: &mut Admitted<'_>,
    blueprint: &Blueprint<'_>,
    chat: &ChatLock,
    binding: &Binding,
) -> Result<Option<Thread>> {
    let mut thread = Thread::take(admitted, blueprint, binding.thread, Some(chat)).await?;
    // A compaction is given no tools or system prompt, so a thread that has them keeps them.
    if !thread.attachment.is_attached() {
        let settings = blueprint.settings(admitted, &binding.memory)?;
        if let Err(failure) = thread.resume(admitted, blueprint, &settings).await {
            return if admitted.guest.blames_thread(&failure)? { Ok(None) } else { Err(failure) };
        }
    }
    // A thread that is behind is caught up by its next turn, which has the transcript.
    thread.reconcile(binding).await.map_err(|error| admitted.explain(error))?;
    if admitted.byok.is_none() {
        // Until a turn has run, a resumed thread does not know which model `auto` stands for.
        thread.attachment.call("session.model.list", json!({})).await.map_err(|error| admitted.explain(error))?;
    }
    Ok(Some(thread))
}
