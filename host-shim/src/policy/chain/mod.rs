//! The policies of one turn, asked in order, and how their answers combine.

pub mod calls;
mod spending;
mod text;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio::task::block_in_place;

use super::entry::Policy;
use super::holds::Hold;
use super::link::Link;
use super::{Facts, Vault};
use crate::component::policy::{Export, Input, Outcome};
use crate::failure::{ErrorCode, Failure, Result};
use crate::protocol::{AttemptError, Cause, Notice, PolicyRefusal};
use crate::secrets::Redactor;

/// A stock policy checks arguments of this size in less time than it takes to hand a thread's tasks to another.
const BRIEF_ARGUMENT_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Chain {
    links: Vec<Link>,
    pub facts: Arc<Facts>,
    /// Keeps the turn's credentials out of the audit and the log.
    pub redactor: Redactor,
    /// It is empty until the chat has been opened.
    pub vault: Arc<Mutex<Vault>>,
    /// What a relative path in a call starts from.
    pub workspace: PathBuf,
    /// For each withheld tool, the first policy that withheld it.
    withheld: BTreeMap<String, usize>,
    refusal: Option<PolicyRefusal>,
    /// The room that is kept for the turn's model call.
    hold: Option<Hold>,
    /// Whether a daily allowance covers the turn. It is known from the first model call on.
    pub has_daily_cap: bool,
}

/// The first models that the policies name in place of the turn's own.
#[derive(Default)]
pub struct Choice {
    /// With the name of its policy.
    pub required: Option<(String, String)>,
    /// A budget's, which the turn may go without.
    pub saving: Option<String>,
}

impl From<&PolicyRefusal> for Failure {
    fn from(refusal: &PolicyRefusal) -> Self {
        ErrorCode::PolicyRefused.because(&refusal.message)
    }
}

impl From<&PolicyRefusal> for AttemptError {
    fn from(refusal: &PolicyRefusal) -> Self {
        let (policy, policy_failed) = (Some(refusal.policy.clone()), refusal.policy_failed);
        Self { policy, policy_failed, ..Failure::from(refusal).into() }
    }
}

