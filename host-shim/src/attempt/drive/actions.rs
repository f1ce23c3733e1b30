//! Does what the guest asks.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::{Chore, Drive, HostAnswer, raw};
use crate::attempt::mirror::Entry;
use crate::attempt::registry::Interrupts;
use crate::failure::{Result, violation};
use crate::protocol::{self, EntryKey};
use crate::runtime;
use crate::wit::transcript;
use crate::wit::turn::{Action, Delta, Outcome};
use crate::wit::types::Message;

const CANCEL_TIMEOUT: Duration = Duration::from_millis(500);

impl Drive<'_, '_, '_> {
    pub(super) async fn act(&mut self, action: Action, interrupts: &Interrupts) -> Result<Option<Outcome>> {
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

    fn mirror(&mut self, entries: Vec<transcript::Entry>) -> Result<()> {
        #[derive(Deserialize)]
        struct Written<'a> {
            role: String,
            #[serde(borrow)]
            content: &'a RawValue,
        }
        let mut write = Vec::new();
        for transcript::Entry { key, message } in entries {
            let Written { role, content } = serde_json::from_str(&message)
                .map_err(|_| violation("wrote a transcript entry that is not a message"))?;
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
}
