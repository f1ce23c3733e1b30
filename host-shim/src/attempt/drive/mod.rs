//! The loop of a running turn: tells the guest what happened, and does what it asks.

mod actions;
mod tools;

use std::time::Duration;

use serde_json::value::RawValue;
use tokio::task::JoinSet;
use tokio::time::sleep_until;
use tracing::Instrument;

use super::admission::Admitted;
use super::images::Images;
use super::keeper::Keeper;
use super::line::Line;
use super::mirror::Mirror;
use super::registry::{Interrupts, Steering, Ticket};
use super::report::Report;
use super::thread::Blueprint;
use crate::component::Turn;
use crate::failure::{ErrorCode, Failure, Result, violation};
use crate::host::Host;
use crate::protocol::ToolOutput;
use crate::proxy::{Stop, Upstream};
use crate::runtime::{self, Attachment, RuntimeError};
use crate::wit::recovery::EndedTurn;
use crate::wit::threads::Plan;
use crate::wit::turn::{Action, Ending, Happening, Interruption, Outcome, Setup};
use crate::wit::types::{Message, Notice};

/// Alarms and calls outstanding at once. No honest turn comes near it.
const MAX_WAITS: usize = 10_000;
/// How long the idle event may lag behind the end of the model's work before the runtime is asked why.
const IDLE_GRACE: Duration = Duration::from_millis(300);

/// What the host was asked for, and has given.
enum HostAnswer {
    Tool { request_id: String, call_id: String, output: ToolOutput },
    Question(u32, Option<String>),
    Hook,
}

/// Something else that was waited for.
enum Chore {
    Alarm(u32),
    Told(Result<(), RuntimeError>),
}

pub struct Drive<'a, 'h, 'k> {
    pub admitted: &'a mut Admitted<'h>,
    pub blueprint: &'a Blueprint<'a>,
    pub host: &'a Host,
    pub attachment: &'a Attachment,
    pub line: &'a mut Line,
    pub mirror: &'a mut Mirror,
    pub keeper: Option<&'a mut Keeper<'k>>,
    pub report: &'a mut Report,
    /// Whether the chat's last turn ran with other settings.
    pub settings_changed: bool,
    pub pending: Pending,
}

/// What the turn has in hand. Dropping it cancels every wait.
#[derive(Default)]
pub struct Pending {
    host_calls: JoinSet<HostAnswer>,
    chores: JoinSet<Chore>,
    images: Images,
    /// The last assistant message, until the first of its calls starts.
    reply: Option<String>,
    /// The messages that no answered model call has held.
    unanswered: Vec<Message>,
    /// The event of the answer that the guest's next checkpoint ends with, if it ends with one.
    answer: Option<String>,
}

impl Pending {
    /// For a turn whose prompt follows these messages.
    pub fn after(unanswered: Vec<Message>) -> Self {
        Self { unanswered, ..Self::default() }
    }
}

