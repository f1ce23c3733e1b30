//! The loop of an attempt: feed the guest its inputs, check each action against the guarantees, and carry it out.

mod actions;
mod driver;
mod dropped_prompt;
mod hooks;
mod outlet;
mod queries;
mod thread;
mod tools;
mod wait;

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, timeout};

pub use self::driver::{Driver, Job};
use super::report::Report;
use crate::failure::{Failure, Result, violation};
use crate::interrupt::Interruption;
use crate::protocol::RunResult;
use crate::runtime::{STOPPING_POINTS, kind_of};
use crate::wit::chat::{Action, Clock, Ending, Input, Notice, Outcome, Setup, ThreadState};

/// Alarms and calls outstanding at once. Only a faulty component comes near this.
const MAX_WAITS: usize = 10_000;
/// Queries in a row, with no wait for anything else between them.
const MAX_QUERIES: usize = 100_000;
/// A turn ends with `stop` and `save-thread`, which may be slow through no fault of the guest's.
const USUAL_QUERIES: usize = 2;
/// How long a guest may go on asking queries in an attempt that was interrupted.
const WIND_DOWN: Duration = Duration::from_secs(10);
/// No reader can tell a delay this short, and a batch costs the guest and the host little more than one delta.
const DELTA_BATCH: Duration = Duration::from_millis(4);
const ABORT_TIMEOUT: Duration = Duration::from_secs(2);

