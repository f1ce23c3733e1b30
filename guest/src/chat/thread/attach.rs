//! Loads a chat's thread into a runtime, and makes it agree with its binding.

use super::binding::{Binding, Memory, Refusals};
use super::keys::Keys;
use super::plan::Unbound;
use super::settings;
use crate::bindings::wit::chat::{Action, AttachMode, Notice, Query, Setup, Stored, ThreadState, Tool};
use crate::chat::shim::{Shim, ask};
use crate::chat::tools::Tools;
use crate::types::{ErrorCode, Failure};
use crate::window;

/// The share of the prompt limit at which the runtime by default compacts a thread.
const TAKE_OVER_SHARE: f64 = 0.8;

pub struct Thread<'a> {
    pub shim: &'a Shim,
    pub setup: &'a Setup,
    pub tools: Tools,
    pub keys: Keys,
    /// The binding as it was before this attempt, or why the chat cannot go on with one.
    pub bound: Result<Binding, Unbound>,
    /// These outlast a thread.
    pub refusals: Refusals,
    /// The most tokens that a request may hold. It is known after [`Self::connect`].
    pub prompt_limit: u32,
}

/// How a thread compares with its binding.
#[derive(PartialEq)]
pub enum Reconciled {
    Matches,
    /// It matches now that a turn has been cut which the binding did not know of.
    WasAhead,
    /// It lacks messages that the binding says it has.
    Behind,
}

impl<'a> Thread<'a> {
    pub fn new(shim: &'a Shim, setup: &'a Setup, tools: Vec<Tool>) -> Self {
        let bound = match &setup.stored {
            Stored::Nothing => Err(Unbound::Nothing),
            Stored::Ephemeral(_) => Err(Unbound::Ephemeral),
            Stored::Damaged(why) => Err(Unbound::Damaged(why.clone())),
            Stored::Binding(json) => serde_json::from_str(json).map_err(|error| Unbound::Damaged(error.to_string())),
        };
        let refusals = match (&bound, &setup.stored) {
            (Ok(Binding { refusals, .. }), _) => refusals.clone(),
            (_, Stored::Ephemeral(Some(json))) => serde_json::from_str(json).unwrap_or_default(),
            _ => Refusals::default(),
        };
        let (tools, keys) = (Tools::declare(tools, setup.can_ask), Keys::of(setup));
        Self { shim, setup, tools, keys, bound, refusals, prompt_limit: window::DEFAULT_PROMPT_TOKENS }
    }

    pub fn is_ephemeral(&self) -> bool {
        matches!(self.setup.stored, Stored::Ephemeral(_))
    }

    /// Whether the chat's last turn ran with other settings than this attempt's.
    pub fn has_other_key(&self) -> bool {
        self.bound.as_ref().is_ok_and(|binding| binding.key != self.keys.model)
    }

    /// Whether the thread is of another model of the same account, and holds nothing that was refused.
    pub fn may_be_taken_over(&self) -> bool {
        let holds_refused = self.refusals.held || self.refusals.fresh_thread.is_some();
        !holds_refused && self.bound.as_ref().is_ok_and(|it| it.account_key.as_ref() == Some(&self.keys.account))
    }

    /// Whether this model can go on with the thread unshortened. If not, a fresh one loses less.
    pub fn fits_window(&self) -> bool {
        let room = f64::from(self.prompt_limit) * TAKE_OVER_SHARE;
        self.bound.as_ref().is_ok_and(|binding| binding.tokens.is_none_or(|tokens| tokens as f64 <= room))
    }

    /// Must come before each [`Self::attach`], since the last runtime may have exited.
    pub async fn connect(&mut self) -> Result<(), Failure> {
        let listed = ask!(self.shim, Query::Connect(self.tools.offer.clone()) => PromptLimit)?;
        self.prompt_limit = window::prompt_limit(&self.setup.model, listed).unwrap_or(window::DEFAULT_PROMPT_TOKENS);
        Ok(())
    }

    /// Adds a notice for each setting that differs from the one that the host asked for.
    pub async fn attach(
        &self,
        mode: AttachMode,
        memory: &Memory,
        events: &[&str],
        notices: &mut Vec<Notice>,
    ) -> Result<ThreadState, Failure> {
        let (settings, paused) = settings::choose(self.setup, mode, memory, events);
        notices.extend(paused);
        ask!(self.shim, Query::Attach(settings) => Attached)
    }

    /// Cuts a turn that failed before it had any effect, and compares a freshly loaded thread with its binding.
    pub async fn reconcile(&self, binding: &Binding, state: ThreadState) -> Result<Reconciled, Failure> {
        let reconciled = self.cut_and_compare(binding, state).await;
        self.set_state(match reconciled {
            Err(_) => ThreadState::Dirty,
            // The binding of an unsettled turn names no last event, so it is compared again once that turn is undone.
            Ok(Reconciled::Matches | Reconciled::WasAhead) if !binding.unsettled => ThreadState::Checked,
            Ok(_) => ThreadState::Unchecked,
        });
        reconciled
    }

    pub fn set_state(&self, state: ThreadState) {
        self.shim.act(Action::SetThreadState(state));
    }

    /// Changes the binding before any prompt is sent.
    pub fn save(&mut self, binding: Binding) {
        self.shim.act(Action::Save(binding.to_json()));
        self.bound = Ok(binding);
    }

    async fn cut_and_compare(&self, binding: &Binding, state: ThreadState) -> Result<Reconciled, Failure> {
        self.cut_from(binding.cut_from.as_ref()).await?;
        if state == ThreadState::Checked {
            return Ok(Reconciled::Matches);
        }
        // A crash can come after the thread has taken a prompt and before the binding records it.
        let unknown = ask!(self.shim, Query::MessageAfter(binding.last_kept.clone()) => EventId)?;
        self.cut_from(unknown.as_ref()).await?;
        Ok(match &binding.last_event {
            Some(event) if !ask!(self.shim, Query::EndsWith(event.clone()) => Flag)? => Reconciled::Behind,
            _ if unknown.is_some() => Reconciled::WasAhead,
            _ => Reconciled::Matches,
        })
    }

    async fn cut_from(&self, event: Option<&String>) -> Result<(), Failure> {
        let Some(event) = event else { return Ok(()) };
        match self.shim.ask(Query::Cut(event.clone())).await {
            // An event that never reached the disk needs no cutting.
            Err(failure) if !failure.says_event_is_unknown() => Err(failure),
            _ => Ok(()),
        }
    }
}

/// Whether the thread itself caused this failure to resume it. A fresh thread gets only a recap of the chat, so a thread
/// is blamed only if it crashes the runtime or its files are known to be damaged.
pub fn blames_thread(failure: &Failure) -> bool {
    match failure.code {
        ErrorCode::RuntimeError => failure.says_thread_is_unreadable(),
        code => code == ErrorCode::RuntimeExited,
    }
}
