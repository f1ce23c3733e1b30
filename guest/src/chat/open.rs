//! Gets a thread that matches the chat's transcript, and has it sent the prompt.

use serde_json::Value;

use super::retries::Retries;
use super::thread::{Binding, History, Plan, Position, Reconciled, Refusals, Thread, Unbound, blames_thread};
use super::{events, recap};
use crate::bindings::wit::chat::{AttachMode, Interruption, Message, Notice, Preamble, Prompt, Query, ThreadState};
use crate::types::{ErrorCode, Failure};
use crate::{content, digest, provider};

const BEHIND: &str = "thread-behind: the thread lacked part of what the transcript holds";
const REPROJECTED: &str = "context-changed: the host now gives the model other earlier messages than the thread holds";
/// If resuming a thread fails for an unknown reason, this many turns fail before the thread is replaced.
const MAX_FAILED_RESUMES: u32 = 3;

/// What a turn starts from, once the runtime has accepted its prompt.
pub struct Opened {
    /// The prompt's content.
    pub content: Value,
    /// The binding of the turn's thread, without the turn.
    pub before: Binding,
    /// The thread's position with the prompt.
    pub position: Position,
    /// The digest of the turn's standing context.
    pub standing_context: Option<String>,
    /// The size of all the text that was sent.
    pub sent_bytes: u64,
    pub has_recap: bool,
    /// The messages at the end of the recap that no model has answered.
    pub unanswered: Vec<Message>,
    /// Whether the chat's last turn ran with other settings than this one.
    pub settings_changed: bool,
}

struct Opener<'t, 'a> {
    thread: &'t mut Thread<'a>,
    prompt: &'t Prompt,
    /// The prompt's content.
    content: Value,
    history: History,
    settings_changed: bool,
    /// Why the thread was replaced or caught up, in the cases that a plan cannot know of.
    reason: Option<String>,
    notices: Vec<Notice>,
}

pub async fn open(
    thread: &mut Thread<'_>,
    prompt: &mut Prompt,
    retries: &mut Retries<'_>,
) -> Result<Opened, Interruption> {
    let (history, settings_changed) = (History::take(prompt), thread.has_other_key());
    let content = content::parse(&prompt.content);
    let mut opener = Opener { thread, prompt, content, history, settings_changed, reason: None, notices: Vec::new() };
    let mut was_detached = false;
    loop {
        let plan = match opener.attach().await {
            Ok(plan) => plan,
            Err(failure) => {
                retries.wait_out(failure).await?;
                continue;
            }
        };
        match opener.send(plan).await {
            // The runtime no longer has a thread that the shim took to be attached. It has then taken nothing, which
            // makes this the only case in which a prompt may be sent again.
            Err(failure) if !was_detached && failure.says_thread_is_detached() => was_detached = true,
            sent => return sent.map_err(Interruption::Failure),
        }
    }
}

impl Opener<'_, '_> {
    /// Plans until a plan's thread is attached and in order.
    async fn attach(&mut self) -> Result<Plan, Failure> {
        self.thread.connect().await?;
        self.review_binding().await;
        loop {
            self.notices.clear();
            let plan = self.plan().await;
            match self.thread.bound.clone() {
                Ok(binding) if !plan.fresh => match self.resume(&binding).await {
                    Ok(true) => return Ok(plan),
                    Ok(false) => {}
                    Err(failure) => self.after_failed_resume(binding, failure)?,
                },
                _ => return self.create(&plan).await.map(|()| plan),
            }
            self.thread.connect().await?;
        }
    }

    /// Gives the bound thread up, or undoes its last turn, for the reasons that the binding alone shows.
    async fn review_binding(&mut self) {
        let thread = &mut *self.thread;
        let is_stale = thread.has_other_key() && !(thread.may_be_taken_over() && thread.fits_window());
        match (&thread.bound, thread.refusals.fresh_thread.clone()) {
            (Ok(Binding { memory, .. }), _) if is_stale => {
                thread.bound = Err(Unbound::SettingsChanged { unanswered: memory.unanswered.clone() });
            }
            (Err(Unbound::SettingsChanged { .. }), _) => {}
            (_, Some(reason)) => self.replace_thread(reason),
            (Ok(binding), _) if !self.history.allows(binding.projection.as_ref()) => {
                self.replace_thread(REPROJECTED.to_owned());
            }
            (Ok(Binding { unsettled: true, .. }), _) => _ = self.roll_back().await,
            _ => {}
        }
    }

    /// The transcript is read only if the thread may have missed some of it.
    async fn plan(&mut self) -> Plan {
        if let Some(cursor) = &self.history.cursor {
            match &self.thread.bound {
                Ok(binding) if binding.memory.position.is_at_reply(cursor) => self.history.assume_ends_at_cursor(),
                _ => self.history.read(self.thread.shim).await,
            }
        }
        Plan::new(self.thread.bound.as_ref(), &self.history, &content::text(&self.content))
    }

