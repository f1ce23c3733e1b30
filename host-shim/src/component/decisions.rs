//! The component's decisions as plain methods. Their callers need not know which component, or which version, answers.

use wasmtime::component::ResourceAny;

use super::instance::Guest;
use crate::failure::{Cause, Failure, Result};
use crate::wit::auth::{Account, Agent, Request};
use crate::wit::byok::Route;
use crate::wit::doctor::{Finding, Observation};
use crate::wit::errors::Complaint;
use crate::wit::limits::Fitted;
use crate::wit::recovery::{EndedTurn, Opening, Refusals};
use crate::wit::shaping::{Facts, Rules, UnmetSetting};
use crate::wit::threads::{Chat, Memory, Plan, Settings, Stored, Wishes};
use crate::wit::tools::{Offer, Tool};
use crate::wit::transcript::Entry;
use crate::wit::turn::{Action, Event, Happening, Interruption, Setup, ToolResult};
use crate::wit::types::{Message, Model, Notice};

/// The state of one turn, inside the instance that started it.
pub struct Turn {
    machine: ResourceAny,
    reader: ResourceAny,
    limiter: ResourceAny,
}

/// Something that a turn is told.
pub enum Input {
    Event(Event),
    /// An event of the runtime's that the WIT has no case for: its type, and its data as JSON.
    Named(String, String),
}

impl Input {
    pub fn happening(&self) -> Option<&Happening> {
        match self {
            Self::Event(event) => Some(&event.what),
            Self::Named(..) => None,
        }
    }
}

impl From<Happening> for Input {
    fn from(what: Happening) -> Self {
        Self::Event(Event { id: None, what })
    }
}

impl Guest {
    pub fn home(&mut self, agent: &Agent) -> Result<String> {
        self.call(|wit, store| wit.auth.call_home(store, agent))?
    }

    pub fn account(&mut self, request: &Request) -> Result<Account> {
        self.call(|wit, store| wit.auth.call_resolve(store, request))?
    }

    pub fn route(&mut self, model: &Model) -> Result<Route> {
        self.call(|wit, store| wit.byok.call_locate(store, model))?
    }

    pub fn shape(&mut self, model: &Model, route: &Route, facts: &Facts) -> Result<Rules> {
        self.call(|wit, store| wit.shaping.call_shape(store, model, route, facts))
    }

    pub fn unmet_settings(&mut self, model: &Model, facts: &Facts) -> Result<Vec<UnmetSetting>> {
        self.call(|wit, store| wit.shaping.call_unmet(store, model, facts))
    }

    pub fn written_calls(&mut self, text: &str, tools: &[String]) -> Result<Vec<(String, String)>> {
        self.call(|wit, store| wit.shaping.call_written_calls(store, text, tools))
    }

    pub fn declare_tools(&mut self, model: &Model, tools: &[Tool], can_ask: bool) -> Result<Offer> {
        self.call(|wit, store| wit.tools.call_declare(store, model, tools, can_ask))
    }

    pub fn thread_key(&mut self, model: &Model, account: &Account, workspace: &str) -> Result<String> {
        self.call(|wit, store| wit.threads.call_key(store, model, account, workspace))
    }

    pub fn needs_history(&mut self, stored: &Stored, key: &str, cursor: &str) -> Result<bool> {
        self.call(|wit, store| wit.threads.call_needs_history(store, stored, key, cursor))
    }

    pub fn choose_thread(&mut self, chat: &Chat) -> Result<Plan> {
        self.call(|wit, store| wit.threads.call_choose(store, chat))
    }

    pub fn configure_thread(&mut self, model: &Model, wishes: &Wishes, memory: &Memory) -> Result<Settings> {
        self.call(|wit, store| wit.threads.call_configure(store, model, wishes, memory))
    }

    pub fn after_compaction(&mut self, memory: &Memory, succeeded: bool) -> Result<Memory> {
        self.call(|wit, store| wit.threads.call_after_compaction(store, memory, succeeded))
    }

    pub fn recap(&mut self, model: &Model, unseen: &[Message]) -> Result<Option<String>> {
        self.call(|wit, store| wit.recap.call_write(store, model, unseen))
    }

    pub fn message_identity(&mut self, role: &str, content: &str) -> Result<Option<String>> {
        self.call(|wit, store| wit.transcript.call_identity(store, role, &content.to_owned()))
    }

    pub fn classify(&mut self, complaint: &Complaint, credential: &str) -> Result<Failure> {
        self.call(|wit, store| wit.errors.call_classify(store, complaint, credential))
    }

    pub fn blames_thread(&mut self, failure: &Failure) -> Result<bool> {
        self.call(|wit, store| wit.errors.call_blames_thread(store, failure))
    }

    pub fn cause(&mut self, failure: &Failure) -> Result<Option<Cause>> {
        Ok(self.call(|wit, store| wit.causes.call_name(store, failure))?.as_deref().and_then(Cause::named))
    }

