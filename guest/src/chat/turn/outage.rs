//! Waits out a model call's passing fault, which the rest of the turn hears of only if the wait is given up.
//!
//! The runtime retries some faults by itself, up to five times. When it stops, it is told to go on from the thread as it
//! is, so no prompt is repeated and no tool runs twice. On BYOK the proxy also holds back each try until it is due.

use crate::bindings::wit::chat::{Action, Interruption, Pace, Query};
use crate::chat::events::Event;
use crate::chat::retries::{MAX_WAIT_BEFORE_FALLBACK_MS, Retries, is_transient, is_used_up};
use crate::chat::shim::Shim;
use crate::types::{ErrorCode, Failure};

/// The runtime waits this long for a `Retry-After`, and tells nobody how long that will be.
const MAX_RUNTIME_WAIT_MS: u64 = 180_000;
/// Only the runtime's own error, which follows that of the call, says when a subscription's limit resets.
const ERROR_GRACE_MS: u64 = 250;
/// The grace is short lest the runtime try again. With a limit that is used up, a try costs nothing, and the time matters.
const USED_UP_GRACE_MS: u64 = 1_500;

pub struct Outage<'a> {
    shim: &'a Shim,
    retries: Retries<'a>,
    is_byok: bool,
    fault: Option<Fault>,
    /// The only alarm that still counts.
    alarm: Option<u32>,
    /// The proxy forwards no call before this.
    held_until: u64,
    /// Whether the model has written anything in its current call.
    call_had_output: bool,
}

struct Fault {
    failure: Failure,
    stage: Stage,
    /// When the next try may begin.
    due_at: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The runtime may try again by itself. `counts` says whether that uses up one of the turn's retries.
    Failed {
        counts: bool,
        give_up_at: Option<u64>,
    },
    /// The turn ends at `due_at`, or with the runtime's error if that comes first.
    GivingUp,
    /// The runtime has given up, and is about to go idle.
    Stopping,
    Idle,
    /// The runtime has been told to go on.
    Continued,
    /// The next try has begun, though the proxy may still hold it back.
    Retrying,
}

impl<'a> Outage<'a> {
    pub fn new(shim: &'a Shim, retries: Retries<'a>, is_byok: bool) -> Self {
        Self { shim, retries, is_byok, fault: None, alarm: None, held_until: 0, call_had_output: false }
    }

    /// Gives None for an event of a fault that is being waited out, and an interruption when the wait is given up.
    pub async fn filter(&mut self, event: Event, replay_safe: bool) -> Option<Event> {
        match (&event, self.fault.as_ref().map(|fault| fault.stage)) {
            (Event::CallFailed { failure, is_from_proxy }, _) if *is_from_proxy || is_transient(failure) => {
                self.on_call_failed(failure.clone(), replay_safe).await;
                return None;
            }
            (Event::Error { failure, reset }, _) if self.on_error(failure, reset.as_deref(), replay_safe).await => {
                return None;
            }
            (Event::Alarm(number), _) if self.alarm == Some(*number) => {
                return self.on_alarm().await.err().map(Interruption::Failure).map(Event::Interrupted);
            }
            (Event::Idle { aborted: false }, Some(Stage::Stopping)) => {
                self.enter(Stage::Idle);
                return None;
            }
            (Event::Idle { aborted: false }, Some(Stage::Idle | Stage::Continued | Stage::GivingUp)) => return None,
            (Event::CallStarted, Some(stage)) if stage != Stage::GivingUp => {
                if let Stage::Failed { counts: true, .. } = stage {
                    self.retries.count();
                }
                self.enter(Stage::Retrying);
            }
            (Event::Text(_) | Event::Reasoning(_), _) => self.call_had_output = true,
            (Event::CallCompleted, stage) => {
                self.retries.end_outage();
                self.call_had_output = false;
                if stage.is_some() {
                    self.set(None);
                }
            }
            (Event::CallFailed { .. }, Some(_)) => self.set(None),
            _ => {}
        }
        Some(event)
    }

