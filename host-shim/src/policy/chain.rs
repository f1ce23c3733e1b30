//! The policies of one turn, asked in order, and how their answers combine.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tokio::task::block_in_place;

use super::entry::Policy;
use super::link::Link;
use super::{Facts, messages};
use crate::component::policy::{Export, Input, Outcome, Place};
use crate::failure::{ErrorCode, Failure, Result};
use crate::protocol::{AttemptError, PolicyRefusal, Totals};
use crate::secrets::{Redactor, sha256_hex};

/// A stock policy checks arguments of this size in less time than it takes to hand a thread's tasks to another.
const BRIEF_ARGUMENT_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Chain {
    links: Vec<Link>,
    pub facts: Arc<Facts>,
    /// Keeps the turn's credentials out of the audit and the log.
    pub redactor: Redactor,
    /// For each withheld tool, the first policy that withheld it.
    withheld: BTreeMap<String, usize>,
    refusal: Option<PolicyRefusal>,
}

impl From<&PolicyRefusal> for Failure {
    fn from(refusal: &PolicyRefusal) -> Self {
        ErrorCode::PolicyRefused.because(&refusal.message)
    }
}

impl From<&PolicyRefusal> for AttemptError {
    fn from(refusal: &PolicyRefusal) -> Self {
        Self { policy: Some(refusal.policy.clone()), ..Failure::from(refusal).into() }
    }
}

/// What becomes of a tool call.
pub enum Ruling {
    /// No policy objects.
    Allow,
    /// `askers` are for [`Chain::record_approval`].
    Ask { question: String, askers: Vec<usize> },
    /// If a policy has stopped the turn as well, [`Chain::refusal`] says so.
    Deny(String),
}

