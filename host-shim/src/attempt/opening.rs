//! From a chat to a thread that agrees with its transcript and is ready for the prompt.

use uuid::Uuid;

use super::admission::Admitted;
use super::history::History;
use super::thread::{Blueprint, Reconciled, Thread};
use crate::failure::{ErrorCode, Failure, Result, violation};
use crate::host::Host;
use crate::protocol::How;
use crate::store::{Binding, ChatLock};
use crate::wit::recovery::{Opening, Refusals};
use crate::wit::shaping::UnmetSetting;
use crate::wit::threads::{Chat, Plan, Settings, Stored};
use crate::wit::types::{Message, Model, Notice};

/// A thread that will not resume, for no known fault of its own, fails this many turns before it is given up.
const MAX_FAILED_RESUMES: u32 = 3;
const BEHIND: &str = "thread-behind: the thread lacked part of what the transcript holds";

/// Where a turn's thread comes from.
pub struct Opener<'a> {
    pub host: &'a Host,
    pub blueprint: &'a Blueprint<'a>,
    /// None for an incognito chat.
    pub chat: Option<&'a ChatLock>,
    pub binding: Option<Binding>,
    pub stored: Stored,
    pub refusals: Refusals,
    pub history: History,
    /// The id for a new thread, should one be made.
    pub fresh_id: Uuid,
    /// Why the thread was replaced or caught up, where the guest's plan cannot know.
    pub reason: Option<String>,
}

pub struct Opened {
    pub thread: Thread,
    pub how: How,
    pub plan: Plan,
    /// The recap, if any, and the prompt.
    pub text: String,
    /// The messages that the recap ends with and that no model has answered.
    pub unanswered: Vec<Message>,
    pub notices: Vec<Notice>,
}

/// For the log, once for each stored thread.
fn unmet_settings(admitted: &mut Admitted<'_>) -> Result<impl Iterator<Item = Notice> + use<>> {
    let unmet = admitted.guest.unmet_settings(&admitted.model, &admitted.facts)?;
    let notice =
        |UnmetSetting { message, advice }| Notice::for_operator("setting-unmet", format!("{message}. {advice}"));
    Ok(unmet.into_iter().map(notice))
}

