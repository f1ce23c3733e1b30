//! The second step of a turn: gets a thread that matches the chat's transcript, and sends it the prompt.

use serde_json::json;

use super::thread::{Reconciled, Thread};
use super::{Turn, policed};
use crate::chat::Chat;
use crate::failure::{Failure, Result, violation};
use crate::interrupt::Interruption;
use crate::policy::Place;
use crate::protocol::{self, Event, ThreadOrigin};
use crate::runtime::{TurnEvents, user_message};
use crate::secrets::sha256_hex;
use crate::store::Binding;
use crate::wit::provider::UnmetSetting;
use crate::wit::recovery::Opening;
use crate::wit::runtime_errors::Condition;
use crate::wit::staleness::Verdict;
use crate::wit::threads::{self, Plan, Settings, Stored};
use crate::wit::types::{Message, Model, Notice};

const BEHIND: &str = "thread-behind: the thread lacked part of what the transcript holds";
const REPROJECTED: &str = "context-changed: the host now gives the model other earlier messages than the thread holds";
/// The guest limits a recap after an overflow in bytes, and assumes this many for a token.
const BYTES_PER_TOKEN: u32 = 4;

/// A thread that has accepted the prompt.
pub struct Opened {
    pub thread: Thread,
    pub events: TurnEvents,
    pub start: Start,
}

/// What the turn starts from.
pub struct Start {
    pub plan: Plan,
    /// The size of the recap and the prompt together.
    pub prompt_bytes: usize,
    pub has_recap: bool,
    /// The messages at the end of the recap that no model has answered.
    pub unanswered: Vec<Message>,
    /// Whether the chat's last turn ran with other settings than this one.
    pub settings_changed: bool,
}

/// A thread that is ready for the prompt.
struct Prepared {
    thread: Thread,
    origin: ThreadOrigin,
    plan: Plan,
    recap: Option<String>,
    notices: Vec<Notice>,
}

struct Opener<'t, 'a> {
    turn: &'t mut Turn<'a>,
    settings_changed: bool,
    /// Whether that change rules the bound thread out.
    is_stale: bool,
    /// Why the thread was replaced or caught up, in the cases that the guest's plan cannot know of.
    reason: Option<String>,
}

impl Turn<'_> {
    pub(super) async fn open(&mut self) -> Result<Opened, Interruption> {
        let settings_changed = match self.chat.stored() {
            Stored::Bound(binding) => self.admission.guest.is_stale(binding, &self.spec.keys.model)?,
            _ => false,
        };
        let interrupts = self.caller.interrupts.clone();
        let mut is_stale = settings_changed;
        if let Some(binding) = self.chat.binding().filter(|_| settings_changed)
            && interrupts.run(self.spec.can_take_over(&mut self.admission, binding)).await?
        {
            self.chat.rekey_thread(&self.spec.keys.model);
            is_stale = false;
        }
        let mut opener = Opener { turn: self, settings_changed, is_stale, reason: None };
        loop {
            match interrupts.run(opener.prepare()).await {
                Ok(prepared) => {
                    if let Some(opened) = opener.send_prompt(prepared).await? {
                        return Ok(opened);
                    }
                }
                Err(failed) => opener.turn.retries.wait_out(&mut opener.turn.admission.guest, failed).await?,
            }
        }
    }
}

impl Opener<'_, '_> {
    async fn prepare(&mut self) -> Result<Prepared> {
        if !self.is_stale {
            let chat = &self.turn.chat;
            if let Some(reason) = chat.refusals.fresh_thread.clone() {
                self.replace_thread(reason);
            } else if chat.binding().is_some_and(|binding| !chat.projection.allows(binding.projection.as_ref())) {
                self.replace_thread(REPROJECTED.to_owned());
            } else if chat.binding().is_some_and(|binding| binding.unsettled) {
                self.roll_back().await;
            }
        }
        loop {
            let mut plan = self.plan().await?;
            let Turn { admission, spec, chat, .. } = &mut *self.turn;
            let settings = spec.settings(admission, &plan.before)?;
            let bound = match (plan.fresh, chat.binding(), chat.stored()) {
                (true, ..) => None,
                (false, Some(binding), Stored::Bound(_)) => Some(binding.clone()),
                _ => return Err(violation("chose to continue a thread that does not exist")),
            };
            let id = bound.as_ref().map_or(chat.fresh_thread, |binding| binding.thread);
            let mut thread = Thread::reserve(admission, spec, id, chat.lock()).await?;
            let mut notices = settings.notices.clone();
            let origin = match bound {
                Some(binding) => self.resume(&mut thread, binding, &settings, &mut notices).await?,
                None => Some(self.create(&mut thread, &settings, &mut notices).await?),
            };
            if let Some(origin) = origin {
                plan.reason = self.reason.clone().or(plan.reason);
                let recap = self.recap(&thread, &plan, &mut notices)?;
                return Ok(Prepared { thread, origin, plan, recap, notices });
            }
        }
    }

