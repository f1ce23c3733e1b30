//! A compaction that the host asks for.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::admission::Admitted;
use super::registry::Ticket;
use super::thread::{Blueprint, Thread};
use crate::component::wit::turn::Interruption;
use crate::failure::{ErrorCode, Failure, Result};
use crate::harness::Harness;
use crate::protocol::{Attempt, AttemptError, How};
use crate::runtime::RuntimeError;
use crate::store::{Binding, ChatLock};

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
    Done { summary: Option<String>, tokens_removed: i64, messages_removed: i64, tokens_after: Option<u64> },
    Skipped { reason: &'static str },
    Failed { error: AttemptError },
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
}

pub async fn compact(harness: &Harness, params: Attempt, ticket: Result<Ticket>) -> CompactResult {
    let verdict = async { try_compact(harness, &params, &ticket?).await }.await.unwrap_or_else(|interruption| {
        let failure = into_failure(interruption);
        tracing::warn!("a compaction failed with {}: {}", failure.code.slug(), failure.message);
        Verdict::Failed { error: failure.into() }
    });
    CompactResult { compacted: matches!(verdict, Verdict::Done { .. }), verdict }
}

fn into_failure(interruption: Interruption) -> Failure {
    match interruption {
        Interruption::Failure(failure) => failure,
        Interruption::Abort => ErrorCode::CompactionFailed.because("the compaction was aborted"),
    }
}

async fn try_compact(harness: &Harness, params: &Attempt, ticket: &Ticket) -> Result<Verdict, Interruption> {
    let interrupts = &ticket.interrupts;
    ticket.turn_comes_uninterrupted().await?;
    let mut admitted = Admitted::new(harness, &harness.components.current(), params)?;
    let lock = ChatLock::acquire(&admitted.home, &params.session_id, harness.config.lock_timeout());
    let chat = interrupts.allow(lock).await?;
    let (Some(binding), _) = chat.binding()? else { return Ok(Verdict::Skipped { reason: "missing_thread_binding" }) };
    let blueprint = interrupts.allow(Blueprint::new(&mut admitted, params)).await?;
    let Some(mut thread) = interrupts.allow(reopen(&mut admitted, &blueprint, &chat, &binding)).await? else {
        return Ok(Verdict::Skipped { reason: "stale_thread_binding" });
    };

    let mut request = json!({ "sessionId": binding.thread });
    if let Some(instructions) = params.instructions.as_deref().filter(|text| !text.trim().is_empty()) {
        request["customInstructions"] = instructions.into();
    }
    let limit = Duration::from_millis(harness.config.compaction_timeout_ms().into());
    let failed =
        |why: &str| Err(ErrorCode::CompactionFailed.because(format_args!("the compaction failed: {why}")).into());
    let verdict = match interrupts
        .allow(async { Ok(thread.lease.call_within::<Answer>(limit, "session.history.compact", request).await) })
        .await
    {
        Ok(Ok(Answer {
            success: true,
            tokens_removed,
            messages_removed,
            summary_content: summary,
            context_window,
        })) => Ok(Verdict::Done {
            summary,
            tokens_removed,
            messages_removed,
            tokens_after: context_window.map(|window| window.current_tokens),
        }),
        Ok(Ok(_)) => failed("the runtime gave no summary"),
        Ok(Err(error)) if error.says("nothing to compact") => {
            return Ok(Verdict::Skipped { reason: "nothing_to_compact" });
        }
        Ok(Err(RuntimeError::Silent(_))) => failed("it did not end within compactionTimeoutMs"),
        Ok(Err(RuntimeError::Refused(error))) => failed(&admitted.redactor.redact(&error.message)),
        Ok(Err(error)) => Err(Failure::from(error).into()),
        Err(interruption) => Err(interruption),
    };
    if verdict.is_ok() {
        thread.attachment.save().await.map_err(|error| admitted.explain(error))?;
    } else {
        let _ = tokio::time::timeout(
            ABORT_TIMEOUT,
            thread.attachment.call("session.history.abortManualCompaction", json!({})),
        )
        .await;
        thread.attachment.doubt();
    }
    if !matches!(verdict, Err(Interruption::Abort)) {
        let memory = admitted.guest.after_compaction(&binding.memory, verdict.is_ok())?;
        chat.bind(Binding { memory, cut_from: None, ..binding }).await?;
    }
    verdict
}

/// None if the chat's next turn would not continue this thread anyway.
async fn reopen(
    admitted: &mut Admitted<'_>,
    blueprint: &Blueprint<'_>,
    chat: &ChatLock,
    binding: &Binding,
) -> Result<Option<Thread>> {
    if binding.key != blueprint.key {
        return Ok(None);
    }
    let mut thread = Thread::take(admitted, blueprint, binding.thread, Some(chat)).await?;
    // A compaction is given no tools or system prompt, so a thread that has them keeps them.
    let how = if thread.attachment.is_attached() {
        How::Attached
    } else {
        let settings = blueprint.settings(admitted, &binding.memory)?;
        match thread.resume(admitted, blueprint, &settings).await {
            Ok(how) => how,
            Err(failure) if admitted.guest.blames_thread(&failure)? => return Ok(None),
            Err(failure) => return Err(failure),
        }
    };
    thread.cut_failed_turn(binding, how).await.map_err(|error| admitted.explain(error))?;
    if admitted.byok.is_none() {
        // Until a turn has run, a resumed thread does not know which model `auto` stands for.
        thread.attachment.call("session.model.list", json!({})).await.map_err(|error| admitted.explain(error))?;
    }
    Ok(Some(thread))
}