impl Chain {
    pub(super) fn new<'a>(policies: impl Iterator<Item = &'a Arc<Policy>>, facts: Facts, is_incognito: bool) -> Self {
        let facts = Arc::new(facts);
        let links = policies.map(|policy| Link::new(policy.clone(), facts.clone(), is_incognito));
        Self { links: links.collect(), facts, ..Self::default() }
    }

    /// The first refusal. It stands for the rest of the turn.
    pub fn refusal(&self) -> Option<&PolicyRefusal> {
        self.refusal.as_ref()
    }

    pub fn refuse(&mut self, refusal: PolicyRefusal) {
        self.refusal.get_or_insert(refusal);
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub fn is_enforced(&self) -> bool {
        self.links.iter().any(Link::is_enforced)
    }

    pub fn reads_text(&self) -> bool {
        self.answers(Export::Rewrite)
    }

    /// Whether a policy that reads text is enforced.
    pub fn changes_text(&self) -> bool {
        self.rewriters().next().is_some()
    }

    /// A digest of the names, settings and files of the policies that change text, if any do. A thread that was filled
    /// under other ones may hold what these would take out.
    pub fn text_digest(&self) -> Option<String> {
        let describe = |Link { policy, runner, .. }: &Link| {
            // A stock policy's digest changes with every build, and an upgrade must not cost each chat its thread.
            let file = if policy.is_stock() { "" } else { &runner.program.sha256 };
            format!("{}\n{}\n{file}", policy.name, policy.settings)
        };
        let rules: String = self.rewriters().map(describe).collect();
        (!rules.is_empty()).then(|| sha256_hex(rules)[..16].to_owned())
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
        let asked = self.links.iter().enumerate().filter(|(_, link)| link.is_enforced() && link.answers(Export::Admit));
        let withheld = asked.flat_map(|(index, link)| {
            let tools = match link.runner.trial(facts.clone(), &input) {
                Outcome::Withhold { tools } => tools,
                _ => Vec::new(),
            };
            tools.into_iter().map(move |tool| (tool, index))
        });
        block_in_place(|| withheld.collect())
    }

    pub fn withheld(&self) -> Vec<String> {
        self.withheld.keys().cloned().collect()
    }

    pub fn withholds(&self, tool: &str) -> bool {
        self.withheld.contains_key(tool)
    }

    /// Stop beats deny, deny beats ask, and ask beats allow. `arguments` is JSON.
    pub fn check(&mut self, tool: &str, arguments: &str) -> Ruling {
        if let Some(refusal) = &self.refusal {
            return Ruling::Deny(refusal.message.clone());
        }
        let (mut denial, mut questions, mut askers) = (None, Vec::new(), Vec::new());
        for (index, outcome) in self.ask_all(&Input::Check { tool: tool.into(), arguments: arguments.into() }) {
            match outcome {
                Outcome::Ask { reason } => {
                    questions.push(reason);
                    askers.push(index);
                }
                Outcome::Deny { reason } => denial = denial.or(Some(self.words(index, reason))),
                Outcome::Fault { reason } => denial = denial.or(Some(self.describe_fault(index, &reason))),
                outcome => self.end_turn_on(index, outcome),
            }
        }
        // The model can still name a withheld tool that is behind tool search or code mode.
        let withheld = || self.withheld.get(tool).map(|&by| format!("Policy {} withholds {tool} here.", self.name(by)));
        match self.refusal.as_ref().map(|refusal| refusal.message.clone()).or(denial).or_else(withheld) {
            Some(reason) => Ruling::Deny(reason),
            None if askers.is_empty() => Ruling::Allow,
            None => Ruling::Ask { question: questions.join("\n"), askers },
        }
    }

    pub fn record_approval(&self, askers: &[usize], tool: &str, approved: bool) {
        block_in_place(|| askers.iter().for_each(|&index| self.links[index].record_approval(tool, approved)));
    }

    /// A model call is counted even after a refusal, since it has been paid for.
    pub fn charge(&mut self, model: &str, call: &Totals) {
        let (input_tokens, output_tokens, credits) = (call.prompt_tokens(), call.output, call.credits);
        let spent = Input::Spent { model: model.into(), input_tokens, output_tokens, credits };
        for (index, outcome) in self.ask_all(&spent) {
            self.end_turn_on(index, outcome);
        }
    }

    /// Each policy gets the text as the one before left it. After an error the text must not be used.
    pub fn rewrite<'t>(&mut self, place: Place, text: &'t str) -> Result<Cow<'t, str>> {
        let mut text = Cow::Borrowed(text);
        if text.is_empty() || !self.reads_text() {
            return Ok(text);
        }
        block_in_place(|| {
            for index in 0..self.links.len() {
                if !self.links[index].answers(Export::Rewrite) {
                    continue;
                }
                match self.links[index].decide(&Input::Rewrite { place, text: Cow::Borrowed(&text) }, &self.redactor) {
                    Outcome::Allow => {}
                    Outcome::Rewrite { text: new } => text = new.into(),
                    fault => {
                        self.end_turn_on(index, fault);
                        return self.unless_refused(Cow::default());
                    }
                }
            }
            Ok(text)
        })
    }

    /// Rewrites the texts and the calls' arguments in a message's content, and says whether any changed. This comes
    /// before the content is quoted or cut, which could leave a policy half of what it looks for.
    pub fn rewrite_content(&mut self, place: Place, content: &mut Value) -> Result<bool> {
        let mut changed = false;
        for part in messages::blocks(content).iter_mut().flat_map(readable_parts) {
            // Arguments go as JSON, because a value may be a secret only by its name.
            let json = (!part.is_string()).then(|| part.to_string());
            if let Cow::Owned(text) = self.rewrite(place, json.as_deref().or(part.as_str()).unwrap_or_default())? {
                *part = json.and_then(|_| serde_json::from_str(&text).ok()).unwrap_or(text.into());
                changed = true;
            }
        }
        Ok(changed)
    }

    /// Rewrites a message that a tool would send, as a reply is. Gives the new arguments if any text changed.
    pub fn rewrite_message(&mut self, tool: &str, arguments: &RawValue) -> Result<Option<Box<RawValue>>> {
        if !self.reads_text() || !messages::is_sent_by(tool) {
            return Ok(None);
        }
        let unreadable = |error| ErrorCode::InvalidRequest.because(format_args!("a message cannot be read: {error}"));
        let mut arguments = crate::json::parse(arguments.get()).map_err(unreadable)?;
        let mut changed = false;
        for text in messages::texts(&mut arguments) {
            let lines = text.split_inclusive('\n').map(|line| self.rewrite(Place::Reply, line));
            let rewritten = lines.collect::<Result<String>>()?;
            changed |= std::mem::replace(text, rewritten) != *text;
        }
        changed.then(|| to_raw_value(&arguments).map_err(|error| unreadable(error.to_string()))).transpose()
    }

    fn rewriters(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| link.is_enforced() && link.answers(Export::Rewrite))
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
        let is_brief = matches!(input, Input::Check { arguments, .. } if arguments.len() <= BRIEF_ARGUMENT_BYTES)
            && self.links.iter().filter(|link| is_asked(link)).all(|link| link.policy.is_stock());
        let asked = self.links.iter_mut().enumerate().filter(|(_, link)| is_asked(link));
        let ask = || asked.map(|(index, link)| (index, link.decide(input, &self.redactor))).collect();
        // Tokio moves this thread's other tasks to another thread, so a policy that spins delays no other chat.
        if is_brief { ask() } else { block_in_place(ask) }
    }

    fn end_turn_on(&mut self, index: usize, outcome: Outcome) {
        let message = match outcome {
            Outcome::Refuse { reason } | Outcome::Stop { reason } => self.words(index, reason),
            Outcome::Fault { reason } => self.describe_fault(index, &reason),
            _ => return,
        };
        self.refuse(PolicyRefusal { policy: self.name(index).to_owned(), message });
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

/// The parts of a block that a model can be shown as text.
fn readable_parts(block: &mut Value) -> Vec<&mut Value> {
    match block {
        Value::Object(fields) => {
            let readable = fields.iter_mut().filter(|(name, _)| matches!(name.as_str(), "text" | "arguments"));
            readable.map(|(_, part)| part).collect()
        }
        Value::String(_) => vec![block],
        _ => Vec::new(),
    }
}
