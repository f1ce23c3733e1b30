//! Where an agent's model calls are entered. The stored usage, `status` and the policies all hear of a call here, so
//! they agree.

use jiff::civil::Date;
use parking_lot::{MappedMutexGuard, MutexGuard};
use tokio::task::block_in_place;

use super::services::{Services, SpentByAgent};
use crate::policy::Chain;
use crate::protocol::{AgentUsage, Analysis, Cause, Spending, Totals, today};
use crate::store::{Home, OpenCall, UsageLog};

pub struct Ledger {
    pub log: UsageLog,
    pub agent: String,
    pub provider: String,
    pub cause: Cause,
    since_start: SpentByAgent,
}

impl Ledger {
    pub fn new(services: &Services, home: &Home, agent: &str, provider: &str, cause: Cause) -> Self {
        Self {
            log: UsageLog::new(home, agent),
            agent: agent.to_owned(),
            provider: provider.trim().to_ascii_lowercase(),
            cause,
            since_start: services.spent.clone(),
        }
    }

    pub fn charge(&self, policies: &mut Chain, model: &str, call: Totals, analysis: Analysis) {
        self.enter(today(), model, call, analysis);
        policies.charge(model, &call);
    }

    /// Stores totals that the policies need not hear of.
    pub fn enter(&self, date: Date, model: &str, totals: Totals, analysis: Analysis) {
        let call =
            Spending { model: format!("{}/{model}", self.provider), cause: self.cause.clone(), totals, analysis };
        if let Err(error) = block_in_place(|| self.log.append(date, &call)) {
            tracing::warn!("this usage is not stored, because the disk refused it: {error}");
        }
        let mut status = self.status();
        status.turns += totals.turns;
        status.usage.add_bill(&totals);
    }

    /// What `status` says of this agent.
    pub fn status(&self) -> MappedMutexGuard<'_, AgentUsage> {
        MutexGuard::map(self.since_start.lock(), |agents| agents.entry(self.agent.clone()).or_default())
    }
}

/// Charges the calls that were running in this home when their shim was killed.
pub fn charge_abandoned_calls(services: &Services, home: &Home, is_due: impl Fn(&OpenCall) -> bool) {
    // A home that cannot be read fails the turn with a better message.
    for (call, _file) in OpenCall::abandoned(home, is_due).unwrap_or_default() {
        let OpenCall { date, agent, provider, model, estimate, cause, mut facts } = call;
        Ledger::new(services, home, &agent, &provider, cause).enter(date, &model, estimate, Analysis::default());
        if !facts.is_empty() {
            facts.insert("late".to_owned(), "true".to_owned());
            services.policies.chain(true, facts.into()).charge(&model, &estimate);
        }
    }
}
