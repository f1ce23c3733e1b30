//! Waits for whatever happens next in an attempt, and turns it into an input for the guest.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::driver::{Awaited, Background, Driver};
use super::tools::{Done, Origin, PendingCall};
use super::{dropped_prompt, hooks};
use crate::failure::{ErrorCode, Result};
use crate::interrupt::sleep_until_some;
use crate::policy::Place;
use crate::protocol::SteerParams;
use crate::runtime::{Process, RuntimeError, user_message};
use crate::turn::inbox::Delivery;
use crate::turn::policed;
use crate::wit::chat::{Input, Notice};

/// How long the idle event may lag behind the end of the model's work before the runtime is asked why.
const IDLE_GRACE: Duration = Duration::from_millis(300);

impl Driver<'_> {
    pub(super) async fn wait(&mut self, batch_ends_at: Instant) -> Result<()> {
        for hook in std::mem::take(&mut self.events.hooks) {
            let runtime = self.thread.attachment()?.runtime.peer.clone();
            let output = hooks::call(hook, self.thread.options, &self.caller.host, runtime);
            self.awaited.spawn(async move { Awaited::Hook(output.await.ok()) });
        }
        let (interrupts, upstream) = (self.caller.interrupts.clone(), self.thread.upstream.clone());
        // A provider's own timeout, which the proxy enforces, may be longer than the runtime's.
        let provider_timeout = upstream.as_ref().and_then(|upstream| upstream.timeout).unwrap_or_default();
        let stall_timeout = self.admission.services.config.stall_timeout() + provider_timeout;
        let stalls_at = self.events.last_progress.max(self.silent_until) + stall_timeout;
        let may_stall = self.awaited.is_empty() && self.tools.running.is_empty();
        let proxy_stopped = async { Some(upstream.as_ref()?.stopped().await) };
        let idle_is_overdue = sleep_until_some(self.events.work_ended.map(|(at, _)| at + IDLE_GRACE));
        // The runtime would hold back steering that came before the prompt is in the thread until the prompt is answered.
        let has_prompt = self.events.user_messages > 0;
        let prompt_is_overdue = sleep_until_some(self.prompt_due_at.filter(|_| !has_prompt));
        let has_batch = !self.events.inputs.is_empty();
        tokio::select! {
            biased;
            interruption = interrupts.wait() => {
                self.events.wait_for_prompt(&interrupts).await;
                self.events.inputs.push(Input::Interrupted(interruption));
            }
            Some(failure) = proxy_stopped => {
                self.events.wait_for_prompt(&interrupts).await;
                self.fail(failure);
            }
            Some(Ok(done)) = self.tools.running.join_next() => self.on_tool(done),
            Some(Ok(awaited)) = self.awaited.join_next() => self.on_awaited(awaited),
            Some((message, delivery, accepted)) = self.inbox.steering.recv(), if has_prompt => {
                self.steer(message, delivery, accepted).await?;
            }
            Some((call, result, answer)) = self.inbox.checks.recv() => match result {
                None => self.tools.check(PendingCall::new(call, Origin::Host(answer)), self.policies, &mut self.chat),
                Some(content) => {
                    let learnt = self.policies.learn_result(&call, content);
                    let _ = answer.send(learnt.map(|()| None).map_err(|failure| failure.message));
                    self.end_if_refused();
                }
            },
            () = sleep_until(batch_ends_at), if has_batch => {}
            is_open = self.events.receive() => if !is_open {
                let exit = self.thread.attachment()?.runtime.stopped().await;
                self.fail(RuntimeError::Exited(exit).into());
            },
            Some(_) = idle_is_overdue => self.on_idle_overdue().await?,
            Some(_) = prompt_is_overdue => {
                self.prompt_due_at = None;
                let check = dropped_prompt::check(self.thread.attachment()?);
                self.background.spawn(async move { Background::PromptCheck(check.await) });
            }
            Some(Ok(done)) = self.background.join_next() => self.on_background(done),
            () = sleep_until(stalls_at), if may_stall => {
                let last = &self.events.last_event_type;
                let why = format!("the runtime was silent for {stall_timeout:?} (stallTimeoutMs); its last event was {last}");
                self.fail(ErrorCode::Stalled.because(why));
            }
        }
        Ok(())
    }

    fn on_tool(&mut self, done: Done) {
        self.events.last_progress = Instant::now();
        match done {
            Done::Asked(approval) => return self.tools.on_approval(approval, self.policies, &mut self.chat),
            Done::Returned(returned) => {
                let result = self.tools.for_guest(returned, self.policies, &mut self.outlet.images);
                self.events.inputs.push(Input::ToolReturned(result));
            }
            Done::Checked => {}
        }
        self.end_if_refused();
    }

    fn on_awaited(&mut self, awaited: Awaited) {
        self.events.last_progress = Instant::now();
        match awaited {
            Awaited::Reply(number, reply) => self.events.inputs.push(Input::Reply((number, reply))),
            Awaited::Hook(output) => output.into_iter().for_each(|output| output.pass_on(self.policies)),
            Awaited::Compacted(answer) => {
                // The events of its model calls came first, and are billed.
                self.events.catch_up();
                self.is_compacting = answer.is_err();
                let answer = answer.map(|json| json.get().to_owned()).map_err(|error| self.admission.explain(error));
                self.events.inputs.push(Input::Compacted(answer));
            }
        }
    }

    fn on_background(&mut self, done: Background) {
        match done {
            Background::Alarm(number) => self.events.inputs.push(Input::Alarm(number)),
            Background::RuntimeCall(called) => called.unwrap_or_else(|error| self.fail_with(error)),
            Background::PromptCheck(finding) => {
                self.events.catch_up();
                if self.events.user_messages == 0 {
                    match finding.judge(&mut self.admission, self.events.last_progress.elapsed()) {
                        Some(failure) => self.fail(failure),
                        None => self.prompt_due_at = Some(dropped_prompt::next_check()),
                    }
                }
            }
        }
    }

    /// Unanswered, the message goes back to the host.
    async fn steer(
        &mut self,
        SteerParams { text, images, typed, time_zone, .. }: SteerParams,
        delivery: Delivery,
        accepted: oneshot::Sender<bool>,
    ) -> Result<()> {
        policed::hear(self.policies, typed.as_deref(), &text);
        if self.policies.refusal().is_some() || policed::bars_steering(self.policies, &text, time_zone).is_some() {
            return Ok(());
        }
        if delivery == Delivery::ByHost || !self.takes_steering {
            let _ = accepted.send(delivery == Delivery::ByHost);
            return Ok(());
        }
        let Ok(rewritten) = self.policies.rewrite(Place::Prompt, &text) else {
            self.end_if_refused();
            return Ok(());
        };
        self.chat.store_vault(self.policies);
        let images = images.unwrap_or_default();
        let mut message = user_message(&rewritten, &images);
        message["mode"] = "immediate".into();
        let sent = self.events.send(self.thread.attachment()?, message, &self.caller.interrupts).await;
        if sent.is_ok() {
            // This goes ahead of the events that arrived meanwhile, so that an idle event among them does not end the turn.
            let content = self.outlet.images.user_content(&text, &images);
            self.events.inputs.insert(0, Input::Steered((content, rewritten.into_owned())));
        }
        let _ = accepted.send(sent.is_ok());
        Ok(())
    }

    /// The runtime goes idle only once it has written the thread, and never if it could not. An explicit save either
    /// waits for that write or gives the reason why it failed.
    async fn on_idle_overdue(&mut self) -> Result<()> {
        let save = self.events.receive_during(self.thread.attachment()?.save());
        if let Ok(saved) = self.caller.interrupts.run(save).await {
            if let Err(error) = saved {
                let why = self.admission.explain(error).message;
                self.outlet.notify(Notice::for_operator("thread-not-saved", why)).await;
            }
            self.events.assume_idle();
        }
        Ok(())
    }
}