    pub fn judge(&mut self, observation: &Observation) -> Result<Vec<Finding>> {
        self.call(|wit, store| wit.doctor.call_judge(store, observation))
    }

    pub fn refusals_after_turn(&mut self, refusals: &Refusals, turn: &EndedTurn) -> Result<Refusals> {
        self.call(|wit, store| wit.recovery.call_after_turn(store, refusals, turn))
    }

    /// The error is none if there was nothing to compact.
    pub fn refusals_after_compaction(
        &mut self,
        refusals: &Refusals,
        outcome: Result<(), Option<&Failure>>,
    ) -> Result<Refusals> {
        self.call(|wit, store| wit.recovery.call_after_compaction(store, refusals, outcome))
    }

    pub fn summary_is_partial(&mut self, used: u64, limit: u64) -> Result<bool> {
        self.call(|wit, store| wit.recovery.call_summary_is_partial(store, used, limit))
    }

    /// None if nothing is taken out.
    pub fn withhold(&mut self, refusals: &Refusals, unseen: &[Message]) -> Result<Option<Vec<Message>>> {
        if *refusals == Refusals::default() {
            return Ok(None);
        }
        self.call(|wit, store| wit.recovery.call_withhold(store, refusals, unseen))
    }

    pub fn explain_opening(&mut self, opening: &Opening) -> Result<Vec<Notice>> {
        self.call(|wit, store| wit.recovery.call_explain(store, opening))
    }

    pub fn interrupted_round(&mut self, session_id: &str, run_id: &str, reply: &String) -> Result<Vec<Entry>> {
        self.call(|wit, store| wit.recovery.call_interrupted_round(store, session_id, run_id, reply))
    }

    /// `prompt_bytes` is the size of the text that was sent.
    pub fn start_turn(&mut self, setup: &Setup, facts: &Facts, prompt_bytes: usize) -> Result<Turn> {
        self.call(|wit, store| {
            Ok(Turn {
                reader: wit.replies.reader().call_constructor(&mut *store, &setup.model, facts)?,
                limiter: wit.limits.limiter().call_constructor(&mut *store, &setup.model, prompt_bytes as u64)?,
                machine: wit.turn.machine().call_constructor(store, setup)?,
            })
        })
    }

    pub fn fit_result(&mut self, turn: &Turn, returned: &ToolResult, invalid: bool) -> Result<Fitted> {
        self.call(|wit, store| wit.limits.limiter().call_fit(store, turn.limiter, returned, invalid))
    }

    pub fn recap_bytes(&mut self, turn: &Turn) -> Result<u32> {
        self.call(|wit, store| wit.limits.limiter().call_recap_bytes(store, turn.limiter))
    }

    /// Shows the inputs to the turn's limiter. Where it stops the turn, an interruption takes the place of the rest.
    pub fn limit(&mut self, turn: &Turn, inputs: &mut Vec<Input>) -> Result<()> {
        use Happening::{Reasoning, Text, ToolReturned, ToolSettled};
        let stop = self.call(|wit, store| {
            for (index, input) in inputs.iter().enumerate() {
                let failure = match input {
                    Input::Event(Event { what: Text(_) | Reasoning(_) | ToolReturned(_) | ToolSettled(_), .. }) => None,
                    Input::Event(event) => wit.limits.limiter().call_watch(&mut *store, turn.limiter, &event.what)?,
                    Input::Named(name, data) => {
                        wit.limits.limiter().call_tell(&mut *store, turn.limiter, name, data)?
                    }
                };
                if let Some(failure) = failure {
                    return Ok(Some((index, failure)));
                }
            }
            Ok(None)
        })?;
        if let Some((index, failure)) = stop {
            inputs.splice(index.., [Happening::Interrupted(Interruption::Failure(failure)).into()]);
        }
        Ok(())
    }

    /// Tells the turn what has happened, in order, and gives what it asks for.
    pub fn step(&mut self, turn: &Turn, inputs: Vec<Input>) -> Result<Vec<Action>> {
        self.call(|wit, store| {
            let step = |store: &mut _, events: Vec<Event>| {
                let events = wit.replies.reader().call_read(&mut *store, turn.reader, &events)?;
                wit.turn.machine().call_step(store, turn.machine, &events)
            };
            let (mut events, mut actions) = (Vec::new(), Vec::new());
            for input in inputs {
                match (input, &wit.named_events) {
                    (Input::Event(event), _) => events.push(event),
                    (Input::Named(name, data), Some(named)) => {
                        actions.extend(step(store, std::mem::take(&mut events))?);
                        named.call_tell(&mut *store, turn.machine, &name, &data)?;
                    }
                    (Input::Named(..), None) => {}
                }
            }
            actions.extend(step(store, events)?);
            Ok(actions)
        })
    }
}
