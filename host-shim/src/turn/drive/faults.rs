//! Waits out a model call's passing fault, which the guest's turn hears of only if the wait is given up.
//!
//! The runtime retries some faults by itself, up to five times. When it stops, it is told to go on from the thread as it
//! is, so no prompt is repeated and no tool runs twice. On BYOK the proxy also holds back each try until it is due.

use std::time::Duration;

use tokio::time::Instant;

use super::Driver;
use crate::component::Input;
use crate::failure::{ErrorCode, Failure, Result};
use crate::proxy::Upstream;
use crate::wit::errors::Complaint;
use crate::wit::turn::Happening;

/// The runtime waits this long for a `Retry-After`, and tells nobody how long that will be.
const MAX_RUNTIME_WAIT: Duration = Duration::from_mins(3);
/// OpenClaw's limit on such a wait, for a turn that has a fallback.
const MAX_WAIT_WITH_FALLBACK: Duration = Duration::from_mins(1);
/// Only the runtime's own error, which follows that of the call, says when a subscription's limit resets.
const ERROR_GRACE: Duration = Duration::from_millis(250);

pub struct Fault {
    failure: Failure,
    stage: Stage,
    /// When the next try may begin.
    due_at: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The runtime may try again by itself. `counts` says whether that uses up one of the turn's retries.
    Failed {
        counts: bool,
        give_up_at: Option<Instant>,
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

impl Fault {
    /// When [`Driver::on_fault_timer`] is due.
    pub fn timer(&self) -> Option<Instant> {
        match self.stage {
            Stage::Failed { give_up_at, .. } => give_up_at,
            Stage::GivingUp | Stage::Idle => Some(self.due_at),
            Stage::Stopping | Stage::Continued | Stage::Retrying => None,
        }
    }

    /// Until then, the runtime's silence is no stall.
    pub fn quiet_until(&self) -> Instant {
        let runtime_waits = matches!(self.stage, Stage::Failed { .. }) && self.failure.status.is_some();
        self.due_at + if runtime_waits { MAX_RUNTIME_WAIT } else { Duration::ZERO }
    }

    /// A message that reached the runtime now would start a model call before its time.
    pub fn forbids_steering(&self) -> bool {
        matches!(self.stage, Stage::GivingUp | Stage::Stopping | Stage::Idle)
    }

    /// Whether an idle event follows from the fault, and so does not mean that the turn is over.
    fn absorb_idle(&mut self) -> bool {
        if self.stage == Stage::Stopping {
            self.stage = Stage::Idle;
        }
        matches!(self.stage, Stage::Idle | Stage::Continued | Stage::GivingUp)
    }
}

impl Driver<'_, '_> {
    /// Takes the events of passing faults out of `inputs`.
    pub(super) async fn handle_faults(&mut self, inputs: Vec<Input>) -> Result<Vec<Input>> {
        let mut passed = Vec::with_capacity(inputs.len());
        for input in inputs {
            let is_handled = match input.happening() {
                // Anything before the prompt is left over from an earlier turn.
                _ if self.events.user_messages.is_empty() => false,
                Some(Happening::CallFailed(error)) => self.on_call_failed(error).await?,
                Some(Happening::Error(error)) => self.on_runtime_error(error).await?,
                Some(Happening::Idle(false)) => self.fault.as_mut().is_some_and(Fault::absorb_idle),
                Some(progress) => {
                    self.follow_call(progress);
                    false
                }
                None => false,
            };
            passed.extend((!is_handled).then_some(input));
        }
        Ok(passed)
    }

    pub(super) async fn on_fault_timer(&mut self) {
        let Some(fault) = self.fault.take() else { return };
        if fault.stage != Stage::Idle {
            return self.fail(fault.failure);
        }
        self.fault = Some(Fault { stage: Stage::Continued, ..fault });
        self.turn.retries.count();
        if let Err(error) = self.events.continue_work(&self.thread.attachment, &self.turn.caller.interrupts).await {
            let failure = self.turn.admission.explain(error);
            self.fail(failure);
        }
    }

    fn follow_call(&mut self, progress: &Happening) {
        match (progress, &mut self.fault) {
            (Happening::CallStarted, Some(fault)) if fault.stage != Stage::GivingUp => {
                if let Stage::Failed { counts: true, .. } = std::mem::replace(&mut fault.stage, Stage::Retrying) {
                    self.turn.retries.count();
                }
            }
            (Happening::Text(_) | Happening::Reasoning(_), _) => self.call_had_output = true,
            (Happening::CallCompleted, _) => {
                self.turn.retries.end_outage();
                (self.fault, self.call_had_output) = (None, false);
            }
            _ => {}
        }
    }

    /// Gives false if the fault is left to the guest's turn.
    async fn on_call_failed(&mut self, error: &Complaint) -> Result<bool> {
        let upstream = self.turn.spec.upstream.clone();
        let unreported = upstream.as_deref().and_then(Upstream::take_error);
        let failure = self.turn.admission.classify(unreported.as_ref().unwrap_or(error));
        self.fault = None;
        let due_at = match self.turn.admission.guest.is_transient(&failure)? {
            true => self.plan_retry(&failure).await?,
            false if unreported.is_some() => None,
            false => return Ok(false),
        };
        let now = Instant::now();
        // On a subscription the runtime sets the pace, and its quick tries would use up the count early in an outage.
        // There they count only if they may cost something.
        let may_cost = std::mem::take(&mut self.call_had_output) || failure.code == ErrorCode::RateLimited;
        let may_fall_back = upstream.is_none() && self.is_replay_safe() && self.turn.retries.has_fallback();
        let give_up_at = may_fall_back.then(|| now + MAX_WAIT_WITH_FALLBACK);
        let stage =
            due_at.map_or(Stage::GivingUp, |_| Stage::Failed { counts: may_cost || upstream.is_some(), give_up_at });
        if let Some(upstream) = upstream {
            upstream.hold_until(due_at.unwrap_or(now + MAX_RUNTIME_WAIT));
        }
        self.fault = Some(Fault { failure, stage, due_at: due_at.unwrap_or(now + ERROR_GRACE) });
        Ok(true)
    }

    /// Gives false if the error is left to the guest's turn.
    async fn on_runtime_error(&mut self, error: &Complaint) -> Result<bool> {
        let reset = reset_time(&error.message).filter(|_| self.turn.spec.upstream.is_none());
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
                    _ => self.turn.admission.classify(error),
                };
                if !self.turn.admission.guest.is_transient(&failure)? {
                    return Ok(false);
                }
                let due_at = self.plan_retry(&failure).await?;
                (failure, due_at)
            }
        };
        let stage = if due_at.is_some() { Stage::Stopping } else { Stage::GivingUp };
        self.fault = Some(Fault { failure, stage, due_at: due_at.unwrap_or_else(Instant::now) });
        Ok(true)
    }

    async fn plan_retry(&mut self, failure: &Failure) -> Result<Option<Instant>> {
        let replay_safe = self.is_replay_safe();
        let turn = &mut *self.turn;
        self.events.receive_during(turn.retries.plan(&mut turn.admission.guest, failure, replay_safe)).await
    }

    fn is_replay_safe(&self) -> bool {
        !self.turn.report.called_a_tool && !self.events.tail.has_replied() && self.events.user_messages.len() <= 1
    }
}

/// The runtime's wording of a `Retry-After`, such as "limit to reset in 10 minutes".
fn reset_time(error: &str) -> Option<&str> {
    let clause = &error[error.find("limit to reset")?..];
    clause.split('.').next()?.split(" or ").next()
}
