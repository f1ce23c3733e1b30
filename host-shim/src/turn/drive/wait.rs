//! Waits for whatever happens next in a turn, and turns it into an input for the guest.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::policies::{Origin, PendingCall};
use super::{Completed, Driver, Fault, HostAnswer};
use crate::component::Machine;
use crate::failure::{ErrorCode, Failure, Result};
use crate::interrupt::sleep_until_some;
use crate::protocol::CheckParams;
use crate::proxy::Upstream;
use crate::runtime::RuntimeError;
use crate::turn::Turn;
use crate::wit::turn::Happening;
use crate::wit::types::Notice;

/// How long the idle event may lag behind the end of the model's work before the runtime is asked why.
const IDLE_GRACE: Duration = Duration::from_millis(300);

impl Driver<'_, '_> {
    pub(super) async fn wait(&mut self, machine: &Machine) -> Result<()> {
        let Turn { caller, admission, spec, .. } = &mut *self.turn;
        let upstream = spec.upstream.as_deref();
        // A provider's own timeout, which the proxy enforces, may be longer than the runtime's.
        let provider_timeout = upstream.and_then(Upstream::timeout).unwrap_or_default();
        let stall_timeout = admission.services.config.stall_timeout() + provider_timeout;
        let last_progress = self.fault.iter().map(Fault::quiet_until).fold(self.events.last_progress, Instant::max);
        let stalls_at = last_progress + stall_timeout;
        let fault_timer = sleep_until_some(self.fault.as_ref().and_then(Fault::timer));
        let proxy_stopped = async { Some(upstream?.stopped().await) };
        let idle_is_overdue = sleep_until_some(self.events.work_ended_at().map(|ended_at| ended_at + IDLE_GRACE));
        // The runtime would hold back steering that came before the prompt is in the thread until the prompt is answered.
        let can_steer = !self.events.user_messages.is_empty();
        let prompt_is_overdue = sleep_until_some(self.prompt_due_at.filter(|_| self.events.user_messages.is_empty()));
        let has_batch = !self.events.inputs.is_empty();
        let waits_on_host = !self.host_calls.is_empty();
        tokio::select! {
            biased;
            interruption = caller.interrupts.wait() => {
                self.events.wait_for_prompt(&caller.interrupts).await;
                self.events.push(Happening::Interrupted(interruption));
            }
            Some(failure) = proxy_stopped => {
                self.events.wait_for_prompt(&caller.interrupts).await;
                self.fail(failure);
            }
            Some(Ok(answer)) = self.host_calls.join_next() => self.on_host_answer(machine, answer)?,
            Some((message, accepted)) = self.inbox.steering.recv(), if can_steer => self.steer(message, accepted).await,
            Some((CheckParams { call_id: id, name, args, .. }, answer)) = self.inbox.checks.recv() => {
                self.check_call(PendingCall { id, name, args, origin: Origin::Host(answer) })?
            }
            () = sleep_until(self.batch_ends_at), if has_batch => {}
            is_open = self.events.receive() => if !is_open {
                let exit = self.thread.lease.stopped().await;
                self.fail(RuntimeError::Exited(exit).into());
            },
            Some(_) = idle_is_overdue => self.on_idle_overdue().await,
            Some(_) = prompt_is_overdue => self.check_prompt(),
            Some(_) = fault_timer => self.on_fault_timer().await,
            () = sleep_until(stalls_at), if !waits_on_host => {
                let last = &self.events.last_event_type;
                let why = format!("the runtime was silent for {stall_timeout:?} (stallTimeoutMs); its last event was {last}");
                self.fail(ErrorCode::Stalled.because(why));
            }
            Some(Ok(completed)) = self.background.join_next() => match completed {
                Completed::Alarm(number) => self.events.push(Happening::Alarm(number)),
                Completed::PromptCheck(finding) => self.on_prompt_checked(finding),
                Completed::RuntimeCall(Ok(())) => {}
                Completed::RuntimeCall(Err(error)) => {
                    let failure = admission.explain(error);
                    self.fail(failure);
                }
            },
        }
        Ok(())
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.events.push(Happening::Interrupted(failure.into()));
    }

    fn on_host_answer(&mut self, machine: &Machine, answer: HostAnswer) -> Result<()> {
        self.events.last_progress = Instant::now();
        match answer {
            HostAnswer::Tool { request_id, call_id, output } => {
                self.return_result(machine, &request_id, call_id, output)?
            }
            HostAnswer::Question(number, reply) => self.events.push(Happening::QuestionAnswered((number, reply))),
            HostAnswer::Approval(approval) => self.on_approval(approval)?,
            HostAnswer::Hook(output) => output.into_iter().for_each(|output| self.pass_on(output)),
        }
        Ok(())
    }

    /// The runtime goes idle only once it has written the thread, and never if it could not. An explicit save either
    /// waits for that write or gives the reason why it failed.
    async fn on_idle_overdue(&mut self) {
        let Turn { caller, admission, report, .. } = &mut *self.turn;
        let save = self.events.receive_during(self.thread.attachment.save());
        let Ok(saved) = caller.interrupts.run(async { Ok(save.await) }).await else { return };
        if let Err(error) = saved {
            report
                .notify(&caller.host, Notice::for_operator("thread-not-saved", admission.explain(error).message))
                .await;
        }
        self.events.assume_idle();
    }
}