    async fn on_call_failed(&mut self, failure: Failure, replay_safe: bool) {
        let due_at = if is_transient(&failure) { self.plan(&failure, replay_safe).await } else { None };
        let now = self.shim.elapsed_ms();
        // On a subscription the runtime sets the pace, and its quick tries would use up the count early in an outage.
        // There they count only if they may cost something.
        let may_cost = std::mem::take(&mut self.call_had_output) || failure.code == ErrorCode::RateLimited;
        let may_fall_back = !self.is_byok && replay_safe && self.retries.has_fallback();
        let give_up_at = may_fall_back.then_some(now + MAX_WAIT_BEFORE_FALLBACK_MS);
        let stage = due_at.map_or(Stage::GivingUp, |_| Stage::Failed { counts: may_cost || self.is_byok, give_up_at });
        self.held_until = due_at.unwrap_or(now + MAX_RUNTIME_WAIT_MS);
        let awaits_reset = !self.is_byok && failure.code == ErrorCode::RateLimited && is_used_up(&failure);
        let grace = if awaits_reset { USED_UP_GRACE_MS } else { ERROR_GRACE_MS };
        self.set(Some(Fault { failure, stage, due_at: due_at.unwrap_or(now + grace) }));
    }

    /// Gives false if the error is not transient.
    async fn on_error(&mut self, error: &Failure, reset: Option<&str>, replay_safe: bool) -> bool {
        let reset = reset.filter(|_| !self.is_byok);
        let with_reset = |failure: Failure| match reset {
            Some(reset) => Failure { message: format!("{} (wait for the {reset})", failure.message), ..failure },
            None => failure,
        };
        // The call's own error is preferred, because the runtime replaces the provider's words.
        let (failure, due_at) = match self.fault.take() {
            Some(Fault { stage: Stage::GivingUp, failure, .. }) => (with_reset(failure), None),
            Some(Fault { stage: Stage::Failed { .. }, failure, due_at }) if reset.is_none() => (failure, Some(due_at)),
            fault => {
                let failure = match fault {
                    Some(Fault { stage: Stage::Failed { .. }, failure, .. }) => with_reset(failure),
                    _ => error.clone(),
                };
                if !is_transient(&failure) {
                    return false;
                }
                let due_at = self.plan(&failure, replay_safe).await;
                (failure, due_at)
            }
        };
        let stage = if due_at.is_some() { Stage::Stopping } else { Stage::GivingUp };
        self.set(Some(Fault { failure, stage, due_at: due_at.unwrap_or_default() }));
        true
    }

    async fn on_alarm(&mut self) -> Result<(), Failure> {
        if let Some(fault) = self.fault.take_if(|fault| fault.stage != Stage::Idle) {
            return Err(fault.failure);
        }
        self.enter(Stage::Continued);
        self.retries.count();
        self.shim.ask(Query::TryAgain).await.map(drop)
    }

    async fn plan(&mut self, failure: &Failure, replay_safe: bool) -> Option<u64> {
        let now = self.shim.elapsed_ms();
        self.retries.plan(failure, replay_safe).await.map(|wait| now.saturating_add(wait))
    }

    fn enter(&mut self, stage: Stage) {
        let fault = self.fault.take().map(|fault| Fault { stage, ..fault });
        self.set(fault);
    }

    /// Tells the shim what the fault's new stage asks of it.
    fn set(&mut self, fault: Option<Fault>) {
        let until = |time: u64| time.saturating_sub(self.shim.elapsed_ms());
        let (mut alarm_at, mut pace) = (None, Pace { hold_ms: until(self.held_until), silent_ms: 0, steering: true });
        if let Some(Fault { failure, stage, due_at }) = &fault {
            alarm_at = match stage {
                Stage::Failed { give_up_at, .. } => *give_up_at,
                Stage::GivingUp | Stage::Idle => Some(*due_at),
                Stage::Stopping | Stage::Continued | Stage::Retrying => None,
            };
            let runtime_waits = matches!(stage, Stage::Failed { .. }) && failure.status.is_some();
            pace.silent_ms = until(*due_at).saturating_add(if runtime_waits { MAX_RUNTIME_WAIT_MS } else { 0 });
            // A message that reached the runtime in these stages would start a model call before its time.
            pace.steering = !matches!(stage, Stage::GivingUp | Stage::Stopping | Stage::Idle);
        }
        self.shim.act(Action::SetPace(pace));
        (self.alarm, self.fault) = (alarm_at.map(|at| self.shim.set_alarm(until(at))), fault);
    }
}
