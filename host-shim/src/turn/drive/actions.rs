//! Does what the guest asks.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::{Completed, Driver, HostAnswer, raw_json};
use crate::failure::{Result, violation};
use crate::policy::Place;
use crate::protocol::{Entry, EntryKey, Event};
use crate::runtime;
use crate::turn::Turn;
use crate::wit::transcript;
use crate::wit::turn::{Action, Delta, Outcome};
use crate::wit::types::Message;

const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);

impl Driver<'_, '_> {
    /// Gives the outcome if the action ends the turn. `answer` is for a checkpoint that ends with the model's answer, and
    /// is that answer's event id.
    pub(super) async fn act(&mut self, action: Action, answer: Option<String>) -> Result<Option<Outcome>> {
        let Turn { caller, policies, chat, report, .. } = &mut *self.turn;
        let host = &caller.host;
        match action {
            Action::ShowText(Delta { message_id, text }) => host.emit(Event::Text { message_id, delta: text }).await,
            Action::ShowReasoning(Delta { message_id, text }) => {
                host.emit(Event::Reasoning { message_id, delta: text }).await
            }
            Action::Retract(message_id) => host.emit(Event::Retract { message_id }).await,
            Action::ShowMessage((message_id, message)) => {
                report.record_reply(&message);
                self.reply = Some(message.clone());
                host.emit(Event::Message { message_id, message: raw_json(message)? }).await
            }
            Action::ShowCompaction(ended) => host.emit(Event::Compaction(ended.into())).await,
            Action::Notify(notice) => report.notify(host, notice).await,
            Action::CallTool(request) => self.call_tool(request).await?,
            Action::RefuseTool((request_id, why)) => {
                self.call_runtime("session.tools.handlePendingToolCall", runtime::tool_refusal(&request_id, &why))
            }
            Action::AnswerPermission((request_id, allow)) => {
                let result = json!({ "kind": if allow { "approve-once" } else { "reject" } });
                let params = json!({ "requestId": request_id, "result": result });
                self.call_runtime("session.permissions.handlePendingPermissionRequest", params);
            }
            Action::Ask((number, question)) => {
                let host = host.clone();
                let ask = async move { HostAnswer::Question(number, host.ask(question).await) };
                self.host_calls.spawn(ask.in_current_span());
            }
            Action::AnswerQuestion((number, answer)) => {
                if let (Ok(text), None) = (policies.rewrite(Place::Prompt, &answer.text), policies.refusal())
                    && let Some(request) = self.events.questions.remove(&number)
                {
                    let answer = json!({ "answer": text, "wasFreeform": answer.freeform });
                    self.events.receive_during(self.thread.lease.peer.respond(request, Ok(answer))).await;
                }
                self.end_if_refused();
            }
            Action::Mirror(entries) => self.mirror(entries)?,
            Action::Save(checkpoint) => {
                if let Some(writer) = &mut chat.binding_writer {
                    writer.record_thread(self.events.window, self.events.has_shortened);
                    writer.save(checkpoint, &self.events.user_messages, answer).await;
                }
            }
            Action::SetAlarm((number, ms)) => {
                self.background.spawn(async move {
                    sleep(Duration::from_millis(ms.into())).await;
                    Completed::Alarm(number)
                });
            }
            Action::CancelCompaction => {
                let cancel = self.thread.attachment.call("session.history.cancelBackgroundCompaction", json!({}));
                let _ = self.events.receive_during(timeout(CANCEL_TIMEOUT, cancel)).await;
            }
            Action::Finish(outcome) => return Ok(Some(outcome)),
        }
        Ok(None)
    }

    fn mirror(&mut self, given: Vec<transcript::Entry>) -> Result<()> {
        #[derive(Deserialize)]
        struct Parsed<'a> {
            role: String,
            #[serde(borrow)]
            content: &'a RawValue,
        }
        let (mut entries, mut messages) = (Vec::new(), Vec::new());
        for transcript::Entry { key, message } in given {
            let Parsed { role, content } = serde_json::from_str(&message)
                .map_err(|_| violation("wrote a transcript entry that is not a message"))?;
            messages.push(Message { role: role.clone(), content: content.get().to_owned(), key: Some(key.clone()) });
            self.turn.report.entries.push(EntryKey { key: key.clone(), role });
            entries.push(Entry { key, message: raw_json(self.images.restore(message))? });
        }
        self.turn.chat.append(entries, &messages);
        for message in messages {
            if message.role == "assistant" {
                self.unanswered.clear();
            }
            self.unanswered.push(message);
        }
        Ok(())
    }
}
