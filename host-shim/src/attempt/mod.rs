//! One attempt, from the host's call to its result.

mod admission;
mod compact;
mod conversation;
mod drive;
mod erase;
mod history;
mod hooks;
mod images;
mod incognito;
mod keeper;
mod line;
mod mirror;
mod models;
mod opening;
mod registry;
mod report;
mod tail;
mod thread;
mod warm;

use std::sync::Arc;

use tracing::Instrument;

pub use self::admission::{Admitted, home};
pub use self::compact::compact;
use self::conversation::converse;
pub use self::erase::{prune, reset};
pub use self::incognito::Incognito;
use self::incognito::Remembered;
pub use self::models::models;
pub use self::registry::Registry;
use self::registry::Ticket;
use self::report::Report;
pub use self::warm::warm;
use crate::failure::{Failure, Result};
use crate::harness::Harness;
use crate::host::Host;
use crate::protocol::{Attempt, AttemptResult};
use crate::wit::turn::Interruption;

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

/// An interrupted attempt gets its result in time even if it is stuck in a call to the disk or the component.
pub async fn run(harness: Arc<Harness>, host: Host, params: Attempt, ticket: Result<Ticket>) -> AttemptResult {
    let Ok(interrupts) = ticket.as_ref().map(|ticket| ticket.interrupts.clone()) else {
        return run_to_end(harness, host, params, ticket).await;
    };
    let attempt = tokio::spawn(run_to_end(harness.clone(), host.clone(), params, ticket).in_current_span());
    tokio::select! {
        result = attempt => result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())),
        interruption = interrupts.last_moment() => {
            tracing::warn!("the turn did not stop in time, and is left to end by itself");
            host.mute();
            Report::of_stuck_attempt().into_result(Err(interruption), harness.components.current().identity.clone())
        }
    }
}

async fn run_to_end(harness: Arc<Harness>, host: Host, mut params: Attempt, ticket: Result<Ticket>) -> AttemptResult {
    let mut report = Report::default();
    let mut component = harness.components.current();
    let ended = async {
        let mut ticket = ticket?;
        ticket.turn_comes_uninterrupted().await?;
        component = harness.components.current();
        if params.is_incognito() {
            let Remembered { messages, refusals } = harness.incognito.take(&params);
            (report.said, report.refusals) = (Incognito::keeps_messages_of(&params).then_some(messages), refusals);
        }
        let history = params.history.take().map(history::for_guest).or_else(|| report.said.clone());
        let ended = converse(&harness, &component, &host, &params, history, &mut ticket, &mut report).await;
        if params.is_incognito() {
            let messages = report.said.take().unwrap_or_default();
            harness.incognito.put(&params, Remembered { messages, refusals: report.refusals.clone() });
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
