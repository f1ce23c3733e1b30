//! What the policies do while a turn runs: they rule on its tool calls, and count its model calls.

use serde_json::value::RawValue;
use tracing::Instrument;

use super::inbox::CheckAnswer;
use super::{Driver, HostAnswer};
use crate::component::Input;
use crate::failure::{Failure, Result};
use crate::host::HostError;
use crate::policy::Ruling;
use crate::turn::Turn;
use crate::wit::turn::Happening;

/// A tool call that waits for the policies.
pub struct PendingCall {
    pub id: String,
    pub name: String,
    pub args: Box<RawValue>,
    pub origin: Origin,
}

pub enum Origin {
    /// The model made the call, and the runtime waits for its result.
    Model { request_id: String },
    /// A tool that dispatches made the call, and the host waits to hear whether it may run.
    Host(CheckAnswer),
}

/// What a person said to the policies at these places in the chain.
pub struct Approval {
    call: PendingCall,
    askers: Vec<usize>,
    answer: Result<bool, HostError>,
}

impl Driver<'_, '_> {
    pub(super) fn check_call(&mut self, call: PendingCall) -> Result<()> {
        let (question, askers) = match self.turn.policies.check(&call.name, call.args.get()) {
            Ruling::Allow => return self.settle_call(call, Ok(())),
            Ruling::Deny(reason) => return self.settle_call(call, Err(reason)),
            Ruling::Ask { question, askers } => (question, askers),
        };
        let (host, pause) = (self.turn.caller.host.clone(), self.turn.caller.interrupts.pause());
        let ask = async move {
            let _until_answered = pause;
            let answer = host.approve(call.id.clone(), call.name.clone(), call.args.clone(), question).await;
            HostAnswer::Approval(Approval { call, askers, answer })
        };
        self.host_calls.spawn(ask.in_current_span());
        Ok(())
    }

    pub(super) fn on_approval(&mut self, Approval { call, askers, answer }: Approval) -> Result<()> {
        let policies = &self.turn.policies;
        policies.record_approval(&askers, &call.name, matches!(answer, Ok(true)));
        let ruling = match (policies.refusal(), answer) {
            (Some(refusal), _) => Err(refusal.message.clone()),
            (None, Ok(true)) => Ok(()),
            (None, Ok(false)) => Err("This call needs a person's approval, and it was not given.".to_owned()),
            (None, Err(error)) => {
                tracing::warn!("nobody could be asked to approve a call of {}: {error}", call.name);
                Err("This call needs a person's approval, and nobody could be asked.".to_owned())
            }
        };
        self.settle_call(call, ruling)
    }

    pub(super) fn settle_call(&mut self, call: PendingCall, ruling: Result<(), String>) -> Result<()> {
        let PendingCall { id, name, args, origin } = call;
        let rewrite = |()| self.turn.policies.rewrite_message(&name, &args).map_err(|failure| failure.message);
        match (origin, ruling.and_then(rewrite)) {
            (Origin::Model { request_id }, Ok(rewritten)) => {
                self.run_tool(request_id, id, name, rewritten.unwrap_or(args))?
            }
            (Origin::Model { request_id }, Err(reason)) => self.deny_tool(request_id, id, &reason),
            (Origin::Host(answer), ruling) => {
                let _ = answer.send(ruling);
                self.end_if_refused();
            }
        }
        Ok(())
    }

    pub(super) fn end_if_refused(&mut self) {
        if let Some(failure) = self.turn.policies.refusal().map(Failure::from) {
            self.fail(failure);
        }
    }

    /// Charges the model calls that the inputs tell of. A refusal ends the turn before anything more is run or asked of a
    /// model, but after the reply that has just been paid for, which follows its usage.
    pub(super) fn charge(&mut self, inputs: &mut Vec<Input>) {
        use Happening::{CallStarted, Error, Idle, QuestionAsked, Reply, ToolRequested};
        let Turn { policies, meter, .. } = &mut *self.turn;
        let mut refused_from = policies.refusal().map(|_| 0);
        for (position, billing) in self.events.billing.drain(..) {
            meter.record(policies, [billing]);
            refused_from = refused_from.or(policies.refusal().map(|_| position));
        }
        let Some((start, refusal)) = refused_from.zip(policies.refusal()) else { return };
        let end = inputs.iter().enumerate().skip(start).find_map(|(index, input)| match input.happening()? {
            Reply(_) => Some(index + 1),
            CallStarted | ToolRequested(_) | QuestionAsked(_) | Error(_) | Idle(_) => Some(index),
            _ => None,
        });
        if let Some(end) = end {
            inputs.splice(end.., [Happening::Interrupted(Failure::from(refusal).into()).into()]);
        }
    }
}
