//! The third step of a turn: a loop that tells the guest what happened and does what it asks.

mod actions;
mod dropped_prompt;
mod faults;
mod hooks;
mod inbox;
mod policies;
mod steering;
mod tools;
mod wait;

use std::time::Duration;

use serde_json::value::RawValue;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::dropped_prompt::Finding;
use self::faults::Fault;
use self::hooks::HookOutput;
pub use self::inbox::{Inbox, Mailbox};
use self::policies::Approval;
use super::Turn;
use super::open::{Opened, Start};
use super::thread::Thread;
use crate::component::{Images, Input, Machine, Step};
use crate::failure::{Result, violation};
use crate::policy::ReplyFilter;
use crate::protocol::ToolOutput;
use crate::runtime::{RuntimeError, TurnEvents};
use crate::wit::recovery::EndedTurn;
use crate::wit::threads::Plan;
use crate::wit::turn::{Action, Ending, Outcome, Setup};
use crate::wit::types::{Message, Notice};

/// Alarms and calls outstanding at once. Only a faulty component comes near this.
const MAX_WAITS: usize = 10_000;
/// No reader can tell a delay this short, and a batch costs the guest and the host little more than one delta.
const DELTA_BATCH: Duration = Duration::from_millis(4);

/// A running turn. It owns the thread and everything that the turn is waiting for.
struct Driver<'t, 'a> {
    turn: &'t mut Turn<'a>,
    thread: Thread,
    events: TurnEvents,
    inbox: Inbox,
    /// While one of these is open, the runtime is waiting too, and its silence is not a stall.
    host_calls: JoinSet<HostAnswer>,
    background: JoinSet<Completed>,
    images: Images,
    reply_filter: ReplyFilter,
    /// For each steering message that a policy changed, the text that the runtime has and the user's own.
    rewritten_steering: Vec<(String, String)>,
    /// The last assistant message, until the first of its tool calls starts.
    reply: Option<String>,
    /// The messages since the model's last reply. If the provider refuses the next call, these are the suspects.
    unanswered: Vec<Message>,
    /// Whether the guest wants the thread loaded from disk again before its next use.
    needs_reload: bool,
    /// Whether the thread gains nothing from this turn, because the model had nothing to say.
    is_disposable: bool,
    /// The passing fault that is being waited out.
    fault: Option<Fault>,
    /// Whether the model has written anything in its current call.
    call_had_output: bool,
    /// Until when deltas are collected, instead of being passed on one by one.
    batch_ends_at: Instant,
    /// When to ask after a prompt that has not appeared in the thread. None while the question is out.
    prompt_due_at: Option<Instant>,
}

enum HostAnswer {
    Tool { request_id: String, call_id: String, output: ToolOutput },
    Question(u32, Option<String>),
    Approval(Approval),
    Hook(Option<HookOutput>),
}

enum Completed {
    Alarm(u32),
    RuntimeCall(Result<(), RuntimeError>),
    PromptCheck(Finding),
}

impl Turn<'_> {
    pub(super) async fn drive(&mut self, Opened { thread, events, start }: Opened, inbox: Inbox) -> Result<Outcome> {
        let mut driver = Driver {
            turn: self,
            thread,
            events,
            inbox,
            host_calls: JoinSet::new(),
            background: JoinSet::new(),
            images: Images::default(),
            reply_filter: ReplyFilter::default(),
            rewritten_steering: Vec::new(),
            reply: None,
            unanswered: Vec::new(),
            needs_reload: false,
            is_disposable: false,
            fault: None,
            call_had_output: false,
            batch_ends_at: Instant::now(),
            prompt_due_at: Some(dropped_prompt::next_check()),
        };
        let outcome = driver.run(start).await;
        driver.stop(outcome.is_ok()).await;
        outcome
    }
}

impl Driver<'_, '_> {
    async fn run(
        &mut self,
        Start { plan, prompt_bytes, has_recap, unanswered, settings_changed }: Start,
    ) -> Result<Outcome> {
        self.unanswered = unanswered;
        let setup = self.setup(plan);
        let machine = self.turn.admission.guest.start_turn(&setup, &self.turn.spec.model_options, prompt_bytes)?;
        let outcome = loop {
            self.call_hooks();
            if self.events.inputs.is_empty() || self.is_batching() {
                self.wait(&machine).await?;
            } else if let Some(outcome) = self.step(&machine).await? {
                break outcome;
            }
        };
        self.conclude(&machine, setup, settings_changed, &outcome)?;
        let is_one_exchange = !has_recap && !self.turn.report.called_a_tool && self.events.user_messages.len() == 1;
        let input = self.turn.input;
        self.is_disposable = input.forget_if_silent == Some(true) && is_one_exchange && input.is_silent(&outcome.text);
        Ok(outcome)
    }

    /// The first delta after a pause is passed on at once. Those that follow it closely wait for each other.
    fn is_batching(&self) -> bool {
        self.events.inputs.iter().all(Input::is_delta) && Instant::now() < self.batch_ends_at
    }