impl Opener<'_> {
    /// Whether the chat's last turn ran with other settings than this one.
    pub fn settings_changed(&self) -> bool {
        self.binding.as_ref().is_some_and(|binding| binding.key != self.blueprint.key)
    }

    pub async fn open(&mut self, admitted: &mut Admitted<'_>) -> Result<Opened> {
        if let Some(reason) = self.refusals.fresh_thread.clone().filter(|_| !self.settings_changed()) {
            self.replace_thread(reason);
        } else if !self.settings_changed() && self.binding.as_ref().is_some_and(|binding| binding.unsettled) {
            self.roll_back().await;
        }
        loop {
            let mut plan = self.plan(admitted).await?;
            let settings = self.blueprint.settings(admitted, &plan.before)?;
            let bound = match (plan.fresh, &self.binding, &self.stored) {
                (true, ..) => None,
                (false, Some(binding), Stored::Bound(_)) => Some(binding.clone()),
                _ => return Err(violation("chose to continue a thread that does not exist")),
            };
            let id = bound.as_ref().map_or(self.fresh_id, |binding| binding.thread);
            let mut thread = Thread::take(admitted, self.blueprint, id, self.chat).await?;
            let mut notices = settings.notices.clone();
            let how = if let Some(binding) = bound {
                let Some(how) = self.resume(admitted, &mut thread, binding, &settings, &mut notices).await? else {
                    continue;
                };
                how
            } else {
                if self.chat.is_some() {
                    notices.extend(unmet_settings(admitted)?);
                }
                thread.create(admitted, self.blueprint, &settings).await?
            };
            plan.reason = self.reason.clone().or(plan.reason);
            let recap = self.recap(admitted, &plan, &mut notices)?;
            let text = recap.unwrap_or_default() + self.blueprint.params.prompt.as_deref().unwrap_or_default();
            let unanswered = self.unseen(&plan).rsplit(|message| message.role == "assistant").next();
            let unanswered = unanswered.unwrap_or_default().to_vec();
            return Ok(Opened { thread, how, plan, text, unanswered, notices });
        }
    }

    /// None if the thread cannot go on as planned. The next plan then starts further back, or on a fresh thread.
    async fn resume(
        &mut self,
        admitted: &mut Admitted<'_>,
        thread: &mut Thread,
        binding: Binding,
        settings: &Settings,
        notices: &mut Vec<Notice>,
    ) -> Result<Option<How>> {
        if thread.attachment.is_doubtful() {
            notices
                .push(Notice::for_operator("thread-reloaded", "the thread's state was in doubt, so it was reloaded"));
        }
        let resumed = async {
            let how = thread.resume(admitted, self.blueprint, settings).await?;
            Ok((how, thread.reconcile(&binding).await.map_err(|error| admitted.explain(error))?))
        };
        let (how, reconciled) = match resumed.await {
            Ok(resumed) => resumed,
            Err(failure) => return self.give_up_on_thread(admitted, binding, failure).await.map(|()| None),
        };
        match reconciled {
            Reconciled::Agrees => {}
            Reconciled::WasAhead => {
                let message = "the thread held a turn that its binding did not know of, and that turn was cut";
                notices.push(Notice::for_operator("thread-reloaded", message));
            }
            Reconciled::Behind if self.roll_back().await => return Ok(None),
            Reconciled::Behind if self.history.is_known() => {
                self.replace_thread(BEHIND.to_owned());
                return Ok(None);
            }
            // What is left of the thread is all there is.
            Reconciled::Behind => self.history.is_unreadable = true,
        }
        Ok(Some(how))
    }

    /// Takes the last turn out of the binding, so that it is cut from the thread and told again from the transcript.
    async fn roll_back(&mut self) -> bool {
        if self.blueprint.params.history_cursor.is_some() {
            self.history.read(self.host).await;
        }
        let earlier = self.binding.as_ref().filter(|_| self.history.is_known()).and_then(Binding::rolled_back);
        let Some(earlier) = earlier else { return false };
        self.reason = Some(BEHIND.to_owned());
        self.rebind(earlier).await;
        true
    }

    fn replace_thread(&mut self, reason: String) {
        self.stored = Stored::Lost(reason.clone());
        self.reason = Some(reason);
    }

    async fn give_up_on_thread(
        &mut self,
        admitted: &mut Admitted<'_>,
        binding: Binding,
        failure: Failure,
    ) -> Result<()> {
        let is_unexplained = failure.code == ErrorCode::RuntimeError;
        if admitted.guest.blames_thread(&failure)? || is_unexplained && binding.failed_resumes >= MAX_FAILED_RESUMES {
            tracing::warn!("the chat's thread would not resume, so it gets a fresh one: {}", failure.message);
            (self.stored, self.reason) = (Stored::Lost(failure.message), None);
            return Ok(());
        }
        if is_unexplained {
            self.rebind(Binding { failed_resumes: binding.failed_resumes + 1, ..binding }).await;
        }
        Err(failure)
    }

    async fn rebind(&mut self, binding: Binding) {
        self.stored = binding.clone().into();
        self.binding = Some(binding.clone());
        if let Some(chat) = self.chat
            && let Err(failure) = chat.write_binding(binding).await
        {
            tracing::warn!("{}", failure.message);
        }
    }

    async fn plan(&mut self, admitted: &mut Admitted<'_>) -> Result<Plan> {
        let Blueprint { params, key, .. } = self.blueprint;
        if let Some(cursor) = params.history_cursor.as_ref().filter(|_| !self.history.is_known()) {
            if admitted.guest.needs_history(&self.stored, key, cursor)? {
                self.history.read(self.host).await;
            } else {
                self.history.assume_end(cursor);
            }
        }
        let chat = Chat {
            stored: self.stored.clone(),
            key: key.clone(),
            prompt: params.stored_prompt().to_owned(),
            history: self.history.messages.take(),
            history_lags: self.history.lags,
        };
        let planned = admitted.guest.choose_thread(&chat);
        self.history.messages = chat.history;
        planned
    }

    fn unseen(&self, plan: &Plan) -> &[Message] {
        let all = self.history.messages.as_deref().unwrap_or_default();
        all.get(plan.unseen_from as usize..plan.unseen_to as usize).unwrap_or_default()
    }

    fn recap(&self, admitted: &mut Admitted<'_>, plan: &Plan, notices: &mut Vec<Notice>) -> Result<Option<String>> {
        let Admitted { guest, model, .. } = admitted;
        let unseen = self.unseen(plan);
        let withheld = guest.withhold(&self.refusals, unseen)?;
        // A recap takes a byte for each token of the window, so a smaller one is asked for as for a smaller window.
        let limit = self.refusals.recap_bytes.filter(|&bytes| bytes == 0 || !self.settings_changed());
        let context_tokens = [limit, model.context_tokens].into_iter().flatten().min();
        let recap = match limit {
            Some(0) => None,
            _ => guest.recap(&Model { context_tokens, ..model.clone() }, withheld.as_deref().unwrap_or(unseen))?,
        };
        let opening = Opening {
            reason: plan.reason.clone(),
            unseen_replies: unseen.iter().filter(|message| message.role == "assistant").count() as u32,
            recap,
            withheld: withheld.is_some(),
            history_missing: self.history.is_unreadable,
            partial_summary: !plan.fresh && self.binding.as_ref().is_some_and(|binding| binding.partial_summary),
        };
        notices.extend(guest.explain_opening(&opening)?);
        Ok(opening.recap)
    }
}