impl Chain {
    pub(super) fn new<'a>(policies: impl Iterator<Item = &'a Arc<Policy>>, facts: Facts, is_incognito: bool) -> Self {
        let (facts, vault) = (Arc::new(facts), Arc::default());
        let links = policies.map(|policy| Link::new(policy.clone(), facts.clone(), &vault, is_incognito));
        Self { links: links.collect(), facts, vault, ..Self::default() }
    }

    /// The first refusal. It stands for the rest of the turn.
    pub fn refusal(&self) -> Option<&PolicyRefusal> {
        self.refusal.as_ref()
    }

    /// Has the audit say who and what caused each decision.
    pub fn caused_by(mut self, cause: Cause) -> Self {
        let cause = Arc::new(cause);
        self.links.iter_mut().for_each(|link| link.cause = cause.clone());
        self
    }

    /// Refuses the turn because this policy could not hold on it.
    pub fn refuse_for(&mut self, policy: String, message: String) {
        for link in self.links.iter().filter(|link| link.policy.name == policy) {
            let (fields, words) = (json!({ "export": Export::Admit }), json!({ "reason": message }));
            block_in_place(|| link.record_other("refuse", fields, words, &self.redactor));
        }
        self.refusal.get_or_insert(PolicyRefusal { policy, message, policy_failed: false });
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn is_enforced(&self) -> bool {
        self.links.iter().any(Link::is_enforced)
    }

    pub fn choose(&mut self, prompt: &str) -> Result<Choice> {
        let mut choice = Choice::default();
        for (index, outcome) in self.ask_all(&Input::Choose { prompt: prompt.into() }) {
            match outcome {
                Outcome::Route { model } if self.links[index].answers(Export::Left) => {
                    _ = choice.saving.get_or_insert(model)
                }
                Outcome::Route { model } => _ = choice.required.get_or_insert((model, self.name(index).to_owned())),
                outcome => self.end_turn_on(index, outcome),
            }
        }
        self.unless_refused(choice)
    }

    /// For a turn whose model can no longer be changed. `remedy` is a sentence for the operator.
    pub fn require_model(&mut self, prompt: &str, remedy: &str) -> Result<()> {
        if let Some((model, policy)) = self.choose(prompt)?.required {
            let message = format!("Policy {policy} gives this turn to {model}, and it cannot be moved there. {remedy}");
            self.refuse_for(policy, message);
        }
        self.unless_refused(())
    }

    /// `tools` is not called unless a policy needs it.
    pub fn admit(&mut self, prompt: &str, tools: impl FnOnce() -> Vec<String>) -> Result<()> {
        if !self.answers(Export::Admit) {
            return Ok(());
        }
        for (index, outcome) in self.ask_all(&Input::Admit { prompt: prompt.into(), tools: tools().into() }) {
            match outcome {
                Outcome::Withhold { tools } => {
                    tools.into_iter().for_each(|tool| _ = self.withheld.entry(tool).or_insert(index))
                }
                outcome => self.end_turn_on(index, outcome),
            }
        }
        self.unless_refused(())
    }

    /// Why a turn that began now with this message would be refused. The running turn goes on in any case.
    pub fn would_refuse(&self, prompt: &str) -> Option<PolicyRefusal> {
        let input = Input::Admit { prompt: prompt.into(), tools: Vec::new().into() };
        let refusal = |(index, outcome)| self.refusal_for(index, outcome);
        block_in_place(|| self.try_all(&self.facts, &input).find_map(refusal))
    }

    /// Withholds those of the tools that the policies would have withheld, had the host been able to name them.
    pub fn withhold_late(&mut self, prompt: &str, tools: &[String]) {
        for (tool, index) in self.would_withhold(self.facts.clone(), prompt, tools) {
            self.withheld.entry(tool).or_insert(index);
        }
    }

    /// A withheld tool that a turn with these other facts would be given, and the policy that withholds it here.
    pub fn withheld_only_here(&self, elsewhere: Facts) -> Option<(&str, &str)> {
        let there = self.would_withhold(Arc::new(elsewhere), "", &self.withheld());
        let mut only_here = self.withheld.iter().filter(|(tool, _)| there.iter().all(|(other, _)| other != *tool));
        only_here.next().map(|(tool, &index)| (tool.as_str(), self.name(index)))
    }

    fn would_withhold(&self, facts: Arc<Facts>, prompt: &str, tools: &[String]) -> Vec<(String, usize)> {
        let input = Input::Admit { prompt: prompt.into(), tools: tools.into() };
        let withheld = self.try_all(&facts, &input).flat_map(|(index, outcome)| {
            let tools = if let Outcome::Withhold { tools } = outcome { tools } else { Vec::new() };
            tools.into_iter().map(move |tool| (tool, index))
        });
        block_in_place(|| withheld.collect())
    }

    /// What spare instances of the enforced policies answer. Nothing is counted or recorded.
    fn try_all(&self, facts: &Arc<Facts>, input: &Input) -> impl Iterator<Item = (usize, Outcome)> {
        let asked =
            self.links.iter().enumerate().filter(|(_, link)| link.is_enforced() && link.answers(input.export()));
        asked.map(|(index, link)| (index, link.runner.trial(facts.clone(), input)))
    }

    pub fn withheld(&self) -> Vec<String> {
        self.withheld.keys().cloned().collect()
    }

    pub fn withholds(&self, tool: &str) -> bool {
        self.withheld.contains_key(tool)
    }

    /// What the policies have told people since this was last asked.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        self.links.iter_mut().flat_map(|link| link.notices.drain(..)).collect()
    }

    fn answers(&self, export: Export) -> bool {
        self.links.iter().any(|link| link.answers(export))
    }

    /// Every policy is asked, whatever the ones before it say, so that each one's counters and audit are whole.
    fn ask_all(&mut self, input: &Input) -> Vec<(usize, Outcome)> {
        if !self.answers(input.export()) {
            return Vec::new();
        }
        let is_asked = |link: &Link| link.answers(input.export());
        let is_brief = matches!(input, Input::Check(call) if call.arguments.len() <= BRIEF_ARGUMENT_BYTES)
            && self.links.iter().filter(|link| is_asked(link)).all(|link| link.policy.is_stock());
        let asked = self.links.iter_mut().enumerate().filter(|(_, link)| is_asked(link));
        let ask = || asked.map(|(index, link)| (index, link.decide(input, &self.redactor))).collect();
        // Tokio moves this thread's other tasks to another thread, so a policy that spins delays no other chat.
        if is_brief { ask() } else { block_in_place(ask) }
    }

    fn end_turn_on(&mut self, index: usize, outcome: Outcome) {
        self.refusal = self.refusal.take().or_else(|| self.refusal_for(index, outcome));
    }

    fn refusal_for(&self, index: usize, outcome: Outcome) -> Option<PolicyRefusal> {
        let policy_failed = matches!(outcome, Outcome::Fault { .. });
        let message = match outcome {
            Outcome::Refuse { reason } | Outcome::Stop { reason } => self.words(index, reason),
            Outcome::Fault { reason } => self.describe_fault(index, &reason),
            _ => return None,
        };
        Some(PolicyRefusal { policy: self.name(index).to_owned(), message, policy_failed })
    }

    fn unless_refused<T>(&self, value: T) -> Result<T> {
        self.refusal.as_ref().map_or(Ok(value), |refusal| Err(refusal.into()))
    }

    fn name(&self, index: usize) -> &str {
        &self.links[index].policy.name
    }

    fn words(&self, index: usize, reason: String) -> String {
        if reason.trim().is_empty() {
            format!("Policy {} does not allow this.", self.name(index))
        } else {
            self.redactor.redact(&reason)
        }
    }

    fn describe_fault(&self, index: usize, reason: &str) -> String {
        format!("Policy {} failed: {}", self.name(index), self.redactor.redact(reason))
    }
}