    /// Gives the guest what has happened, and does what it asks. Gives the outcome once the guest has finished the turn.
    async fn step(&mut self, machine: &Machine) -> Result<Option<Outcome>> {
        let (mut inputs, mut answer) = (std::mem::take(&mut self.events.inputs), self.events.tail.answer());
        if inputs.last().is_some_and(Input::is_delta) {
            self.batch_ends_at = Instant::now() + DELTA_BATCH;
        }
        self.charge(&mut inputs);
        self.restore_steering(&mut inputs);
        let inputs = self.handle_faults(inputs).await?;
        let Turn { admission, policies, .. } = &mut *self.turn;
        let reads_text = policies.reads_text();
        let mut filter = |events| self.reply_filter.apply(policies, events);
        let Step { actions, interrupted } = admission.guest.step(machine, inputs, reads_text.then_some(&mut filter))?;
        // Only the step's last checkpoint has seen all of its events, so only that one can end with the answer.
        let last_save = actions.iter().rposition(|action| matches!(action, Action::Save(_)));
        for (index, action) in actions.into_iter().enumerate() {
            if let Some(outcome) = self.act(action, answer.take_if(|_| last_save == Some(index))).await? {
                return Ok(Some(outcome));
            }
        }
        if interrupted {
            return Err(violation("went on with a turn that was interrupted"));
        }
        if self.background.len() + self.host_calls.len() > MAX_WAITS {
            return Err(violation(format_args!("set up more than {MAX_WAITS} waits")));
        }
        Ok(None)
    }

    fn setup(&mut self, plan: Plan) -> Setup {
        let Turn { input, admission, spec, .. } = &*self.turn;
        let config = &admission.services.config;
        let policy = input.permission_policy.as_ref().or(config.permission_policy.as_ref());
        Setup {
            run_id: input.run_id.clone(),
            session_id: spec.options.session_id.clone(),
            model: admission.model.clone(),
            byok: admission.byok.is_some(),
            credential: admission.account.label.clone(),
            prompt: self.images.user_content(input.transcript_prompt(), input.images()),
            mirror: input.mirror().into(),
            tools: spec.offer.declarations.iter().map(|tool| tool.handle.clone()).collect(),
            policy: policy.map(|policy| policy.rules()).unwrap_or_default(),
            before: plan.before,
            after: plan.after,
            compaction_timeout_ms: config.compaction_timeout_ms(),
        }
    }

    /// Asks the guest what the ending means for the host, for the thread and for the chat's next turn.
    fn conclude(&mut self, machine: &Machine, setup: Setup, settings_changed: bool, outcome: &Outcome) -> Result<()> {
        let Turn { admission, chat, report, .. } = &mut *self.turn;
        let guest = &mut admission.guest;
        let mut ended = EndedTurn {
            failure: None,
            unanswered: Vec::new(),
            prompt: setup.prompt,
            replied: outcome.has_effects && self.events.tail.has_replied(),
            earlier_reply: setup.before.mark.reply_key,
            settings_changed,
            recap_bytes: guest.recap_bytes(machine)?,
        };
        let mut cause = None;
        if let Ending::Failed(failure) = &outcome.ending {
            cause = guest.cause(failure)?;
            self.needs_reload = guest.needs_reload(failure)?;
            (ended.failure, ended.unanswered) = (Some(failure.clone()), std::mem::take(&mut self.unanswered));
        }
        chat.refusals = guest.refusals_after_turn(&chat.refusals, &ended)?;
        (report.cause, report.usage) = (cause, outcome.into());
        Ok(())
    }

    /// Cancels every wait, stops the runtime, records the end in the binding, and releases the thread. If the guest did
    /// not finish the turn, it may not have recorded it, so neither the thread nor the binding is trusted.
    async fn stop(self, guest_finished: bool) {
        let Self {
            turn: Turn { caller, policies, chat, meter, report, .. },
            mut thread,
            events,
            inbox,
            host_calls,
            background,
            ..
        } = self;
        drop((inbox, host_calls, background));
        report.token_limit = events.window.and_then(|window| window.token_limit);
        let mut end = events.close(&mut thread.attachment, &caller.interrupts).await;
        meter.record(policies, std::mem::take(&mut end.billing));
        end.last_event = end.last_event.filter(|_| guest_finished);
        if self.needs_reload || !guest_finished {
            thread.attachment.mark_dirty();
        }
        // The user still gets the answer if the binding cannot be written.
        if let Some(writer) = &mut chat.binding_writer
            && let Err(failure) = writer.finish(end, guest_finished.then_some(&chat.refusals), self.is_disposable).await
        {
            thread.attachment.set_reconciled(false);
            report.notify(&caller.host, Notice::for_operator("binding-not-saved", failure.message)).await;
        }
        if thread.lease.is_alive() {
            thread.lease.mark_healthy();
        }
    }

    /// Calls the runtime in the background. If the call fails, so does the turn.
    fn call_runtime(&mut self, method: &'static str, params: serde_json::Value) {
        let call = self.thread.attachment.call(method, params);
        self.background.spawn(async move { Completed::RuntimeCall(call.await) });
    }
}

fn raw_json(json: String) -> Result<Box<RawValue>> {
    RawValue::from_string(json).map_err(|_| violation("gave text that is not JSON"))
}
