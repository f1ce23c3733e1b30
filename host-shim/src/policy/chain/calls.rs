//! What the policies of a turn do to a tool call: hidden values are restored, it is amended, and then it is checked.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::Chain;
use crate::component::one_line;
use crate::component::policy::{Call, Export, Input, Outcome};
use crate::policy::vault::restore::{Restored, Surroundings};
use crate::protocol::{Approval, Unanswered};

pub struct Checked {
    pub ruling: Ruling,
    /// What the call is approved and run with, if not its own arguments.
    pub arguments: Option<Box<RawValue>>,
}

/// What becomes of a tool call.
pub enum Ruling {
    /// No policy objects.
    Allow,
    /// `askers` are for [`Chain::record_approval`].
    Ask { question: String, askers: Vec<Asker> },
    /// If a policy has stopped the turn as well, [`Chain::refusal`] says so.
    Deny(String),
}

/// A policy that has asked about a call, and the notes that name its rules.
pub struct Asker {
    index: usize,
    notes: Vec<String>,
}

/// Each question, and the policy that asks it.
type Questions = Vec<(usize, String)>;

impl Chain {
    /// Stop beats deny, deny beats ask, and ask beats allow. `id` is the same if a call is checked again.
    pub fn check(&mut self, id: &str, tool: &str, arguments: &RawValue) -> Checked {
        if self.is_empty() {
            return Checked { ruling: Ruling::Allow, arguments: None };
        }
        self.facts.set("call", Some(id.to_owned()));
        self.facts.set("typed-emails", Some(self.vault.lock().typed_emails()));
        let (mut changed, mut questions) = (None, Questions::new());
        let judged = self.judge(tool, arguments, &mut changed, &mut questions);
        // The facts are stored with each running model call, which these have no part in.
        ["call", "typed-emails"].into_iter().for_each(|name| self.facts.set(name, None));

        let (mut askers, questions): (Vec<_>, Vec<_>) = questions.into_iter().unzip();
        askers.sort_unstable();
        askers.dedup();
        let asker = |index: usize| Asker { index, notes: std::mem::take(&mut self.links[index].asked_with) };
        let askers: Vec<_> = askers.into_iter().map(asker).collect();
        let ruling = match self.refusal.as_ref().map(|refusal| refusal.message.clone()).or(judged.err()) {
            Some(reason) => Ruling::Deny(reason),
            None if askers.is_empty() => Ruling::Allow,
            None => Ruling::Ask { question: questions.join("\n"), askers },
        };
        Checked { ruling, arguments: changed }
    }

    pub fn record_approval(&self, askers: &[Asker], tool: &str, approval: &Approval) {
        let outcome = match approval.unanswered {
            _ if approval.approved => "approved",
            None => "declined",
            Some(Unanswered::Expired) => "expired",
            Some(Unanswered::Cancelled) => "cancelled",
        };
        let mut call = json!({ "export": Export::Check, "tool": tool });
        if let Some(name) = &approval.by {
            call["by"] = one_line(name).into();
        }
        for Asker { index, notes } in askers {
            let words = json!({ "notes": notes });
            block_in_place(|| self.links[*index].record_other(outcome, call.clone(), words, &self.redactor));
        }
    }

    pub(super) fn surroundings<'a>(&'a self, tool: &'a str) -> Surroundings<'a> {
        Surroundings { tool, workspace: &self.workspace, sender: self.facts.get("sender") }
    }

    /// The error is a denial.
    fn judge(
        &mut self,
        tool: &str,
        given: &RawValue,
        changed: &mut Option<Box<RawValue>>,
        questions: &mut Questions,
    ) -> Result<(), String> {
        if self.refusal.is_some() {
            return Ok(());
        }
        *changed = self.restore(tool, given, questions)?;
        for index in 0..self.links.len() {
            if let Some(amended) = self.amend(index, tool, changed.as_deref().unwrap_or(given))? {
                *changed = Some(amended);
            }
        }
        let call = Call { tool: tool.into(), arguments: changed.as_deref().unwrap_or(given).get().into() };
        let mut denial = None;
        for (index, outcome) in self.ask_all(&Input::Check(call)) {
            match outcome {
                Outcome::Ask { reason } => questions.push((index, reason)),
                outcome => denial = denial.or(self.denial(index, outcome)),
            }
        }
        // The model can still name a withheld tool that is behind tool search or code mode.
        let withheld = || self.withheld.get(tool).map(|&by| format!("Policy {} withholds {tool} here.", self.name(by)));
        denial.or_else(withheld).map_or(Ok(()), Err)
    }

    fn restore(
        &self,
        tool: &str,
        given: &RawValue,
        questions: &mut Questions,
    ) -> Result<Option<Box<RawValue>>, String> {
        let Some(sealer) = self.sealer() else { return Ok(None) };
        let record = |outcome, reason: &String| {
            let (call, words) = (json!({ "export": Export::Check, "tool": tool }), json!({ "reason": reason }));
            block_in_place(|| self.links[sealer].record_other(outcome, call, words, &self.redactor))
        };
        let unreadable = |_| format!("The arguments of {tool} cannot be read.");
        let mut arguments: Value = serde_json::from_str(given.get()).map_err(unreadable)?;
        let restored = self.vault.lock().restore(&mut arguments, &self.surroundings(tool));
        let Restored { is_changed, question } = restored.inspect_err(|reason| record("deny", reason))?;
        questions.extend(question.inspect(|question| record("ask", question)).map(|question| (sealer, question)));
        is_changed.then(|| to_raw_value(&arguments).map_err(unreadable)).transpose()
    }

    fn amend(&mut self, index: usize, tool: &str, given: &RawValue) -> Result<Option<Box<RawValue>>, String> {
        if !self.links[index].answers(Export::Amend) {
            return Ok(None);
        }
        let input = Input::Amend(Call { tool: tool.into(), arguments: given.get().into() });
        match block_in_place(|| self.links[index].decide(&input, &self.redactor)) {
            Outcome::Amend { arguments } => to_raw_value(&arguments).map(Some).map_err(|error| error.to_string()),
            outcome => self.denial(index, outcome).map_or(Ok(None), Err),
        }
    }

    /// A fault costs only this call.
    fn denial(&mut self, index: usize, outcome: Outcome) -> Option<String> {
        match outcome {
            Outcome::Deny { reason } => Some(self.words(index, reason)),
            Outcome::Fault { reason } => Some(self.describe_fault(index, &reason)),
            outcome => {
                self.end_turn_on(index, outcome);
                None
            }
        }
    }
}