    /// Gives None if the runtime no longer has a thread that we took to be attached. It has then taken nothing, which
    /// makes this the only case in which a prompt may be sent again.
    async fn send_prompt(&mut self, prepared: Prepared) -> Result<Option<Opened>> {
        let Prepared { mut thread, origin, plan, recap, notices } = prepared;
        let unanswered = unseen(&self.turn.chat, &plan).rsplit(|message| message.role == "assistant").next();
        let unanswered = unanswered.unwrap_or_default().to_vec();
        let Turn { caller, input, prompt, policies, admission, spec, chat, meter, report, .. } = &mut *self.turn;
        let described = protocol::Thread { id: thread.attachment.id, how: origin, reason: plan.reason.clone() };
        report.thread = Some(described.clone());

        let has_recap = recap.is_some();
        let standing = input.standing_context.as_deref().filter(|context| !context.trim().is_empty());
        let digest = standing.map(sha256_hex);
        let held = chat.binding().filter(|_| !plan.fresh).and_then(|binding| binding.standing_context.as_ref());
        let mut text = recap.unwrap_or_default();
        if let Some(context) = standing.filter(|_| held != digest.as_ref()) {
            text.extend([&*policies.rewrite(Place::Prompt, context)?, "\n\n"]);
        }
        text.push_str(prompt);
        let mut message = user_message(&text, input.images());
        if let Some(schema) = &input.response_schema {
            message["responseFormat"] = json!({ "type": "json_schema", "jsonSchema": schema });
        }
        let mut events = TurnEvents::listen(&mut thread.attachment, admission.redactor.clone());
        let sent = events.send(&thread.attachment, message, &caller.interrupts).await;
        if let Err(error) = sent
            && !events.has_prompt()
        {
            thread.attachment.mark_dirty();
            let was_detached =
                origin == ThreadOrigin::Attached && admission.error_is(&error, Condition::NoSuchThread)?;
            return if was_detached { Ok(None) } else { Err(admission.explain(error)) };
        }

        report.prompt_accepted = true;
        meter.count_turn();
        meter.use_catalog(thread.catalog.clone());
        caller.host.emit(Event::Accepted { thread: described, withheld_tools: policies.withheld() }).await;
        chat.begin_turn(thread.attachment.id, &spec.keys, &plan.before);
        if let Some(writer) = &mut chat.binding_writer {
            writer.record_standing_context(digest);
        }
        for notice in spec.offer.notices.iter().cloned().chain(notices) {
            report.notify(&caller.host, notice).await;
        }
        let start =
            Start { plan, prompt_bytes: text.len(), has_recap, unanswered, settings_changed: self.settings_changed };
        Ok(Some(Opened { thread, events, start }))
    }

    /// Asks the guest whether to continue the bound thread. The transcript is read only if the guest needs it.
    async fn plan(&mut self) -> Result<Plan> {
        let Turn { caller, input, admission, spec, chat, .. } = &mut *self.turn;
        if let Some(cursor) = input.history_cursor.as_ref().filter(|_| !chat.history.is_known()) {
            if admission.guest.needs_history(chat.stored(), &spec.keys.model, cursor)? {
                chat.history.read(&caller.host).await;
            } else {
                chat.history.assume_ends_with(cursor);
            }
        }
        // The history can be large, so it is moved into the question and back instead of being copied.
        let question = threads::Chat {
            stored: chat.stored().clone(),
            key: spec.keys.model.clone(),
            prompt: input.transcript_prompt().to_owned(),
            history: chat.history.messages.take(),
            history_lags: chat.history.lags(),
        };
        let plan = admission.guest.choose_thread(&question);
        chat.history.messages = question.history;
        plan
    }

    async fn create(
        &mut self,
        thread: &mut Thread,
        settings: &Settings,
        notices: &mut Vec<Notice>,
    ) -> Result<ThreadOrigin> {
        let Turn { admission, spec, chat, .. } = &mut *self.turn;
        // An ephemeral chat gets a new thread in every turn, and would repeat these each time.
        if chat.lock().is_some() {
            for UnmetSetting { message, advice } in
                admission.guest.unmet_settings(&admission.model, &spec.model_options)?
            {
                notices.push(Notice::for_operator("setting-unmet", format!("{message}. {advice}")));
            }
        }
        thread.create(admission, spec, settings).await
    }