    async fn create(&mut self, plan: &Plan) -> Result<(), Failure> {
        let setup = self.thread.setup;
        self.thread.attach(AttachMode::Create, &plan.before, &events::KINDS, &mut self.notices).await?;
        // An ephemeral chat gets a new thread in every turn, and would repeat these each time.
        if !self.thread.is_ephemeral() {
            for unmet in provider::unmet(&setup.model, &setup.options) {
                let message = format!("{}. {}", unmet.message, unmet.advice);
                self.notices.push(Notice::for_operator("setting-unmet", message));
            }
        }
        Ok(())
    }

    /// Gives false if the thread cannot go on as planned. The next plan then starts further back, or on a fresh thread.
    async fn resume(&mut self, binding: &Binding) -> Result<bool, Failure> {
        let state = self.thread.attach(AttachMode::Resume, &binding.memory, &events::KINDS, &mut self.notices).await?;
        let mut reloaded = |why| self.notices.push(Notice::for_operator("thread-reloaded", why));
        if state == ThreadState::Dirty {
            reloaded("the thread's state was in doubt, so it was reloaded");
        }
        match self.thread.reconcile(binding, state).await? {
            Reconciled::Matches => {}
            Reconciled::WasAhead => {
                reloaded("the thread held a turn that its binding did not know of, and that turn was cut");
            }
            Reconciled::Behind if self.roll_back().await => return Ok(false),
            Reconciled::Behind if self.history.is_known() => {
                self.replace_thread(BEHIND.to_owned());
                return Ok(false);
            }
            // Without a transcript nothing can be recapped, so the turn goes on with what the thread still has.
            Reconciled::Behind => self.history.is_missing = true,
        }
        Ok(true)
    }

    /// Succeeds if the turn can go on with a fresh thread. Only `RuntimeError` is counted, since any other code names a
    /// cause outside the thread, which a fresh thread would not fix.
    fn after_failed_resume(&mut self, binding: Binding, failure: Failure) -> Result<(), Failure> {
        let is_unknown = failure.code == ErrorCode::RuntimeError;
        if blames_thread(&failure) || is_unknown && binding.failed_resumes >= MAX_FAILED_RESUMES {
            (self.thread.bound, self.reason) = (Err(Unbound::Lost(failure.message)), None);
            return Ok(());
        }
        if is_unknown {
            self.thread.save(Binding { failed_resumes: binding.failed_resumes + 1, ..binding });
        }
        Err(failure)
    }

    /// Takes the last turn out of the binding, so that it is cut from the thread and recapped from the transcript. Gives
    /// false if there is no transcript, or no record of how to undo that turn.
    async fn roll_back(&mut self) -> bool {
        self.history.read(self.thread.shim).await;
        let bound = self.thread.bound.as_ref().ok().filter(|_| self.history.is_known());
        let Some(earlier) = bound.and_then(Binding::rolled_back) else { return false };
        self.reason = Some(BEHIND.to_owned());
        self.thread.save(earlier);
        true
    }

    fn replace_thread(&mut self, reason: String) {
        (self.thread.bound, self.reason) = (Err(Unbound::Lost(reason.clone())), Some(reason));
    }

    async fn send(&mut self, mut plan: Plan) -> Result<Opened, Failure> {
        let Self { thread, prompt, content, history, settings_changed, .. } = &*self;
        plan.reason = self.reason.clone().or(plan.reason);
        let (recap, explained) = recap::write(thread, prompt, content, &plan, history, *settings_changed).await?;
        let before = self.binding_before(&plan);
        let standing = prompt.standing_context.as_deref().filter(|context| !context.trim().is_empty());
        let standing_context = standing.map(|context| digest::hex(context, 64));
        let unheard = standing.filter(|_| before.standing_context != standing_context);

        let sent_bytes =
            prompt.bytes + [recap.as_deref(), unheard].into_iter().flatten().map(str::len).sum::<usize>() as u64;
        let (has_recap, reason) = (recap.is_some(), plan.reason.clone());
        thread.shim.ask(Query::Send(Preamble { recap, standing_context: unheard.is_some(), reason })).await?;
        for notice in [&thread.tools.notices, &self.notices, &explained].into_iter().flatten() {
            thread.shim.notify(notice.clone());
        }
        let unanswered = plan.unseen(history).rsplit(|message| message.role == "assistant").next();
        Ok(Opened {
            unanswered: unanswered.unwrap_or_default().to_vec(),
            before,
            position: plan.after,
            standing_context,
            sent_bytes,
            has_recap,
            settings_changed: *settings_changed,
            content: self.content.take(),
        })
    }

    fn binding_before(&self, plan: &Plan) -> Binding {
        let Thread { bound, keys, refusals, .. } = &*self.thread;
        let old = match bound {
            Ok(old) if !plan.fresh => Binding { failed_resumes: 0, partial_summary: false, ..old.clone() },
            // The chat's record of refusals carries over, but a fresh thread holds nothing that was refused.
            _ => Binding {
                refusals: Refusals { fresh_thread: None, held: false, ..refusals.clone() },
                ..Binding::default()
            },
        };
        Binding {
            key: keys.model.clone(),
            account_key: Some(keys.account.clone()),
            memory: plan.before.clone(),
            projection: self.history.projection_after(old.projection),
            ..old
        }
    }
}