impl Driver<'_> {
    /// The outcome is an error if the attempt ended before the guest finished it.
    pub async fn run(mut self, setup: Setup) -> (Report, Result<Outcome, Interruption>) {
        let ended = self.drive(setup).await;
        self.stop(ended.is_ok()).await;
        (self.close(ended.as_ref().ok()).await, ended)
    }

    async fn drive(&mut self, setup: Setup) -> Result<Outcome, Interruption> {
        let (turn, started) = (self.admission.guest.start_turn(&setup)?, Instant::now());
        drop(setup);
        let (mut queries, mut was_interrupted, mut ending_since) = (0, false, None);
        loop {
            self.chat.store_vault(self.policies);
            let inputs = self.take_inputs();
            self.report_spending().await;
            was_interrupted |= inputs.iter().any(|input| matches!(input, Input::Interrupted(_)));
            let left_ms = self.caller.interrupts.time_left().map(|left| left.as_millis() as u64);
            let clock = Clock { elapsed_ms: started.elapsed().as_millis() as u64, left_ms };
            let actions = self.admission.guest.step(turn, clock, &inputs)?;
            queries = match actions.iter().position(|action| matches!(action, Action::Query(_))) {
                Some(at) if at + 1 < actions.len() => return Err(violation("did not wait for an answer").into()),
                Some(_) => queries + 1,
                None => 0,
            };
            let (acting_since, last_progress) = (Instant::now(), self.events.last_progress);
            for action in actions {
                if let Some(outcome) = self.act(action).await? {
                    return Ok(outcome);
                }
            }
            // A host that reads slowly holds the runtime up, so that time is not the runtime's silence.
            self.events.last_progress = self.events.last_progress.max(last_progress + acting_since.elapsed());
            // A guest that only asks queries never waits, and so is never told of an interruption.
            let is_overdue = (was_interrupted || self.caller.interrupts.is_interrupted())
                && ending_since.get_or_insert_with(Instant::now).elapsed() > WIND_DOWN;
            if was_interrupted && queries == 0 || is_overdue && queries > USUAL_QUERIES {
                return Err(violation("went on with a turn that was interrupted").into());
            }
            if queries > MAX_QUERIES {
                return Err(violation(format_args!("asked more than {MAX_QUERIES} queries in a row")).into());
            }
            if self.background.len() + self.awaited.len() + self.tools.running.len() > MAX_WAITS {
                return Err(violation(format_args!("set up more than {MAX_WAITS} waits")).into());
            }
            // The first delta after a pause is passed on at once. Those that follow it closely wait for each other.
            let batch_ends_at =
                Instant::now() + if inputs.last().is_some_and(is_delta) { DELTA_BATCH } else { Duration::ZERO };
            while self.events.inputs.iter().all(is_delta)
                && (self.events.inputs.is_empty() || Instant::now() < batch_ends_at)
            {
                self.wait(batch_ends_at).await?;
            }
        }
    }

    /// Charges the model calls that the inputs tell of. A policy's refusal ends the turn before anything more is run or
    /// asked of a model, but after the reply that has just been paid for, which follows its usage.
    fn take_inputs(&mut self) -> Vec<Input> {
        let mut inputs = std::mem::take(&mut self.events.inputs);
        let mut refused_from = self.policies.refusal().map(|_| 0);
        for (position, billing) in self.events.billing.drain(..) {
            self.meter.record(self.policies, [billing]);
            refused_from = refused_from.or(self.policies.refusal().map(|_| position));
        }
        // The turn is over, or waits to try again.
        if self.events.is_idle && self.outlet.report.prompt_accepted {
            self.policies.release();
        }
        let is_stop = |input: &Input| matches!(input, Input::Question(_)) || STOPPING_POINTS.contains(&kind_of(input));
        if let Some((start, refusal)) = refused_from.zip(self.policies.refusal())
            && let Some(stop) = (start..inputs.len()).find(|&at| is_stop(&inputs[at]))
        {
            let at = stop + usize::from(kind_of(&inputs[stop]) == "assistant.message");
            inputs.insert(at, Input::Interrupted(Failure::from(refusal).into()));
        }
        let is_failed_call = |input: &Input| kind_of(input) == "model.call_failure" && !is_of_compaction(input);
        if let Some(at) = inputs.iter().position(is_failed_call)
            && let Some(error) = self.thread.upstream.as_ref().and_then(|upstream| upstream.take_error())
        {
            inputs.insert(at, Input::ProviderError(error));
        }
        inputs
    }

    /// Stops the runtime and waits for the binding, whatever the guest has done. If it did not finish the attempt, it may
    /// not have recorded it, so the thread is not trusted.
    async fn stop(&mut self, guest_finished: bool) {
        self.cancel_waits();
        if let Ok(attachment) = self.thread.attachment() {
            if self.is_compacting {
                let abort = attachment.call("session.history.abortManualCompaction", json!({}));
                let _ = self.events.receive_during(timeout(ABORT_TIMEOUT, abort)).await;
            }
            self.events.stop(attachment).await;
            self.events.close(attachment);
            if !guest_finished {
                attachment.set_dirty();
            }
        }
        let billing = self.events.billing.drain(..).map(|(_, billing)| billing).chain(self.events.calls.cut());
        self.meter.record(self.policies, billing);
        // The user still gets the answer if the binding cannot be written.
        if let Some(failure) = self.chat.flush().await {
            let notice = Notice::for_operator("binding-not-saved", &failure.message);
            self.thread.set_state(ThreadState::Unchecked);
            self.outlet.notify(notice).await;
        }
        self.thread.release(self.outlet.report.prompt_accepted);
    }

    async fn close(mut self, outcome: Option<&Outcome>) -> Report {
        let usage = self.meter.finish(self.policies, outcome);
        self.policies.release();
        // The warning is given only once, so it waits for an answer that the owner will read.
        if self.turn.is_some_and(|turn| turn.for_owner == Some(true))
            && outcome.is_some_and(|outcome| matches!(outcome.ending, Ending::Answered(_)) && !outcome.is_silent)
            && self.policies.refusal().is_none()
            && let Some(warning) = self.meter.quota_warning()
        {
            self.meter.notices.push(warning);
        }
        self.report_spending().await;
        self.chat.store_vault(self.policies);
        let (unsent, notices) = self.chat.close(&self.caller.interrupts).await;
        for notice in notices {
            self.outlet.notify(notice).await;
        }
        let token_limit = self.events.window.and_then(|window| window.token_limit);
        Report {
            result: RunResult { usage, token_limit, unsent, ..self.outlet.report.result },
            called_a_tool: self.tools.has_run,
            reached_output_limit: self.thread.upstream.is_some_and(|upstream| upstream.reached_output_limit()),
            ..self.outlet.report
        }
    }
}

fn is_delta(input: &Input) -> bool {
    kind_of(input).ends_with("_delta")
}

/// The proxy keeps the errors of the turn's own calls only.
fn is_of_compaction(input: &Input) -> bool {
    matches!(input, Input::Event(event) if crate::runtime::is_compaction(&event.data))
}
