//! The recap, which tells a thread of the messages that it has not seen.

mod notices;
mod quote;

use std::borrow::Cow;

use serde_json::Value;

use self::notices::Recapped;
pub use self::notices::{PARTIAL_SUMMARY, summary_is_partial};
use super::thread::{History, Plan, Thread, withheld};
use crate::bindings::wit::chat::{Message, Notice, Place, Prompt, TextPolicies};
use crate::types::Failure;
use crate::{content, tokens};

/// The runtime compacts a thread that fills four fifths of the window, and a fresh thread should start below that.
const DEFAULT_SHARE: f64 = 0.7;
/// Even in a full window, the model is told the last few messages.
const MIN_TOKENS: usize = 500;

/// Gives the recap, if there is anything to quote, and the notices about history that the model lacks.
pub async fn write(
    thread: &Thread<'_>,
    prompt: &Prompt,
    content: &Value,
    plan: &Plan,
    history: &History,
    settings_changed: bool,
) -> Result<(Option<String>, Vec<Notice>), Failure> {
    let mut unseen = Cow::Borrowed(plan.unseen(history));
    let replies = unseen.iter().filter(|message| message.role == "assistant").count();
    let withheld = withheld::withhold(&thread.refusals, &mut unseen);
    // Another model may have room for what was too long.
    let limit = thread.refusals.recap_bytes.filter(|&bytes| bytes == 0 || !settings_changed);
    let room =
        room(thread, prompt, content).min(limit.map_or(usize::MAX, |bytes| tokens::usual(bytes.into()) as usize));
    let mut recap = None;
    if room > 0 && !unseen.is_empty() {
        if thread.setup.text_policies != TextPolicies::Absent {
            rewrite(thread, unseen.to_mut(), room).await?;
        }
        recap = quote::write(&unseen, room);
    }
    let notices = notices::explain(&Recapped {
        reason: plan.reason.as_deref(),
        // A fresh thread has missed nothing, although the host may project replies into it.
        missed_replies: replies > 0 && !plan.fresh,
        is_whole: recap.as_ref().map(|recap| recap.is_whole),
        withheld,
        history_missing: history.is_missing,
        partial_summary: !plan.fresh && thread.bound.as_ref().is_ok_and(|binding| binding.partial_summary),
    });
    Ok((recap.map(|recap| recap.text), notices))
}

/// The tokens that a recap may take: a share of what the system prompt, the tools and the prompt leave of the model's
/// prompt limit. That limit already leaves room for the answer.
fn room(thread: &Thread, prompt: &Prompt, content: &Value) -> usize {
    let tools = thread.tools.offer.declarations.iter();
    let tools: usize = tools.map(|tool| tool.wire_name.len() + tool.description.len() + tool.parameters.len()).sum();
    let images = content::images(content).count();
    let bytes = thread.setup.system_prompt_bytes + prompt.bytes + tools as u64;
    let free =
        (thread.prompt_limit as usize).saturating_sub(tokens::at_most(bytes) as usize + images * tokens::PER_IMAGE);
    ((free as f64 * prompt.recap_share.unwrap_or(DEFAULT_SHARE)) as usize).max(MIN_TOKENS)
}

/// Puts the messages to the policies, newest first. Those that are too old to fit are not worth a policy's time, so they
/// lose their text.
async fn rewrite(thread: &Thread<'_>, mut messages: &mut [Message], room: usize) -> Result<(), Failure> {
    let least = |message: &Message| quote::fewest_tokens(message, room);
    let mut tokens = 0;
    // A policy may shorten the messages, which makes room for older ones.
    while tokens <= room && !messages.is_empty() {
        let mut planned = tokens;
        let fits = |message: &&Message| {
            let has_room = planned <= room;
            planned += least(message);
            has_room
        };
        let count = messages.iter().rev().take_while(fits).count();
        let batch;
        (messages, batch) = messages.split_at_mut(messages.len() - count);
        let contents = batch.iter_mut().map(|message| std::mem::take(&mut message.content)).collect();
        for (message, content) in batch.iter_mut().zip(thread.shim.rewrite(Place::Recap, contents).await?) {
            message.content = content;
            tokens += least(message);
        }
    }
    if matches!(thread.setup.text_policies, TextPolicies::Enforced(_)) {
        messages.iter_mut().for_each(|message| r#""…""#.clone_into(&mut message.content));
    }
    Ok(())
}
