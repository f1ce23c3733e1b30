//! One attempt, from the host's call to its result.

mod admission;
mod compact;
mod drive;
mod images;
mod incognito;
mod keeper;
mod line;
mod mirror;
mod models;
mod opening;
mod registry;
mod report;
mod reset;
mod thread;
mod warm;

use std::sync::Arc;

use uuid::Uuid;

pub use self::admission::{Admitted, home};
pub use self::compact::compact;
use self::drive::Drive;
pub use self::incognito::Incognito;
use self::keeper::{Keeper, erase_threads};
use self::line::Line;
use self::mirror::Mirror;
pub use self::models::models;
use self::opening::{Opened, Opener};
pub use self::registry::Registry;
use self::registry::Ticket;
use self::report::Report;
pub use self::reset::reset;
use self::thread::Blueprint;
pub use self::warm::warm;
use crate::component::Component;
use crate::component::wit::threads::Stored;
use crate::component::wit::turn::{Interruption, Outcome};
use crate::component::wit::types::Message;
use crate::failure::{Failure, Result};
use crate::harness::Harness;
use crate::host::Host;
use crate::protocol::{self, Attempt, AttemptResult, Event};
use crate::runtime::user_message;
use crate::store::{ChatLock, ScratchThread};

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

pub async fn run(harness: &Harness, host: Host, mut params: Attempt, ticket: Result<Ticket>) -> AttemptResult {
    let mut report = Report::default();
    let mut component = harness.components.current();
    let ended = async {
        let mut ticket = ticket?;
        ticket.turn_comes_uninterrupted().await?;
        component = harness.components.current();
        report.said = Incognito::is_needed_by(&params).then(|| harness.incognito.take(&params));
        let history = params.history.take().map(opening::for_guest).or_else(|| report.said.clone());
        let ended = converse(harness, &component, &host, &params, history, &mut ticket, &mut report).await;
        if let Some(said) = report.said.take() {
            harness.incognito.put(&params, said);
        }
        ended
    }
    .await;

    let fault = report::fault(&ended);
    if fault.is_some() || ended.is_ok() {
        harness.components.report(&component, fault.map(|fault| fault.message.as_str()));
    }
    let result = report.into_result(ended, component.identity.clone());
    if let Some(error) = &result.error {
        tracing::warn!("the turn failed with {}: {}", error.code, error.message);
    }
    harness.ledger.lock().record(&params.agent_id, &params.run_id, &result);
    result
}

/// Holds the chat for the length of a turn, and leaves its files in order however the turn ends.
async fn converse(
    harness: &Harness,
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
        let lock = ChatLock::acquire(&home, &params.session_id, harness.config.lock_timeout());
        (Some(interrupts.allow(lock).await?), None)
    };
    let (binding, stored) = chat.as_ref().map_or(Ok((None, Stored::Ephemeral)), ChatLock::binding)?;
    let outbox = chat.as_ref().map(ChatLock::outbox);
    let history_lags = outbox.as_ref().is_some_and(|outbox| !outbox.backlog.is_empty());
    let mut mirror = interrupts.allow(async { Ok(Mirror::start(host.clone(), params, outbox).await) }).await?;

    let fresh_id = scratch.as_ref().map_or_else(Uuid::new_v4, |scratch| scratch.id);
    let (chat, binding) = (chat.as_ref(), binding.as_ref());
    let mut opener = Opener { host, blueprint: &blueprint, chat, binding, stored, history, history_lags, fresh_id };
    let mut keeper = None;
    let ended = async {
        let (mut opened, mut line) = send_prompt(&mut opener, &mut admitted, ticket, report).await?;
        keeper = chat.map(|chat| Keeper::new(chat, &blueprint.key, opened.thread.attachment.id, binding));
        for notice in blueprint.offer.notices.iter().cloned().chain(opened.notices) {
            report.notify(host, notice).await;
        }
        let drive = Drive {
            admitted: &mut admitted,
            blueprint: &blueprint,
            host,
            attachment: &opened.thread.attachment,
            line: &mut line,
            mirror: &mut mirror,
            keeper: keeper.as_mut(),
            report,
            pending: Default::default(),
        };
        let outcome = drive.run(opened.plan, ticket).await;
        line.settle(&mut opened.thread.attachment).await;
        if outcome.is_err() {
            // The guest may not have recorded the turn, and a reload cuts what the binding does not know.
            opened.thread.attachment.doubt();
        }
        if opened.thread.lease.is_alive() {
            opened.thread.lease.vouch();
        }
        Ok(outcome?)
    }
    .await;

    ticket.steering.close();
    report.unsent = mirror.finish().await;
    if let Some(keeper) = &mut keeper {
        keeper.flush().await;
        if let Some(complaint) = keeper.complaint() {
            report.notify(host, complaint).await;
        }
    }
    // A fresh thread that never made it into the binding is of no use to anyone.
    let unwanted = keeper.and_then(Keeper::into_expired).unwrap_or_else(|| vec![fresh_id]);
    if let Err(failure) = erase_threads(harness, &home, unwanted).await {
        tracing::warn!("a thread could not be erased: {}", failure.message);
    }
    ended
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
