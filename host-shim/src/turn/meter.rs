//! Adds up the model calls of a turn or a compaction, and records them in the home.

use tokio::task::block_in_place;

use super::Admission;
use crate::policy::Chain;
use crate::protocol::{Quota, Spent, Totals, Usage};
use crate::store::{UsageLog, today};
use crate::wit::types::Notice;

/// The owner is warned when no more than this is left of a quota.
const LOW_PERCENT: f64 = 10.0;

pub struct Meter {
    log: UsageLog,
    provider: String,
    /// For a call whose report names no model.
    asked_model: String,
    /// Tells the quotas of two accounts in one home apart. None on BYOK.
    account: Option<String>,
    /// In the order in which the models first answered.
    models: Vec<(String, Totals)>,
    /// The calls that the guest does not count: compactions, and those whose usage came after it had finished.
    uncounted: Totals,
    quotas: Vec<Quota>,
}

impl Meter {
    pub fn new(Admission { home, route, model, account, byok, .. }: &Admission) -> Self {
        Self {
            log: UsageLog::new(home, &route.agent.id),
            provider: model.provider.to_ascii_lowercase(),
            asked_model: model.id.clone(),
            account: byok.is_none().then(|| account.label.clone()),
            models: Vec::new(),
            uncounted: Totals::default(),
            quotas: Vec::new(),
        }
    }

    /// Counts a call, and tells the policies of it.
    pub fn charge(&mut self, policies: &mut Chain, spent: &Spent) {
        let mut spent = spent.clone();
        // Only GitHub bills in credits, whatever another provider's answer claims.
        if self.account.is_none() {
            (spent.credits, spent.quotas) = (0.0, Vec::new());
        }
        if spent.is_compaction {
            self.uncounted += Totals::from(&spent);
        }
        if !spent.quotas.is_empty() {
            self.quotas = std::mem::take(&mut spent.quotas);
        }
        *self.totals_of(&spent.model) += Totals::from(&spent);
        policies.charge(spent);
    }

    /// As [`Self::charge`], for a call that the guest was not told of.
    pub fn charge_late(&mut self, policies: &mut Chain, spent: &Spent) {
        if !spent.is_compaction {
            self.uncounted += Totals::from(spent);
        }
        self.charge(policies, spent);
    }

    /// Stores what was spent. `counted` is the guest's count, which this completes.
    pub fn record(&mut self, turns: u64, counted: Usage) -> Usage {
        if turns > 0 {
            let premium_requests = counted.premium_requests();
            let first = if self.models.is_empty() { self.totals_of("") } else { &mut self.models[0].1 };
            *first += Totals { turns, premium_requests, ..Totals::default() };
        }
        if !self.models.is_empty()
            && let Err(error) = block_in_place(|| self.log.append(today(), &self.models))
        {
            tracing::warn!("this usage is not stored, because the disk refused it: {error}");
        }
        let mut all = Totals::default();
        self.models.iter().for_each(|(_, totals)| all += *totals);
        counted.plus(Totals { credits: all.credits, ..self.uncounted })
    }

    /// Gives a warning of a quota near its end, once in each of its periods.
    pub fn quota_warning(&self) -> Option<Notice> {
        let account = self.account.as_ref()?;
        let mut low = self.quotas.iter().filter(|quota| quota.remaining_percent <= LOW_PERCENT);
        let quota = low.find(|quota| {
            let until = quota.reset_date.unwrap_or_else(|| today().last_of_month());
            // A disk that takes no marker is no reason to keep the warning back.
            block_in_place(|| self.log.claim_warning(&format!("{account}/{}", quota.name), until)).unwrap_or(true)
        })?;
        let left = quota.remaining_percent.max(0.0);
        let until = quota.reset_date.map(|date| format!(" until {date}")).unwrap_or_default();
        let then = if quota.overage_allowed { "GitHub bills for more" } else { "GitHub may refuse further turns" };
        let message = format!("{left:.0}% of your Copilot quota is left{until}; once it is used up, {then}");
        Some(Notice { kind: "quota-low".to_owned(), message, for_user: true })
    }

    fn totals_of(&mut self, model: &str) -> &mut Totals {
        let name = format!("{}/{}", self.provider, if model.is_empty() { &self.asked_model } else { model });
        match self.models.iter().position(|(known, _)| *known == name) {
            Some(index) => &mut self.models[index].1,
            None => &mut self.models.push_mut((name, Totals::default())).1,
        }
    }
}
