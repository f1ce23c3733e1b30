//! A turn from its accepted prompt to its outcome.

mod calls;
mod checkpoints;
mod compaction;
mod cutoff;
mod entities;
mod failures;
mod machine;
mod normalize;
mod outage;
mod policies;
mod questions;
mod replies;
mod stream;
mod tail;
mod transcript_queue;
mod usage;
mod window;

use self::checkpoints::End;
use self::machine::{Machine, Phase};
use self::normalize::Normalizer;
use self::outage::Outage;
use self::policies::ReplyFilter;
use self::tail::Tail;
use super::events::EventReader;
use super::open::Opened;
use super::retries::Retries;
use super::shim::ask;
use super::thread::Thread;
use super::thread::refusals::{self, EndedTurn};
use crate::bindings::wit::chat::{Ending, Outcome, Prompt, Query, ThreadState};
use crate::log;
use crate::types::ErrorCode;

pub async fn run(thread: &Thread<'_>, prompt: &Prompt, opened: Opened, retries: Retries<'_>) -> Outcome {
    let mut events = EventReader::new(&thread.setup.admitted.account.label);
    let mut machine = Machine::new(thread, prompt, &opened);
    let ending = follow(thread, &mut events, &mut machine, retries).await;
    let failure = if let Ending::Failed(failure) = &ending { Some(failure) } else { None };
    let overflowed = failure.is_some_and(|failure| failure.code == ErrorCode::ContextOverflow);
    let Machine { phase, has_effects, replies, calls, transcript, mut checkpoints, .. } = machine;
    let later = stop(thread, &mut events, &checkpoints.tail, overflowed).await;

    let (text, tail) = (replies.text(), &checkpoints.tail);
    let is_silent_reply = prompt.silent_replies.iter().any(|silent| silent == text.trim());
    let is_one_exchange = !opened.has_recap && tail.user_messages.len() == 1 && !calls.scheduler.has_started();
    let ended = EndedTurn {
        failure,
        prompt: &opened.content,
        replied: has_effects && tail.replies > 0,
        unanswered: &transcript.unanswered,
        earlier_reply: opened.before.memory.position.reply_key.clone(),
        settings_changed: opened.settings_changed,
        recap_bytes: calls.window.recap_bytes(),
    };
    if phase != Phase::Sent {
        let end = End {
            later: &later,
            is_kept: has_effects || failure.is_none(),
            is_disposable: prompt.forget_if_silent && is_silent_reply && is_one_exchange,
            refusals: refusals::after_turn(thread.refusals.clone(), &ended),
        };
        checkpoints.save_end(&transcript, end);
    }
    if later.has_compacted {
        save_compaction(thread).await;
    }
    Outcome {
        ending,
        has_effects,
        compact_and_retry: overflowed && !has_effects,
        is_silent: is_silent_reply || text.trim().is_empty(),
        text,
        model: replies.usage.model,
        context_tokens: replies.usage.context_tokens,
        reasoning_tokens: replies.usage.reasoning_tokens,
    }
}

/// Passes each event through the wait for faults, the normalizer and the policies to the machine, until that ends.
async fn follow(
    thread: &Thread<'_>,
    events: &mut EventReader<'_>,
    machine: &mut Machine<'_>,
    retries: Retries<'_>,
) -> Ending {
    let Thread { shim, setup, .. } = thread;
    let mut outage = Outage::new(shim, retries, setup.admitted.route.is_some());
    let mut normalizer = Normalizer::new(&(&setup.options).into());
    let mut policies = ReplyFilter::new(shim, &setup.text_policies);
    loop {
        let Some(event) = events.read(shim.next().await) else { continue };
        let tail = &mut machine.checkpoints.tail;
        tail.record(&event);
        let event = match tail.user_messages.len() {
            // A fault before the prompt is left over from an earlier turn.
            0 => Some(event),
            messages => outage.filter(event, messages == 1 && tail.replies == 0 && !machine.has_effects).await,
        };
        let Some(event) = event else { continue };
        let events = policies.apply(normalizer.apply(event)).await;
        if let Some(ending) = events.into_iter().find_map(|event| machine.handle(event)) {
            return ending;
        }
    }
}

/// Stops the runtime, and says what the thread's next use must do. Gives the tail with the events that came too late.
async fn stop(thread: &Thread<'_>, events: &mut EventReader<'_>, tail: &Tail, overflowed: bool) -> Tail {
    let was_busy = ask!(thread.shim, Query::Stop => Flag).unwrap_or(true);
    let mut later = tail.clone();
    std::iter::from_fn(|| thread.shim.try_next())
        .filter_map(|input| events.read(input))
        .for_each(|it| later.record(&it));

    // An abort can take steering or a new reply out of the runtime's memory, though it stays in the thread's file. It
    // can also miss steering that is still queued, which the next turn would then take for its own prompt.
    let abort_is_unclean = was_busy && (later.was_steered || tail.reply_is_new || later.replies > tail.replies);
    // After an overflow the runtime starts its own recovery. Once that is aborted, the thread refuses every prompt.
    if abort_is_unclean || overflowed || later.is_compacting || later.user_messages.len() > tail.user_messages.len() {
        thread.set_state(ThreadState::Dirty);
    }
    later
}

/// This follows the binding's last save, since that says whether the user has yet to be told of the compaction.
async fn save_compaction(thread: &Thread<'_>) {
    match thread.shim.ask(Query::SaveThread).await {
        // Until it loads the thread again, the runtime will not compact in the same round of a later turn, so a chat
        // without tool calls would lose its early messages instead.
        Ok(_) => thread.set_state(ThreadState::Stale),
        Err(failure) => log::write(log::Level::Warn, &format!("a compaction was not saved: {}", failure.message)),
    }
}