impl Drive<'_, '_, '_> {
    /// `prompt_bytes` is the size of the text that was sent.
    pub async fn run(mut self, plan: Plan, prompt_bytes: usize, ticket: &mut Ticket) -> Result<Outcome> {
        let setup = self.setup(plan);
        let turn = self.admitted.guest.start_turn(&setup, &self.admitted.facts, prompt_bytes)?;
        loop {
            self.call_hooks();
            if self.line.events.is_empty() {
                self.wait(&turn, ticket).await?;
                continue;
            }
            let (mut events, answer) = (std::mem::take(&mut self.line.events), self.line.tail.answer());
            self.admitted.guest.limit(&turn, &mut events)?;
            let interrupted = events.iter().any(|input| matches!(input.happening(), Some(Happening::Interrupted(_))));
            let actions = self.admitted.guest.step(&turn, events)?;
            let last_save = actions.iter().rposition(|action| matches!(action, Action::Save(_)));
            for (index, action) in actions.into_iter().enumerate() {
                self.pending.answer = answer.as_ref().filter(|_| last_save == Some(index)).cloned();
                if let Some(outcome) = self.act(action, &ticket.interrupts).await? {
                    return self.conclude(&turn, setup, &outcome).map(|()| outcome);
                }
            }
            if interrupted {
                return Err(violation("went on with a turn that was interrupted"));
            }
            if self.pending.chores.len() + self.pending.host_calls.len() > MAX_WAITS {
                return Err(violation(format_args!("set up more than {MAX_WAITS} waits")));
            }
        }
    }

    /// Has the guest say what the ending means for the host and for the chat's next turn.
    fn conclude(&mut self, turn: &Turn, setup: Setup, outcome: &Outcome) -> Result<()> {
        let guest = &mut self.admitted.guest;
        let failure = if let Ending::Failed(failure) = &outcome.ending { Some(failure.clone()) } else { None };
        self.report.cause = failure.as_ref().map(|failure| guest.cause(failure)).transpose()?.flatten();
        let ended = EndedTurn {
            unanswered: failure.as_ref().map(|_| std::mem::take(&mut self.pending.unanswered)).unwrap_or_default(),
            failure,
            prompt: setup.prompt,
            replied: outcome.has_effects && self.line.tail.has_replied(),
            earlier_reply: setup.before.mark.reply_key,
            settings_changed: self.settings_changed,
            recap_bytes: guest.recap_bytes(turn)?,
        };
        self.report.refusals = guest.refusals_after_turn(&self.report.refusals, &ended)?;
        Ok(())
    }

    fn setup(&mut self, plan: Plan) -> Setup {
        let Blueprint { params, offer, .. } = self.blueprint;
        let config = &self.admitted.harness.config;
        let prompt = params.stored_prompt();
        Setup {
            run_id: params.run_id.clone(),
            session_id: params.session_id.clone(),
            model: self.admitted.model.clone(),
            byok: self.admitted.byok.is_some(),
            credential: self.admitted.account.label.clone(),
            prompt: self.pending.images.user_content(prompt, params.images.as_deref().unwrap_or_default()),
            mirror: params.mirror.unwrap_or_default().into(),
            tools: offer.declarations.iter().map(|tool| tool.handle.clone()).collect(),
            policy: params
                .permission_policy
                .as_ref()
                .or(config.permission_policy.as_ref())
                .map(|policy| policy.rules())
                .unwrap_or_default(),
            before: plan.before,
            after: plan.after,
            compaction_timeout_ms: config.compaction_timeout_ms(),
        }
    }

    /// Waits for one thing to happen.
    async fn wait(&mut self, turn: &Turn, ticket: &mut Ticket) -> Result<()> {
        let upstream = self.blueprint.upstream.as_deref();
        // The proxy times a provider that has a limit of its own, which may be the longer one.
        let provider_timeout = upstream.and_then(Upstream::timeout).unwrap_or_default();
        let stall_timeout = self.admitted.harness.config.stall_timeout() + provider_timeout;
        let stalls_at = self.line.last_heard.1 + stall_timeout;
        let stopped = async { Some(upstream?.stopped().await) };
        let work_ended = self.line.work_ended;
        let idle_is_overdue = async {
            sleep_until(work_ended?.0 + IDLE_GRACE).await;
            Some(())
        };
        let waits_on_host = !self.pending.host_calls.is_empty();
        tokio::select! {
            biased;
            interruption = ticket.interrupts.arrive() => {
                self.line.await_prompt(&ticket.interrupts).await;
                self.line.push(Happening::Interrupted(interruption));
            }
            Some(stop) = stopped => {
                let failure = match stop {
                    Stop::Failure(failure) => failure,
                    Stop::Complaint(complaint) => self.admitted.classify(&complaint),
                };
                self.line.await_prompt(&ticket.interrupts).await;
                self.fail(failure);
            }
            Some(Ok(answer)) = self.pending.host_calls.join_next() => self.take_answer(turn, answer)?,
            // Any sooner, the runtime would hold it back until the prompt is answered.
            Some(steering) = ticket.steering.recv(), if !self.line.user_messages.is_empty() => self.steer(steering, ticket).await,
            open = self.line.receive() => if !open {
                let exit = self.attachment.runtime.stopped().await;
                self.fail(RuntimeError::Exited(exit).into());
            },
            Some(()) = idle_is_overdue => self.await_idle(&ticket.interrupts).await,
            // A slow tool, approval or question is the host's wait, not the runtime's.
            () = sleep_until(stalls_at), if !waits_on_host => {
                let last = &self.line.last_heard.0;
                let why = format!("the runtime was silent for {stall_timeout:?} (stallTimeoutMs); its last event was {last}");
                self.fail(ErrorCode::Stalled.because(why));
            }
            Some(Ok(chore)) = self.pending.chores.join_next() => match chore {
                Chore::Alarm(number) => self.line.push(Happening::Alarm(number)),
                Chore::Told(Ok(())) => {}
                Chore::Told(Err(error)) => {
                    let failure = self.admitted.explain(error);
                    self.fail(failure);
                }
            },
        }
        Ok(())
    }

    /// The runtime goes idle only once it has written the thread, and not at all if it could not.
    async fn await_idle(&mut self, interrupts: &Interrupts) {
        let saved = interrupts.allow(async { Ok(self.line.during(self.attachment.save()).await) }).await;
        match saved {
            Ok(Err(error)) => {
                let failure = self.admitted.explain(error);
                self.report.notify(self.host, Notice::for_operator("thread-not-saved", failure.message)).await;
            }
            Ok(Ok(())) => {}
            Err(_) => return,
        }
        self.line.assume_idle();
    }

    fn fail(&mut self, failure: Failure) {
        self.line.push(Happening::Interrupted(Interruption::Failure(failure)));
    }

    fn call_hooks(&mut self) {
        let wanted = self.blueprint.params.hooks_config.as_deref().unwrap_or_default();
        for hook in self.line.hooks.drain(..) {
            let host = hook.is_among(wanted).then(|| self.host.clone());
            // Not cancelled with the turn, because the runtime waits for its answer either way.
            let answered = tokio::spawn(hook.answer(host, self.attachment.runtime.peer.clone()).in_current_span());
            self.pending.host_calls.spawn(async move { (answered.await, HostAnswer::Hook).1 });
        }
    }

    fn take_answer(&mut self, turn: &Turn, answer: HostAnswer) -> Result<()> {
        self.line.note_progress();
        match answer {
            HostAnswer::Tool { request_id, call_id, output } => self.take_result(turn, &request_id, call_id, output)?,
            HostAnswer::Question(number, reply) => self.line.push(Happening::QuestionAnswered((number, reply))),
            HostAnswer::Hook => {}
        }
        Ok(())
    }

    async fn steer(&mut self, (steer, taken): Steering, ticket: &Ticket) {
        let images = steer.images.unwrap_or_default();
        let mut message = runtime::user_message(&steer.text, &images);
        message["mode"] = "immediate".into();
        let accepted = self.line.send(self.attachment.call("session.send", message), &ticket.interrupts).await.is_ok();
        if accepted {
            // Ahead of what arrived meanwhile, so that an idle event among those does not end the turn.
            let what = Happening::Steered(self.pending.images.user_content(&steer.text, &images));
            self.line.events.insert(0, what.into());
        }
        let _ = taken.send(accepted);
    }

    fn tell(&mut self, method: &'static str, params: serde_json::Value) {
        let call = self.attachment.call(method, params);
        self.pending.chores.spawn(async move { Chore::Told(call.await) });
    }
}

fn raw(json: String) -> Result<Box<RawValue>> {
    RawValue::from_string(json).map_err(|_| violation("gave text that is not JSON"))
}
