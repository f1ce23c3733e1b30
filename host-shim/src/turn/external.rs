//! The policies of a turn that the host runs on another runtime.

use std::collections::HashSet;

use super::admit;
use super::ledger::{self, Ledger};
use super::policed::{self, Subject};
use super::pricing::{self, Pricing};
use super::services::Services;
use crate::failure::Result;
use crate::policy::{Asker, Chain, Checked, Export, Ruling};
use crate::protocol::{
    Analysis, Approval, BeginParams, ExternalCheck, ExternalRuling, ExternalSpent, ExternalState, ExternalSteering,
    PolicyRefusal, Totals,
};
use crate::runtime::ModelCall;
use crate::store::ChatDir;

/// The facts that a sub-agent or a scheduled job still has when a turn hands work to it.
const FACTS_PASSED_ON: [&str; 6] = ["agent", "provider", "model", "priced", "time-zone", "tainted"];
const ONLY_HERE_CAN_MOVE: &str = "Only the copilot runtime can change a turn's model, so route this one there too.";

pub struct ExternalTurn {
    policies: Chain,
    /// Where the addresses that the owner has typed are stored. None for an incognito chat.
    chat: Option<ChatDir>,
    ledger: Ledger,
    pricing: Pricing,
    model: String,
    prompt: String,
    /// The tools that the policies have had the chance to withhold.
    named_tools: HashSet<String>,
    /// The calls that wait for a person, each with its tool and the policies that asked.
    asked: Vec<(String, String, Vec<Asker>)>,
    checks: u64,
    is_counted: bool,
}

impl ExternalTurn {
    /// Gives None if no policy covers the turn. A turn that is refused has a refusal in its [`Self::state`].
    pub fn begin(services: &Services, BeginParams { agent, turn, circumstances }: BeginParams) -> Result<Option<Self>> {
        let (model, run) = (&turn.model, Some(turn.run_id.as_str()));
        let is_priced = turn.prices_calls == Some(true) || pricing::is_priced(model);
        let (session, is_incognito) = (&turn.session_id, turn.ephemeral == Some(true));
        let subject = Subject { agent: &agent, model, session, run, is_incognito };
        let mut policies = subject.chain_if_priced(services, &circumstances, is_priced);
        if policies.is_empty() {
            return Ok(None);
        }
        let home = admit::home(services, &agent)?;
        ledger::charge_abandoned_calls(services, &home, |_| true);

        let name = format!("{}/{}", model.provider, model.id);
        let (unmet, lack) = match turn.hooks {
            true => (&[Export::Rewrite][..], "rewrite text on OpenClaw's own runtime"),
            false => (&Export::ALL[..], "be enforced on its runtime"),
        };
        match services.policies.enforcing(Some(&agent.id), &name, unmet) {
            Some(policy) => policies.refuse_for(
                policy.to_owned(),
                format!(
                    "Policy {policy} cannot {lack}, so {name} is refused. Use a model on the copilot runtime, or set \
                     exceptModels or agents in the policy's entry."
                ),
            ),
            None => {
                let fits = policies.require_model(&turn.prompt, ONLY_HERE_CAN_MOVE);
                drop(fits.and_then(|()| policies.admit(&turn.prompt, || turn.tools.clone())));
            }
        }
        let begun = Self {
            policies,
            chat: (!is_incognito).then(|| ChatDir::new(&home, session)),
            ledger: Ledger::new(services, &home, &agent.id, &model.provider, subject.cause(&circumstances)),
            pricing: Pricing::own(model),
            model: turn.model.id,
            prompt: turn.prompt,
            named_tools: turn.tools.into_iter().collect(),
            asked: Vec::new(),
            checks: 0,
            is_counted: turn.continues == Some(true),
        };
        begun.hear(services, circumstances.typed.as_deref(), &begun.prompt);
        Ok(Some(begun))
    }

    pub fn admit(&self, services: &Services, message: ExternalSteering) -> Option<PolicyRefusal> {
        self.hear(services, message.typed.as_deref(), &message.text);
        policed::bars_steering(&self.policies, &message.text, message.time_zone)
    }

    /// If the chat's vault cannot be had, only this turn's addresses count as typed.
    fn hear(&self, services: &Services, typed: Option<&str>, message: &str) {
        let is_needed = |chat: &&ChatDir| typed.unwrap_or(message).contains('@') || chat.has_vault();
        let chat = self.chat.as_ref().filter(|_| self.policies.needs_vault()).filter(is_needed);
        let lock = chat.and_then(|chat| services.chats.try_lock(chat).ok()?);
        let opened = lock.filter(|lock| lock.vault().map(|contents| self.policies.open_vault(contents)).is_ok());
        policed::hear(&self.policies, typed, message);
        if let Some(lock) = opened {
            lock.store_vault(&mut self.policies.vault.lock());
            services.chats.add_home(&lock.chat().home);
        }
    }

    pub fn state(&mut self) -> ExternalState {
        ExternalState { refusal: self.refusal().cloned(), notices: self.policies.take_notices() }
    }

    fn refusal(&self) -> Option<&PolicyRefusal> {
        self.policies.refusal()
    }

    pub fn check(&mut self, ExternalCheck { call_id, name, args, delegates, .. }: ExternalCheck) -> ExternalRuling {
        if self.named_tools.insert(name.clone()) {
            self.policies.withhold_late(&self.prompt, std::slice::from_ref(&name));
        }
        self.checks += 1;
        let Checked { ruling, arguments } = self.policies.check(&self.checks.to_string(), &name, &args);
        let ruling = match (ruling, delegates == Some(true)) {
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
        ExternalRuling { denial, question, args: arguments, refusal: self.refusal().cloned() }
    }

    /// The host cannot pass withheld tools on, and the work would run without this turn's sender and chat.
    fn deny_delegation(&self) -> Option<Ruling> {
        let mut elsewhere = self.policies.facts.all();
        elsewhere.retain(|name, _| FACTS_PASSED_ON.contains(&name.as_str()));
        let (tool, policy) = self.policies.withheld_only_here(elsewhere.into())?;
        Some(Ruling::Deny(format!(
            "Policy {policy} withholds {tool} here, and work that is handed on would get it back. Do the work in this turn."
        )))
    }

    pub fn record_approval(&mut self, call_id: &str, approval: &Approval) {
        for (_, tool, askers) in self.asked.extract_if(.., |(id, ..)| id == call_id) {
            self.policies.record_approval(&askers, &tool, approval);
        }
    }

    pub fn charge(&mut self, spent: ExternalSpent) {
        let ExternalSpent { input, output, cache_read, cache_write, cache_write_1h, credits, estimated, .. } = spent;
        let turns = u64::from(!std::mem::replace(&mut self.is_counted, true));
        let estimated_calls = u64::from(estimated == Some(true));
        let used = Totals { turns, input, output, cache_read, cache_write, estimated_calls, ..Totals::default() };
        let mut call = self.pricing.apply(&ModelCall {
            used,
            long_writes: cache_write_1h.unwrap_or_default(),
            ..ModelCall::default()
        });
        if call.credits == 0.0 {
            call.credits = credits.unwrap_or_default().max(0.0);
        }
        self.ledger.charge(&mut self.policies, &self.model, call, Analysis::default());
    }
}
