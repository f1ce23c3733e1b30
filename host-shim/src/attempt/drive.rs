//! The loop of a running turn: tells the guest what happened, and does what it asks.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until, timeout};
use tracing::Instrument;

use super::admission::Admitted;
use super::images::Images;
use super::keeper::Keeper;
use super::line::Line;
use super::mirror::{Entry, Mirror};
use super::registry::{Interrupts, Steering, Ticket};
use super::report::Report;
use super::thread::Blueprint;
use crate::component::Turn;
use crate::component::wit::limits::Fitted;
use crate::component::wit::recovery::EndedTurn;
use crate::component::wit::threads::Plan;
use crate::component::wit::transcript;
use crate::component::wit::turn::{
    Action, Delta, Ending, Happening, Interruption, Outcome, Setup, ToolRequest, ToolResult,
};
use crate::component::wit::types::{Message, Notice};
use crate::failure::{ErrorCode, Failure, Result, floor};
use crate::host::Host;
use crate::protocol::{self, EntryKey, ToolOutput};
use crate::proxy::{Stop, Upstream};
use crate::runtime::{self, Attachment, RuntimeError};

/// Alarms and calls outstanding at once. No honest turn comes near it.
const MAX_WAITS: usize = 10_000;
const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);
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
                return Err(floor("went on with a turn that was interrupted"));
            }
            if self.pending.chores.len() + self.pending.host_calls.len() > MAX_WAITS {
                return Err(floor(format_args!("set up more than {MAX_WAITS} waits")));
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
        let idle_is_overdue = async { Some(sleep_until(work_ended?.0 + IDLE_GRACE).await) };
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
            Some(steering) = ticket.steering.recv() => self.steer(steering, ticket).await,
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

    async fn act(&mut self, action: Action, interrupts: &Interrupts) -> Result<Option<Outcome>> {
        use protocol::Event as Show;
        let host = self.host;
        match action {
            Action::ShowText(Delta { message_id, text }) => host.emit(Show::Text { message_id, delta: text }).await,
            Action::ShowReasoning(Delta { message_id, text }) => {
                host.emit(Show::Reasoning { message_id, delta: text }).await
            }
            Action::Retract(message_id) => host.emit(Show::Retract { message_id }).await,
            Action::ShowMessage((message_id, message)) => {
                self.report.note_reply(&message);
                self.pending.reply = Some(message.clone());
                host.emit(Show::Message { message_id, message: raw(message)? }).await
            }
            Action::ShowCompaction(ended) => host.emit(Show::Compaction(ended.into())).await,
            Action::Notify(notice) => self.report.notify(host, notice).await,
            Action::CallTool(request) => self.call_tool(request, interrupts).await?,
            Action::RefuseTool((request_id, why)) => {
                self.tell("session.tools.handlePendingToolCall", runtime::tool_refusal(&request_id, &why))
            }
            Action::AnswerPermission((request_id, allow)) => {
                let result = json!({ "kind": if allow { "approve-once" } else { "reject" } });
                self.tell(
                    "session.permissions.handlePendingPermissionRequest",
                    json!({ "requestId": request_id, "result": result }),
                );
            }
            Action::Ask((number, question)) => {
                let host = host.clone();
                self.pending
                    .host_calls
                    .spawn(async move { HostAnswer::Question(number, host.ask(question).await) }.in_current_span());
            }
            Action::AnswerQuestion((number, answer)) => {
                if let Some(request) = self.line.questions.remove(&number) {
                    let answer = json!({ "answer": answer.text, "wasFreeform": answer.freeform });
                    self.line.during(self.attachment.runtime.peer.respond(request, Ok(answer))).await;
                }
            }
            Action::Mirror(entries) => self.mirror(entries)?,
            Action::Save(checkpoint) => {
                if let Some(keeper) = &mut self.keeper {
                    keeper.save(checkpoint, &self.line.user_messages, self.pending.answer.take()).await;
                }
            }
            Action::SetAlarm((number, ms)) => {
                self.pending.chores.spawn(async move {
                    sleep(Duration::from_millis(ms.into())).await;
                    Chore::Alarm(number)
                });
            }
            Action::CancelCompaction => {
                let cancel = self.attachment.call("session.history.cancelBackgroundCompaction", json!({}));
                let _ = self.line.during(timeout(CANCEL_TIMEOUT, cancel)).await;
            }
            Action::Finish(outcome) => return Ok(Some(outcome)),
        }
        Ok(None)
    }

    async fn call_tool(
        &mut self,
        ToolRequest { request_id, call }: ToolRequest,
        interrupts: &Interrupts,
    ) -> Result<()> {
        self.blueprint.params.check_offered(&call.name)?;
        if !self.line.tool_requests.remove(&request_id) {
            return Err(floor(format_args!("would run {:?} without the model having asked", call.name)));
        }
        // The binding must say that the turn has effects before it has any.
        if let Some(keeper) = &mut self.keeper {
            keeper.flush().await;
        }
        if interrupts.have_arrived() {
            return Ok(());
        }
        self.record_round()?;
        self.report.called_a_tool = true;
        let (host, args) = (self.host.clone(), raw(call.arguments)?);
        self.pending.host_calls.spawn(async move {
            let output = host.call_tool(&call.id, &call.name, &args).await;
            HostAnswer::Tool { request_id, call_id: call.id, output }
        });
        Ok(())
    }

    /// A round reaches the transcript only when it ends. This stands for it if the shim does not live that long.
    fn record_round(&mut self) -> Result<()> {
        let params = self.blueprint.params;
        if let Some(reply) = self.pending.reply.take().filter(|_| params.mirror != Some(protocol::Mirror::None)) {
            let entries = self.admitted.guest.interrupted_round(&params.session_id, &params.run_id, &reply)?;
            let entry = |transcript::Entry { key, message }| Ok(Entry { key, message: raw(message)? });
            self.mirror.add_provisional(entries.into_iter().map(entry).collect::<Result<_>>()?);
        }
        Ok(())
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

    fn take_result(&mut self, turn: &Turn, request_id: &str, call_id: String, mut output: ToolOutput) -> Result<()> {
        let returned = ToolResult {
            call_id,
            content: self.pending.images.hide(output.content.take()),
            details: output.details.take().map(|details| details.to_string()),
            failed: output.is_error == Some(true),
        };
        let Fitted { for_model, for_transcript } =
            self.admitted.guest.fit_result(turn, &returned, output.invalid_arguments == Some(true))?;
        // Content that is nested too deep to parse stays text.
        let for_model = self.pending.images.restore(for_model);
        output.content = serde_json::from_str(&for_model).unwrap_or_else(|_| for_model.into());
        let result = runtime::tool_output(request_id, &output, self.admitted.sees_images);
        self.tell("session.tools.handlePendingToolCall", result);
        self.line.tail.note_result();
        self.line.push(Happening::ToolReturned(for_transcript));
        Ok(())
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

    fn mirror(&mut self, entries: Vec<transcript::Entry>) -> Result<()> {
        #[derive(Deserialize)]
        struct Written<'a> {
            role: String,
            #[serde(borrow)]
            content: &'a RawValue,
        }
        let mut write = Vec::new();
        for transcript::Entry { key, message } in entries {
            let Written { role, content } =
                serde_json::from_str(&message).map_err(|_| floor("wrote a transcript entry that is not a message"))?;
            let written = Message { role: role.clone(), content: content.get().to_owned(), key: Some(key.clone()) };
            if let Some(said) = &mut self.report.said {
                said.push(written.clone());
            }
            if role == "assistant" {
                self.pending.unanswered.clear();
            }
            self.pending.unanswered.push(written);
            self.report.entries.push(EntryKey { key: key.clone(), role });
            write.push(Entry { key, message: raw(self.pending.images.restore(message))? });
        }
        self.mirror.add(write);
        Ok(())
    }

    fn tell(&mut self, method: &'static str, params: serde_json::Value) {
        let call = self.attachment.call(method, params);
        self.pending.chores.spawn(async move { Chore::Told(call.await) });
    }
}

fn raw(json: String) -> Result<Box<RawValue>> {
    RawValue::from_string(json).map_err(|_| floor("gave text that is not JSON"))
}
