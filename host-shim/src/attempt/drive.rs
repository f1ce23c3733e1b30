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
use super::line::{Hook, Line};
use super::mirror::{Entry, Mirror};
use super::registry::{Steering, Ticket};
use super::report::Report;
use super::thread::Blueprint;
use crate::component::wit::threads::Plan;
use crate::component::wit::transcript;
use crate::component::wit::turn::{
    Action, Delta, Ending, Happening, Interruption, Outcome, Setup, ToolRequest, ToolResult,
};
use crate::component::wit::types::Message;
use crate::failure::{ErrorCode, Failure, Result, floor};
use crate::host::Host;
use crate::protocol::{self, EntryKey, ToolOutput};
use crate::proxy::{Stop, Upstream};
use crate::runtime::{self, Attachment, RuntimeError};

/// Alarms and calls outstanding at once. No honest turn comes near it.
const MAX_WAITS: usize = 10_000;
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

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
    pub pending: Pending,
}

/// What the turn has in hand. Dropping it cancels every wait.
#[derive(Default)]
pub struct Pending {
    host_calls: JoinSet<HostAnswer>,
    chores: JoinSet<Chore>,
    images: Images,
}

impl Drive<'_, '_, '_> {
    pub async fn run(mut self, plan: Plan, ticket: &mut Ticket) -> Result<Outcome> {
        let setup = self.setup(plan);
        let turn = self.admitted.guest.start_turn(&setup, &self.admitted.facts)?;
        loop {
            self.call_hooks();
            if self.line.events.is_empty() {
                self.wait(ticket).await;
                continue;
            }
            let events = std::mem::take(&mut self.line.events);
            let interrupted = events.iter().any(|input| matches!(input.happening(), Some(Happening::Interrupted(_))));
            for action in self.admitted.guest.step(&turn, events)? {
                if let Some(outcome) = self.act(action).await? {
                    if let Ending::Failed(failure) = &outcome.ending {
                        self.report.cause = self.admitted.guest.cause(failure)?;
                    }
                    return Ok(outcome);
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
    async fn wait(&mut self, ticket: &mut Ticket) {
        let upstream = self.blueprint.upstream.as_deref();
        // The proxy times a provider that has a limit of its own, which may be the longer one.
        let provider_timeout = upstream.and_then(Upstream::timeout).unwrap_or_default();
        let stall_timeout = self.admitted.harness.config.stall_timeout() + provider_timeout;
        let stalls_at = self.line.last_heard.1 + stall_timeout;
        let stopped = async { Some(upstream?.stopped().await) };
        let waits_on_host = !self.pending.host_calls.is_empty();
        tokio::select! {
            biased;
            interruption = ticket.interrupts.arrive() => {
                self.line.await_prompt().await;
                self.line.push(Happening::Interrupted(interruption));
            }
            Some(stop) = stopped => {
                let failure = match stop {
                    Stop::Failure(failure) => failure,
                    Stop::Complaint(complaint) => self.admitted.classify(&complaint),
                };
                self.line.await_prompt().await;
                self.fail(failure);
            }
            Some(Ok(answer)) = self.pending.host_calls.join_next() => self.take_answer(answer),
            Some(steering) = ticket.steering.recv() => self.steer(steering, ticket).await,
            open = self.line.receive() => if !open {
                let exit = self.attachment.runtime.stopped().await;
                self.fail(RuntimeError::Exited(exit).into());
            },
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
    }

    fn fail(&mut self, failure: Failure) {
        self.line.push(Happening::Interrupted(Interruption::Failure(failure)));
    }

    async fn act(&mut self, action: Action) -> Result<Option<Outcome>> {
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
                host.emit(Show::Message { message_id, message: raw(message)? }).await
            }
            Action::ShowCompaction(ended) => host.emit(Show::Compaction(ended.into())).await,
            Action::Notify(notice) => self.report.notify(host, notice).await,
            Action::CallTool(request) => self.call_tool(request).await?,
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
                    keeper.save(checkpoint, &self.line.user_messages).await;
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

    async fn call_tool(&mut self, ToolRequest { request_id, call }: ToolRequest) -> Result<()> {
        self.blueprint.params.check_offered(&call.name)?;
        if !self.line.tool_requests.remove(&request_id) {
            return Err(floor(format_args!("would run {:?} without the model having asked", call.name)));
        }
        // The binding must say that the turn has effects before it has any.
        if let Some(keeper) = &mut self.keeper {
            keeper.flush().await;
        }
        self.report.called_a_tool = true;
        let (host, args) = (self.host.clone(), raw(call.arguments)?);
        self.pending.host_calls.spawn(async move {
            let output = host.call_tool(&call.id, &call.name, &args).await;
            HostAnswer::Tool { request_id, call_id: call.id, output }
        });
        Ok(())
    }

    fn call_hooks(&mut self) {
        let wanted = self.blueprint.params.hooks_config.as_deref().unwrap_or_default();
        for Hook { request, name, input } in self.line.hooks.drain(..) {
            let is_named = |wanted: &String| wanted.strip_prefix("on").unwrap_or(wanted).eq_ignore_ascii_case(&name);
            let host = wanted.iter().any(is_named).then(|| self.host.clone());
            let runtime = self.attachment.runtime.peer.clone();
            // Not cancelled with the turn, because the runtime waits for its answer either way.
            let answered = tokio::spawn(
                async move {
                    let output = async { host?.call_hook(&name, input).await }.await;
                    runtime
                        .respond(request, Ok(output.map_or_else(|| json!({}), |output| json!({ "output": output }))))
                        .await;
                }
                .in_current_span(),
            );
            self.pending.host_calls.spawn(async move { (answered.await, HostAnswer::Hook).1 });
        }
    }

    fn take_answer(&mut self, answer: HostAnswer) {
        self.line.note_progress();
        match answer {
            HostAnswer::Tool { request_id, call_id, output } => {
                self.tell(
                    "session.tools.handlePendingToolCall",
                    runtime::tool_output(&request_id, &output, self.admitted.sees_images),
                );
                let (content, details) =
                    (self.pending.images.hide(output.content), output.details.map(|details| details.to_string()));
                self.line.push(Happening::ToolReturned(ToolResult {
                    call_id,
                    content,
                    details,
                    failed: output.is_error == Some(true),
                }));
            }
            HostAnswer::Question(number, reply) => self.line.push(Happening::QuestionAnswered((number, reply))),
            HostAnswer::Hook => {}
        }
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
            if let Some(said) = &mut self.report.said {
                said.push(Message { role: role.clone(), content: content.get().to_owned(), key: None });
            }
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
