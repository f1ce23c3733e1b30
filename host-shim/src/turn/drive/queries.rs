//! Answers the guest's queries.

use futures_util::FutureExt;
use serde_json::json;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::driver::Driver;
use super::dropped_prompt;
use crate::chat::for_guest;
use crate::failure::{ErrorCode, Result, violation};
use crate::host::Caller;
use crate::interrupt::Interruption;
use crate::policy::Place;
use crate::protocol::Event;
use crate::runtime::user_message;
use crate::turn::analysis::Analyst;
use crate::wit::chat::{Answer, Preamble, Query};

impl Driver<'_> {
    /// An interruption ends the attempt at once if it comes while a thread is being opened, as nothing has happened yet.
    pub(super) async fn answer(&mut self, query: Query) -> Result<Result<Answer>, Interruption> {
        let interrupts = self.caller.interrupts.clone();
        let answer = match query {
            Query::TryAgain => match self.reserve().await {
                Ok(Err(refusal)) => Err(refusal),
                // The guest hears of an interruption next, and then stops the runtime.
                Err(_) => Ok(Answer::Done),
                Ok(Ok(())) => self.carry_out(query).await,
            },
            Query::Rewrite(_) | Query::FindFallback(_) | Query::Stop | Query::SaveThread => self.carry_out(query).await,
            // The runtime never gets an accepted prompt again.
            _ if self.outlet.report.prompt_accepted => {
                Err(violation("would open a thread after its prompt was accepted"))
            }
            Query::Send(_) => match self.reserve().await? {
                Ok(()) => self.carry_out(query).await,
                Err(refusal) => Err(refusal),
            },
            _ => interrupts.run(self.carry_out(query)).await?,
        };
        self.events.last_progress = Instant::now();
        Ok(answer)
    }

    async fn carry_out(&mut self, query: Query) -> Result<Answer> {
        let Self { admission, thread, chat, events, caller: Caller { host, interrupts }, .. } = self;
        let answer = match query {
            Query::Connect(offer) => {
                let catalog = thread.connect(admission, host, offer).await?;
                // `auto` has no limit in the catalog, since its model is chosen with the prompt.
                let limit =
                    catalog.as_ref().and_then(|it| it.find(&admission.model.id)?.context_tokens?.try_into().ok());
                self.meter.connect(thread.upstream.clone(), catalog);
                Ok(Answer::PromptLimit(limit))
            }
            Query::Attach(settings) => {
                let state = thread.attach(admission, chat, &settings).await?;
                events.wanted = settings.events;
                let stored = chat.lock().zip(thread.describe(None));
                self.meter.analyst = stored.map(|(lock, it)| Analyst::new(lock.chat().clone(), &it, thread.options));
                Ok(Answer::Attached(state))
            }
            Query::ReadHistory => {
                let read = host.read_history().await.map_err(|error| {
                    tracing::warn!("the transcript could not be read: {error}");
                    ErrorCode::InvalidRequest.because(error)
                })?;
                Ok(Answer::Messages(read.map(for_guest)))
            }
            Query::Cut(event) => {
                chat.flush().await;
                return thread.cut(admission, &event).await.map(|()| Answer::Done);
            }
            Query::MessageAfter(known) => thread.attachment()?.user_message_after(&known).await.map(Answer::EventId),
            Query::EndsWith(event) => thread.attachment()?.ends_with(&event).await.map(Answer::Flag),
            Query::ListModels => {
                thread.attachment()?.call("session.model.list", json!({})).await.map(|()| Answer::Done)
            }
            Query::Rewrite((place, texts)) => {
                let rewrite = |text: &String| self.outlet.cleared.rewrite(self.policies, place.into(), text);
                Ok(Answer::Texts(block_in_place(|| texts.iter().map(rewrite).collect::<Result<_>>())?))
            }
            Query::FindFallback(code) => {
                Ok(Answer::Flag(events.receive_during(interrupts.run(host.has_fallback(code))).await.unwrap_or(false)))
            }
            Query::Send(preamble) => return self.send(preamble).await.map(|()| Answer::Done),
            Query::TryAgain if let Some(refusal) = self.policies.refusal() => return Err(refusal.into()),
            Query::TryAgain => events.try_again(thread.attachment()?, interrupts).await.map(|()| Answer::Done),
            Query::Stop => {
                self.cancel_waits();
                let was_busy = !self.events.is_idle;
                self.events.stop(self.thread.attachment()?).await;
                return Ok(Answer::Flag(was_busy));
            }
            Query::SaveThread => {
                let save = thread.attachment()?.save();
                let saved = interrupts.run_clean_up(events.receive_during(chat.flush().then(|_| save))).await;
                let too_late = || ErrorCode::TimedOut.because("the attempt ended before its thread was saved");
                saved.ok_or_else(too_late)?.map(|()| Answer::Done)
            }
        };
        answer.map_err(|error| admission.explain(error))
    }

    async fn send(&mut self, Preamble { recap, standing_context, reason }: Preamble) -> Result<()> {
        let turn = self.turn.ok_or_else(|| violation("would send a prompt in a compaction"))?;
        let mut text = recap.unwrap_or_default();
        if !self.outlet.cleared.has_history {
            text = self.policies.rewrite(Place::Recap, &text)?.into_owned();
        }
        if let Some(context) = turn.standing_context.as_ref().filter(|_| standing_context) {
            text.extend([&*self.policies.rewrite(Place::Prompt, context)?, "\n\n"]);
        }
        text.push_str(&self.text);
        self.chat.store_vault(self.policies);
        let mut message = user_message(&text, turn.images());
        if let Some(schema) = &turn.response_schema {
            message["responseFormat"] = json!({ "type": "json_schema", "jsonSchema": schema });
        }

        self.outlet.report.result.thread = self.thread.describe(reason);
        let attachment = self.thread.attachment()?;
        self.events.listen(attachment);
        if let Err(error) = self.events.send(attachment, message, &self.caller.interrupts).await
            && self.events.user_messages == 0
        {
            self.events.close(attachment);
            self.events.inputs.clear();
            attachment.set_dirty();
            return Err(self.admission.explain(error));
        }
        self.chat.accept(attachment.id);
        self.meter.count_turn();
        (self.outlet.report.prompt_accepted, self.prompt_due_at) = (true, Some(dropped_prompt::next_check()));
        if let Some(thread) = self.outlet.report.result.thread.clone() {
            self.caller.host.emit(Event::Accepted { thread, withheld_tools: self.policies.withheld() }).await;
        }
        Ok(())
    }
}