    /// Gives None if the thread cannot go on as planned. The next plan then starts further back, or on a fresh thread.
    async fn resume(
        &mut self,
        thread: &mut Thread,
        binding: Binding,
        settings: &Settings,
        notices: &mut Vec<Notice>,
    ) -> Result<Option<ThreadOrigin>> {
        let mut reloaded = |why| notices.push(Notice::for_operator("thread-reloaded", why));
        if thread.attachment.is_dirty() {
            reloaded("the thread's state was in doubt, so it was reloaded");
        }
        let Turn { admission, spec, .. } = &mut *self.turn;
        let resumed = async {
            let origin = thread.resume(admission, spec, settings).await?;
            Ok((origin, thread.reconcile(admission, &binding).await?))
        };
        let (origin, reconciled) = match resumed.await {
            Ok(resumed) => resumed,
            Err(failure) => return self.after_failed_resume(binding, failure).await.map(|()| None),
        };
        match reconciled {
            Reconciled::Matches => {}
            Reconciled::WasAhead => {
                reloaded("the thread held a turn that its binding did not know of, and that turn was cut");
            }
            Reconciled::Behind if self.roll_back().await => return Ok(None),
            Reconciled::Behind if self.turn.chat.history.is_known() => {
                self.replace_thread(BEHIND.to_owned());
                return Ok(None);
            }
            // Without a transcript nothing can be recapped, so the turn goes on with what the thread still has.
            Reconciled::Behind => self.turn.chat.history.is_missing = true,
        }
        Ok(Some(origin))
    }

    /// Succeeds if the turn can go on with a fresh thread.
    async fn after_failed_resume(&mut self, binding: Binding, failure: Failure) -> Result<()> {
        let Turn { admission, chat, .. } = &mut *self.turn;
        match admission.guest.after_failed_resume(&failure, binding.failed_resumes)? {
            Verdict::ReplaceThread => {
                tracing::warn!("the chat's thread would not resume, so it gets a fresh one: {}", failure.message);
                chat.abandon_thread(failure.message);
                self.reason = None;
                Ok(())
            }
            Verdict::FailAndCount => {
                chat.replace_binding(Binding { failed_resumes: binding.failed_resumes + 1, ..binding }).await;
                Err(failure)
            }
            Verdict::Fail => Err(failure),
        }
    }

    /// Takes the last turn out of the binding, so that it is cut from the thread and recapped from the transcript. Gives
    /// false if there is no transcript, or no record of how to undo that turn.
    async fn roll_back(&mut self) -> bool {
        let Turn { caller, input, chat, .. } = &mut *self.turn;
        if input.history_cursor.is_some() {
            chat.history.read(&caller.host).await;
        }
        let earlier = chat.binding().filter(|_| chat.history.is_known()).and_then(Binding::rolled_back);
        let Some(earlier) = earlier else { return false };
        self.reason = Some(BEHIND.to_owned());
        chat.replace_binding(earlier).await;
        true
    }

    fn replace_thread(&mut self, reason: String) {
        self.turn.chat.abandon_thread(reason.clone());
        self.reason = Some(reason);
    }

    /// The text that tells the thread of the messages that it has not seen.
    fn recap(&mut self, thread: &Thread, plan: &Plan, notices: &mut Vec<Notice>) -> Result<Option<String>> {
        let room = self.turn.recap_room(thread.catalog.as_deref());
        let Turn { admission, policies, chat, .. } = &mut *self.turn;
        let (guest, model, unseen) = (&mut admission.guest, &admission.model, unseen(chat, plan));
        let withheld = guest.withhold(&chat.refusals, unseen)?;
        let limit = chat.refusals.recap_bytes.filter(|&bytes| bytes == 0 || !self.settings_changed);
        // `recap.write` has no size argument, so it is given the room as the model's prompt limit.
        let context_tokens = Some(limit.map_or(room, |bytes| room.min(bytes.div_ceil(BYTES_PER_TOKEN))));
        let recap = match limit {
            Some(0) => None,
            _ => {
                let messages = policed::rewrite_history(policies, withheld.as_deref().unwrap_or(unseen), room)?;
                guest.recap(&Model { context_tokens, ..model.clone() }, &messages)?
            }
        };
        let replies = unseen.iter().filter(|message| message.role == "assistant").count();
        let opening = Opening {
            reason: plan.reason.clone(),
            // A chat's first thread has missed nothing, although the host may project replies into it.
            unseen_replies: if plan.fresh && plan.reason.is_none() { 0 } else { replies as u32 },
            recap,
            withheld: withheld.is_some(),
            history_missing: chat.history.is_missing,
            partial_summary: !plan.fresh && chat.binding().is_some_and(|binding| binding.partial_summary),
        };
        notices.extend(guest.explain_opening(&opening)?);
        Ok(opening.recap)
    }
}

fn unseen<'c>(chat: &'c Chat, plan: &Plan) -> &'c [Message] {
    // A thread whose first turn was cut is as empty as a fresh one.
    let is_empty = plan.fresh || plan.before.mark.prompts == 0 && plan.before.mark.reply_key.is_none();
    if let Some(projected) = chat.projection.messages().filter(|_| is_empty) {
        return projected;
    }
    let all = chat.history.messages.as_deref().unwrap_or_default();
    all.get(plan.unseen_from as usize..plan.unseen_to as usize).unwrap_or_default()
}
