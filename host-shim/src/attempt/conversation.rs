//! Holds a chat for the length of a turn, and leaves its files in order however the turn ends.

use std::sync::Arc;

use tracing::Instrument;
use uuid::Uuid;

use super::admission::Admitted;
use super::drive::{Drive, Pending};
use super::erase::{erase_replaced, erase_threads};
use super::history::History;
use super::keeper::Keeper;
use super::line::Line;
use super::mirror::Mirror;
use super::opening::{Opened, Opener};
use super::registry::{Ticket, chat_of};
use super::report::Report;
use super::thread::Blueprint;
use crate::component::Component;
use crate::failure::{ErrorCode, Failure, Result};
use crate::harness::Harness;
use crate::host::Host;
use crate::protocol::{self, Attempt, Event};
use crate::runtime::user_message;
use crate::store::{ChatDir, ChatLock, Home, ScratchThread};
use crate::wit::threads::Stored;
use crate::wit::turn::{Ending, Interruption, Outcome};
use crate::wit::types::Message;

pub async fn converse(
    harness: &Arc<Harness>,
    component: &Arc<Component>,
    host: &Host,
    params: &Attempt,
    history: Option<Vec<Message>>,
    ticket: &mut Ticket,
    report: &mut Report,
) -> Result<Outcome, Interruption> {
    let interrupts = ticket.interrupts.clone();
    let mut admitted = Admitted::new(harness, component, params)?;
    let blueprint = interrupts.allow(Blueprint::new(&mut admitted, params)).await?;

    let home = admitted.home.clone();
    let (chat, scratch) = if params.ephemeral == Some(true) {
        (None, Some(ScratchThread::new(&home).map_err(|error| home.unusable(error))?))
    } else {
        (Some(interrupts.allow(lock_for_turn(harness, &home, params)).await?), None)
    };
    harness.housekeeping.note_home(&home);
    let (binding, stored) = chat.as_ref().map_or(Ok((None, Stored::Ephemeral)), ChatLock::binding)?;
    let (mut mirror, left_over) = interrupts.allow(Mirror::start(host.clone(), params, chat.as_ref())).await?;

    let fresh_id = scratch.as_ref().map_or_else(Uuid::new_v4, |scratch| scratch.id);
    if let Some(binding) = &binding {
        report.refusals = binding.refusals.clone();
    }
    let mut opener = Opener {
        host,
        blueprint: &blueprint,
        chat: chat.as_ref(),
        binding,
        stored,
        refusals: report.refusals.clone(),
        history: History::new(history, left_over),
        fresh_id,
        reason: None,
    };
    let mut keeper = None;
    let ended = async {
        let (Opened { mut thread, plan, text, unanswered, notices, .. }, mut line) =
            send_prompt(&mut opener, &mut admitted, ticket, report).await?;
        let (id, binding) = (thread.attachment.id, opener.binding.as_ref());
        keeper = opener.chat.map(|chat| Keeper::new(chat, &blueprint.key, id, plan.before.clone(), binding));
        for notice in blueprint.offer.notices.iter().cloned().chain(notices) {
            report.notify(host, notice).await;
        }
        let drive = Drive {
            admitted: &mut admitted,
            blueprint: &blueprint,
            host,
            attachment: &thread.attachment,
            line: &mut line,
            mirror: &mut mirror,
            keeper: keeper.as_mut(),
            report,
            settings_changed: opener.settings_changed(),
            pending: Pending::after(unanswered),
        };
        let outcome = drive.run(plan, text.len(), ticket).await;
        let last_event = line.settle(&mut thread.attachment, &interrupts).await;
        if needs_reload(&outcome) {
            thread.attachment.doubt();
        }
        if let Some(keeper) = &mut keeper {
            // A guest that failed may not have recorded the turn.
            keeper
                .close(last_event.filter(|_| outcome.is_ok()), outcome.is_ok().then(|| report.refusals.clone()))
                .await;
            if let Some(complaint) = keeper.complaint() {
                thread.attachment.set_reconciled(false);
                report.notify(host, complaint).await;
            }
        }
        if thread.lease.is_alive() {
            thread.lease.mark_healthy();
        }
        Ok(outcome?)
    }
    .await;

    ticket.steering.close();
    report.unsent = mirror.finish(&interrupts).await;
    // A fresh thread that never made it into the binding is of no use to anyone.
    let unwanted = keeper.and_then(Keeper::into_expired).unwrap_or_else(|| vec![fresh_id]);
    let key = params.session_key.as_ref().filter(|_| chat.is_some()).map(|key| format!("{}/{key}", chat_of(params).0));
    let erasing = erase_unwanted(harness.clone(), ChatDir::new(&home, &params.session_id), unwanted, key);
    interrupts.wind_down(tokio::spawn(erasing.in_current_span())).await;
    ended
}

async fn lock_for_turn(harness: &Harness, home: &Home, params: &Attempt) -> Result<ChatLock> {
    let lock = harness.lock(home, &params.session_id).await?;
    if harness.pending_writes.is_full(home) {
        let home = home.path().display();
        return Err(ErrorCode::HomeUnusable.because(format_args!(
            "copilotHome {home} takes no more data, and too much already waits in memory; free some space"
        )));
    }
    Ok(lock)
}

/// The runtime meets an overflow with a recovery of its own. Once that is aborted, the thread refuses every prompt.
fn needs_reload(outcome: &Result<Outcome>) -> bool {
    matches!(
        outcome,
        Err(_) | Ok(Outcome { ending: Ending::Failed(Failure { code: ErrorCode::ContextOverflow, .. }), .. })
    )
}

async fn erase_unwanted(harness: Arc<Harness>, chat: ChatDir, threads: Vec<Uuid>, session_key: Option<String>) {
    let mut erased = erase_threads(&harness, &chat, threads).await;
    if let Some(key) = session_key {
        erased = erased.and(erase_replaced(&harness, &chat, &key).await);
    }
    if let Err(failure) = erased {
        tracing::warn!("a thread could not be erased: {}", failure.message);
    }
}

/// Sends the prompt once. Only a runtime that says it has no such thread, and so took nothing, is sent it again.
async fn send_prompt(
    opener: &mut Opener<'_>,
    admitted: &mut Admitted<'_>,
    ticket: &Ticket,
    report: &mut Report,
) -> Result<(Opened, Line), Interruption> {
    loop {
        let mut opened = ticket.interrupts.allow(opener.open(admitted)).await?;
        let attachment = &mut opened.thread.attachment;
        let thread = protocol::Thread { id: attachment.id, how: opened.how, reason: opened.plan.reason.clone() };
        report.thread = Some(thread.clone());

        let mut line = Line::open(attachment, admitted.redactor.clone());
        let message = user_message(&opened.text, opener.blueprint.params.images.as_deref().unwrap_or_default());
        let sent = line.send(attachment.call("session.send", message), &ticket.interrupts).await;
        match sent {
            Err(error) if !line.shows_a_prompt() => {
                attachment.doubt();
                if opened.how != protocol::How::Attached || !error.says("session not found") {
                    return Err(admitted.explain(error).into());
                }
            }
            _ => {
                report.prompt_accepted = true;
                opener.host.emit(Event::Accepted { thread }).await;
                return Ok((opened, line));
            }
        }
    }
}
