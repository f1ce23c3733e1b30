//! Counts a turn's retries, and asks the guest how long to wait before each.

use futures_util::FutureExt;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use super::Caller;
use crate::component::Guest;
use crate::failure::{Failure, Result};
use crate::interrupt::Interruption;
use crate::protocol::Event;
use crate::wit::retries::Outage;

pub struct Retries {
    caller: Caller,
    /// The host's own limit.
    max: Option<u32>,
    made: u32,
    /// The first failure since the last successful model call.
    outage_began: Option<Instant>,
    /// The host's answer, which is asked for once in an outage.
    host_has_fallback: Option<bool>,
}

impl Retries {
    pub fn new(caller: Caller, max: Option<u32>) -> Self {
        Self { caller, max, made: 0, outage_began: None, host_has_fallback: None }
    }

    pub fn count(&mut self) {
        self.made += 1;
    }

    pub fn end_outage(&mut self) {
        (self.outage_began, self.host_has_fallback) = (None, None);
    }

    /// Whether the host has said that something else could serve the turn.
    pub fn has_fallback(&self) -> bool {
        self.host_has_fallback == Some(true)
    }

    /// When the next try after this transient failure is due, or None if the turn should give up.
    pub async fn plan(&mut self, guest: &mut Guest, failure: &Failure, replay_safe: bool) -> Result<Option<Instant>> {
        let (Caller { host, interrupts }, now) = (self.caller.clone(), Instant::now());
        if self.max.is_some_and(|max| self.made >= max) {
            return Ok(None);
        }
        if replay_safe && self.host_has_fallback.is_none() {
            self.host_has_fallback = interrupts.run(async { Ok(host.has_fallback(failure.code).await) }).await.ok();
        }
        let outage = Outage {
            retries: self.made,
            elapsed_ms: (now - *self.outage_began.get_or_insert(now)).as_millis() as u64,
            has_fallback: replay_safe && self.has_fallback(),
            random: f64::from(Uuid::new_v4().as_bytes()[0]) / f64::from(u8::MAX),
        };
        let due_at = guest.retry_delay(failure, outage)?.and_then(|delay| now.checked_add(delay));
        let Some(due_at) = due_at.filter(|&due_at| !interrupts.times_out_by(due_at)) else { return Ok(None) };
        let delay = due_at - now;
        tracing::warn!("retrying in about {delay:.1?}: {}", failure.message);
        host.emit(Event::Retrying { code: failure.code.slug(), delay_ms: delay.as_millis() as u64 }).await;
        Ok(Some(due_at))
    }

    /// For a step before the prompt is sent. Succeeds when it is time to try that step again.
    pub async fn wait_out(&mut self, guest: &mut Guest, interruption: Interruption) -> Result<(), Interruption> {
        let Interruption::Failure(failure) = &interruption else { return Err(interruption) };
        let due_at = if guest.is_transient(failure)? { self.plan(guest, failure, true).await? } else { None };
        let wait = sleep_until(due_at.ok_or(interruption)?);
        self.count();
        self.caller.interrupts.run(wait.map(Ok)).await
    }
}
