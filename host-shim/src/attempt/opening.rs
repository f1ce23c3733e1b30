//! From a chat to a thread that is ready for the prompt, falling back to a fresh one when the old will not resume.

use uuid::Uuid;

use super::admission::Admitted;
use super::images::without_image_data;
use super::thread::{Blueprint, Thread};
use crate::component::wit::shaping::UnmetSetting;
use crate::component::wit::threads::{Chat, Plan, Stored};
use crate::component::wit::types::{Message, Notice};
use crate::failure::{Failure, Result, floor};
use crate::host::Host;
use crate::protocol::{self, How};
use crate::store::{Binding, ChatLock};

/// Where a turn's thread comes from.
pub struct Opener<'a> {
    pub host: &'a Host,
    pub blueprint: &'a Blueprint<'a>,
    /// None for an incognito chat.
    pub chat: Option<&'a ChatLock>,
    pub binding: Option<&'a Binding>,
    pub stored: Stored,
    pub history: Option<Vec<Message>>,
    pub history_lags: bool,
    /// The id for a new thread, should one be made.
    pub fresh_id: Uuid,
}

pub struct Opened {
    pub thread: Thread,
    pub how: How,
    pub plan: Plan,
    /// The recap, if any, and the prompt.
    pub text: String,
    pub notices: Vec<Notice>,
}

pub fn for_guest(history: Vec<protocol::Message>) -> Vec<Message> {
    let convert = |message: protocol::Message| Message {
        role: message.role,
        content: without_image_data(message.content),
        key: message.idempotency_key,
    };
    history.into_iter().map(convert).collect()
}

/// For the log, once for each stored thread.
fn unmet_settings(admitted: &mut Admitted<'_>) -> Result<impl Iterator<Item = Notice> + use<>> {
    let unmet = admitted.guest.unmet_settings(&admitted.model, &admitted.facts)?;
    Ok(unmet.into_iter().map(|UnmetSetting { message, advice }| Notice {
        kind: "setting-unmet".to_owned(),
        message: format!("{message}. {advice}"),
        for_user: false,
    }))
}

impl Opener<'_> {
    pub async fn open(&mut self, admitted: &mut Admitted<'_>) -> Result<Opened> {
        loop {
            let (plan, text) = self.plan(admitted).await?;
            let settings = self.blueprint.settings(admitted, &plan.before)?;
            let bound = match (plan.fresh, self.binding, &self.stored) {
                (true, ..) => None,
                (false, Some(binding), Stored::Bound(_)) => Some(binding),
                _ => return Err(floor("chose to continue a thread that does not exist")),
            };
            let id = bound.map_or(self.fresh_id, |binding| binding.thread);
            let mut thread = Thread::take(admitted, self.blueprint, id, self.chat).await?;
            let Some(binding) = bound else {
                let how = thread.create(admitted, self.blueprint, &settings).await?;
                let mut notices = settings.notices;
                if self.chat.is_some() {
                    notices.extend(unmet_settings(admitted)?);
                }
                return Ok(Opened { thread, how, plan, text, notices });
            };
            let resumed = async {
                let how = thread.resume(admitted, self.blueprint, &settings).await?;
                thread.cut_failed_turn(binding, how).await.map(|()| how).map_err(|error| admitted.explain(error))
            };
            match resumed.await {
                Ok(how) => return Ok(Opened { thread, how, plan, text, notices: settings.notices }),
                Err(failure) => self.give_up_on_thread(admitted, failure)?,
            }
        }
    }

    /// One try is all that a thread gets, so the next plan is for a fresh one.
    fn give_up_on_thread(&mut self, admitted: &mut Admitted<'_>, failure: Failure) -> Result<()> {
        if !admitted.guest.blames_thread(&failure)? {
            return Err(failure);
        }
        tracing::warn!("the chat's thread would not resume, so it gets a fresh one: {}", failure.message);
        self.stored = Stored::Lost(failure.message);
        Ok(())
    }

    async fn plan(&mut self, admitted: &mut Admitted<'_>) -> Result<(Plan, String)> {
        let Blueprint { params, key, .. } = self.blueprint;
        let Admitted { guest, model, .. } = admitted;
        if let (None, Some(cursor)) = (&self.history, &params.history_cursor)
            && guest.needs_history(&self.stored, key, cursor)?
        {
            self.history = self.host.read_history().await.map(for_guest);
        }
        let prompt = params.prompt.as_deref().unwrap_or_default();
        let chat = Chat {
            stored: self.stored.clone(),
            key: key.clone(),
            prompt: params.stored_prompt().to_owned(),
            history: self.history.take(),
            history_lags: self.history_lags,
        };
        let planned = guest.choose_thread(&chat);
        self.history = chat.history;
        let plan = planned?;
        let unseen = self.history.as_ref().and_then(|all| all.get(plan.unseen_from as usize..plan.unseen_to as usize));
        let recap = guest.recap(model, unseen.unwrap_or_default())?;
        Ok((plan, recap.unwrap_or_default() + prompt))
    }
}
