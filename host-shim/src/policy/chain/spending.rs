//! What the policies are asked about money: before a model call, after it, and when an owner asks or allows more.

use tokio::task::block_in_place;

use super::Chain;
use crate::component::policy::{Allowance, Export, Input, Outcome};
use crate::failure::Result;
use crate::policy::holds::{Holds, WorstCase};
use crate::protocol::{Totals, Unit};

impl Chain {
    pub fn has_allowances(&self) -> bool {
        self.answers(Export::Left)
    }

    /// Waits until one more call can pass no cap by more than its own cost, and keeps that room for it.
    pub async fn reserve(&mut self, holds: &Holds, worst: WorstCase) -> Result<()> {
        self.release();
        let mut waiter = holds.waiter();
        while self.hold.is_none() {
            let allowances = self.allowances()?;
            if allowances.is_empty() {
                break;
            }
            self.hold = waiter.hold(&allowances, worst).await;
        }
        Ok(())
    }

    /// A turn that waits for a tool or a person must not keep others waiting, least of all its own sub-agents.
    pub fn release(&mut self) {
        self.hold = None;
    }

    fn allowances(&mut self) -> Result<Vec<Allowance>> {
        let mut all = Vec::new();
        for (index, outcome) in self.ask_all(&Input::Left {}) {
            let of_policy = |it: Allowance| Allowance { name: format!("{}\n{}", self.name(index), it.name), ..it };
            match outcome {
                Outcome::Share { allowances } => all.extend(allowances.into_iter().map(of_policy)),
                outcome => self.end_turn_on(index, outcome),
            }
        }
        self.has_daily_cap = all.iter().any(|allowance| allowance.is_daily);
        self.unless_refused(all)
    }

    /// A model call is counted even after a refusal, since it has been paid for.
    pub fn charge(&mut self, model: &str, call: &Totals) {
        let (input_tokens, output_tokens, credits) = (call.prompt_tokens(), call.output, call.credits);
        let spent = Input::Spent { model: model.into(), input_tokens, output_tokens, credits };
        for (index, outcome) in self.ask_all(&spent) {
            self.end_turn_on(index, outcome);
        }
    }

    /// Gives a line for each cap that was raised, and for each policy that failed.
    pub fn top_up(&mut self, unit: Unit, amount: f64, named: Option<String>) -> Vec<String> {
        let answers = self.ask_all(&Input::TopUp { unit, amount, named });
        answers.into_iter().flat_map(|answer| self.lines(answer)).collect()
    }

    /// Gives a line for each cap that is kept for this fact, and for each policy that failed.
    pub fn describe(&self, named: &str) -> Vec<String> {
        let input = Input::Describe { named: named.into() };
        block_in_place(|| self.try_all(&self.facts, &input).flat_map(|answer| self.lines(answer)).collect())
    }

    fn lines(&self, (index, outcome): (usize, Outcome)) -> Vec<String> {
        match outcome {
            Outcome::Raise { lines } | Outcome::Report { lines } => {
                lines.iter().map(|line| format!("{}: {line}", self.name(index))).collect()
            }
            outcome => Vec::from_iter(self.refusal_for(index, outcome).map(|refusal| refusal.message)),
        }
    }
}
