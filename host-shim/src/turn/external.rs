//! The policies of a turn that the host runs on another runtime.

use std::collections::HashSet;

use super::ledger::{self, Ledger};
use super::pricing::{self, Pricing};
use super::services::Services;
use super::{admit, policed};
use crate::failure::Result;
use crate::policy::{Chain, Export, Facts, Ruling};
use crate::protocol::{BeginParams, ExternalCheck, ExternalRuling, ExternalSpent, PolicyRefusal, Totals};
use crate::runtime::ModelCall;

/// The facts that a sub-agent or a scheduled job still has when a turn hands work to it.
const FACTS_PASSED_ON: [&str; 4] = ["agent", "provider", "model", "priced"];

pub struct ExternalTurn {
    policies: Chain,
    ledger: Ledger,
    pricing: Pricing,
    model: String,
    prompt: String,
    /// The tools that the policies have had the chance to withhold.
    named_tools: HashSet<String>,
    /// The calls that wait for a person, each with its tool and the policies that asked.
    asked: Vec<(String, String, Vec<usize>)>,
    is_counted: bool,
}

impl ExternalTurn {
    /// Gives None if no policy covers the turn. A turn that is refused has [`Self::refusal`].
    pub fn begin(services: &Services, BeginParams { agent, turn }: BeginParams) -> Result<Option<Self>> {
        let (model, run) = (&turn.model, Some(turn.run_id.as_str()));
        let is_priced = turn.prices_calls == Some(true) || pricing::is_priced(model);
        let facts = policed::facts(&agent, model, is_priced, &turn.session_id, run, turn.facts.as_ref());
        let mut policies = services.policies.chain(turn.ephemeral == Some(true), facts);
        if policies.is_empty() {
            return Ok(None);
        }
        let home = admit::home(services, &agent)?;
        ledger::charge_abandoned_calls(services, &home);

        let name = format!("{}/{}", model.provider, model.id);
        let (unmet, lack) = match turn.hooks {
            true => (&[Export::Rewrite][..], "rewrite text on OpenClaw's own runtime"),
            false => (&Export::ALL[..], "be enforced on its runtime"),
        };
        match services.policies.enforcing(Some(&agent.id), &name, unmet) {
            Some(policy) => policies.refuse(PolicyRefusal {
                policy: policy.to_owned(),
                message: format!(
                    "Policy {policy} cannot {lack}, so {name} is refused. Use a model on the copilot runtime, or set \
                     exceptModels or agents in the policy's entry."
                ),
            }),
            None => drop(policies.admit(&turn.prompt, || turn.tools.clone())),
        }
        Ok(Some(Self {
            policies,
            ledger: Ledger::new(services, &home, &agent.id, &model.provider),
            pricing: Pricing::own(model),
            model: turn.model.id,
            prompt: turn.prompt,
            named_tools: turn.tools.into_iter().collect(),
            asked: Vec::new(),
            is_counted: turn.continues == Some(true),
        }))
    }

    pub fn refusal(&self) -> Option<&PolicyRefusal> {
        self.policies.refusal()
    }

    pub fn check(&mut self, ExternalCheck { call_id, name, args, delegates, .. }: ExternalCheck) -> ExternalRuling {
        if self.named_tools.insert(name.clone()) {
            self.policies.withhold_late(&self.prompt, std::slice::from_ref(&name));
        }
        let ruling = match (self.policies.check(&name, args.get()), delegates == Some(true)) {
            (Ruling::Deny(reason), _) => Ruling::Deny(reason),
            (ruling, delegates) => delegates.then(|| self.deny_delegation()).flatten().unwrap_or(ruling),
        };
        let (denial, question) = match ruling {
            Ruling::Allow => (None, None),
            Ruling::Deny(reason) => (Some(reason), None),
            Ruling::Ask { question, askers } => {
                self.asked.push((call_id, name, askers));
                (None, Some(question))
            }
        };
        ExternalRuling { denial, question, refusal: self.refusal().cloned() }
    }

    /// The host cannot pass withheld tools on, and the work would run without this turn's sender and chat.
    fn deny_delegation(&self) -> Option<Ruling> {
        let mut elsewhere = Facts::clone(&self.policies.facts);
        elsewhere.0.retain(|name, _| FACTS_PASSED_ON.contains(&name.as_str()));
        let (tool, policy) = self.policies.withheld_only_here(elsewhere)?;
        Some(Ruling::Deny(format!(
            "Policy {policy} withholds {tool} here, and work that is handed on would get it back. Do the work in this turn."
        )))
    }

    pub fn record_approval(&mut self, call_id: &str, approved: bool) {
        for (_, tool, askers) in self.asked.extract_if(.., |(id, ..)| id == call_id) {
            self.policies.record_approval(&askers, &tool, approved);
        }
    }

    pub fn charge(&mut self, spent: ExternalSpent) {
        let ExternalSpent { input, output, cache_read, cache_write, credits, estimated, .. } = spent;
        let turns = u64::from(!std::mem::replace(&mut self.is_counted, true));
        let estimated_calls = u64::from(estimated == Some(true));
        let used = Totals { turns, input, output, cache_read, cache_write, estimated_calls, ..Totals::default() };
        let mut call = self.pricing.apply(&ModelCall { used, ..ModelCall::default() });
        if call.credits == 0.0 {
            call.credits = credits.unwrap_or_default().max(0.0);
        }
        self.ledger.charge(&mut self.policies, &self.model, call);
    }
}
