//! Carries out the guest's actions.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::driver::{Awaited, Background, Driver};
use super::outlet::raw_json;
use super::tools::{Origin, PendingCall};
use crate::failure::{ErrorCode, Result, violation};
use crate::interrupt::Interruption;
use crate::policy::Place;
use crate::protocol;
use crate::wit::chat::{Action, Input, Outcome, Pace, ToolAnswer, ToolCall};

const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);
/// A longer wait could overflow the clock.
const MAX_WAIT: Duration = Duration::from_hours(24 * 365);

impl Driver<'_> {
    /// Gives the outcome if the action ends the attempt.
    pub(super) async fn act(&mut self, action: Action) -> Result<Option<Outcome>, Interruption> {
        if !self.has_room_for(&action).await {
            return Ok(None);
        }
        match action {
            Action::Query(query) => match self.answer(query).await? {
                Err(fault) if fault.code == ErrorCode::ComponentFault => return Err(fault.into()),
                answer => self.events.inputs.push(Input::Answer(answer)),
            },
            Action::Show(output) => self.outlet.show(self.policies, output).await?,
            Action::CallTool(call) => self.call_tool(call).await?,
            // After a refusal, the result would start another model call.
            Action::AnswerTool(_) if self.policies.refusal().is_some() => self.end_if_refused(),
            Action::AnswerTool(ToolAnswer { request_id, value }) => {
                let result: Value = serde_json::from_str(&self.outlet.images.restore(value))
                    .map_err(|_| violation("gave a tool's result that is not JSON"))?;
                let params = json!({ "requestId": request_id, "result": result });
                self.call_runtime("session.tools.handlePendingToolCall", params)?;
            }
            Action::AnswerPermission((request_id, allow)) => {
                let result = json!({ "kind": if allow { "approve-once" } else { "reject" } });
                let params = json!({ "requestId": request_id, "result": result });
                self.call_runtime("session.permissions.handlePendingPermissionRequest", params)?;
            }
            Action::Ask((number, mut question)) => {
                for text in question.choices.iter_mut().chain([&mut question.text]) {
                    *text = self.outlet.cleared.text(self.policies, Place::Reply, std::mem::take(text));
                }
                let host = self.caller.host.clone();
                self.awaited.spawn(async move { Awaited::Reply(number, host.ask(question).await) }.in_current_span());
            }
            Action::AnswerQuestion((number, text, is_freeform)) => {
                if let (Ok(text), None) = (self.policies.rewrite(Place::Prompt, &text), self.policies.refusal())
                    && let Some(request) = self.events.questions.remove(&number)
                {
                    self.chat.store_vault(self.policies);
                    let answer = json!({ "answer": text, "wasFreeform": is_freeform });
                    let runtime = &self.thread.attachment()?.runtime.peer;
                    self.events.receive_during(runtime.respond(request, Ok(answer))).await;
                }
                self.end_if_refused();
            }
            Action::Mirror(entries) => {
                self.chat.remember(self.outlet.record(&entries)?);
                self.chat.mirror.add(self.outlet.entries(self.policies, entries)?);
            }
            Action::MirrorAfterCrash(entries) => {
                self.tools.after_crash = Some(self.outlet.entries(self.policies, entries)?)
            }
            Action::Save(state) => self.chat.save(state).await?,
            Action::SetThreadState(state) => self.thread.set_state(state),
            Action::Compact => self.compact()?,
            Action::CancelCompaction => {
                let cancel = self.thread.attachment()?.call("session.history.cancelBackgroundCompaction", json!({}));
                let _ = self.events.receive_during(timeout(CANCEL_TIMEOUT, cancel)).await;
            }
            Action::SetPace(Pace { hold_ms, silent_ms, steering }) => {
                let after = |ms| Instant::now() + Duration::from_millis(ms).min(MAX_WAIT);
                (self.silent_until, self.takes_steering) = (after(silent_ms), steering);
                if let Some(upstream) = &self.thread.upstream {
                    upstream.hold_until(after(hold_ms));
                }
            }
            Action::SetAlarm((number, ms)) => {
                self.background.spawn(async move {
                    sleep(Duration::from_millis(ms)).await;
                    Background::Alarm(number)
                });
            }
            Action::Finish(outcome) => {
                self.outlet.end_lines(self.policies).await;
                let text = self.outlet.cleared.text(self.policies, Place::Reply, outcome.text);
                return Ok(Some(Outcome { text, ..outcome }));
            }
        }
        Ok(None)
    }

    /// The last answer that the runtime waits for starts a model call. If that may not be made, the guest next hears of
    /// the refusal or the interruption.
    async fn has_room_for(&mut self, action: &Action) -> bool {
        let is_last = self.tools.running.is_empty() && self.awaited.is_empty();
        match action {
            Action::CallTool(_) | Action::Ask(_) => self.policies.release(),
            Action::AnswerTool(_) | Action::AnswerQuestion(_) | Action::Compact if is_last => {
                let reserved = self.reserve().await;
                return reserved.is_ok_and(|room| room.map_err(|refusal| self.fail(refusal)).is_ok());
            }
            _ => {}
        }
        true
    }

    async fn call_tool(&mut self, ToolCall { request_id, call_id, name, arguments }: ToolCall) -> Result<()> {
        let tool = self.thread.offered(&name)?;
        if !self.events.tool_requests.remove(&request_id) {
            return Err(violation(format_args!("would run {name:?} without the model having asked")));
        }
        // The binding must say that the turn has effects before the first one happens, in case the shim then crashes.
        self.chat.flush().await;
        let call =
            protocol::ToolCall { run_id: self.caller.host.run_id.clone(), call_id, name, args: raw_json(arguments)? };
        let call = PendingCall::new(call, Origin::Model { request_id });
        if tool.dispatches() && self.policies.refusal().is_none() {
            self.tools.settle(call, Ok(()), self.policies, &mut self.chat);
        } else {
            self.tools.check(call, self.policies, &mut self.chat);
        }
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        if self.turn.is_some() || std::mem::replace(&mut self.is_compacting, true) {
            return Err(violation("started a compaction that the host did not ask for"));
        }
        let attachment = self.thread.attachment()?;
        self.events.listen(attachment);
        let mut request = json!({ "sessionId": attachment.id });
        if !self.text.trim().is_empty() {
            request["customInstructions"] = self.text.as_str().into();
        }
        let runtime = attachment.runtime.clone();
        let limit = Duration::from_millis(self.admission.services.config.compaction_timeout_ms().into());
        self.awaited.spawn(async move {
            Awaited::Compacted(runtime.call_within(limit, "session.history.compact", request).await)
        });
        Ok(())
    }
}
