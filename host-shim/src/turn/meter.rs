//! Prices and charges each model call of a turn or a compaction.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::admit::Admission;
use super::ledger::Ledger;
use super::pricing::Pricing;
use crate::policy::Chain;
use crate::protocol::{Quota, Totals, Usage, today};
use crate::proxy::Upstream;
use crate::runtime::{Billing, Catalog, ModelCall};
use crate::store::{Home, OpenCall, OpenCallFile};
use crate::wit::chat::{Notice, Outcome};

/// The owner is warned when no more than this is left of a quota.
const LOW_PERCENT: f64 = 10.0;

pub struct Meter {
    ledger: Ledger,
    home: Home,
    pricing: Pricing,
    /// None on a subscription.
    upstream: Option<Arc<Upstream>>,
    /// For a call whose report names no model.
    last_model: String,
    /// Tells the quotas of two accounts in one home apart. None on BYOK.
    account: Option<String>,
    /// Of the turn's own call, and of a compaction's.
    open_calls: [Option<OpenCallFile>; 2],
    /// 1 for a turn, until it has been counted with its first call.
    uncounted_turns: u64,
    spent: Totals,
    quotas: Vec<Quota>,
}

impl Meter {
    pub fn new(admission: &Admission) -> Self {
        let Admission { services, home, route, model, admitted, .. } = admission;
        Self {
            ledger: Ledger::new(services, home, &route.agent.id, &model.provider),
            home: home.clone(),
            pricing: if admitted.route.is_some() { Pricing::own(&route.choice.model) } else { Pricing::GitHub(None) },
            upstream: None,
            last_model: model.id.clone(),
            account: admitted.route.is_none().then(|| admitted.account.label.clone()),
            open_calls: Default::default(),
            uncounted_turns: 0,
            spent: Totals::default(),
            quotas: Vec::new(),
        }
    }

    pub fn connect(&mut self, upstream: Option<Arc<Upstream>>, catalog: Option<Arc<Catalog>>) {
        self.upstream = upstream;
        if let Pricing::GitHub(own) = &mut self.pricing {
            *own = catalog;
        }
    }

    pub fn count_turn(&mut self) {
        self.uncounted_turns = 1;
    }

    pub fn record(&mut self, policies: &mut Chain, billing: impl IntoIterator<Item = Billing>) {
        for billing in billing {
            match billing {
                Billing::Started(call) => self.start(policies, call),
                Billing::Ended(call) => self.end(policies, call),
            }
        }
    }

    fn start(&mut self, policies: &Chain, mut call: ModelCall) {
        self.name_model(&mut call);
        let open = OpenCall {
            date: today(),
            agent: self.ledger.agent.clone(),
            provider: self.ledger.provider.clone(),
            estimate: Totals { turns: self.uncounted_turns, ..self.pricing.apply(&call) },
            facts: if policies.is_empty() { Default::default() } else { policies.facts.all() },
            model: call.model,
        };
        // A disk that refuses this will refuse the call's usage too, and that is reported.
        self.open_calls[usize::from(call.is_compaction)] = open.store(&self.home).ok();
    }

    fn end(&mut self, policies: &mut Chain, mut call: ModelCall) {
        let _open_until_charged = self.open_calls[usize::from(call.is_compaction)].take();
        self.name_model(&mut call);
        // The proxy knows better than the runtime whether the provider took a call, and what it had reported by then.
        if let Some(upstream) = self.upstream.as_ref().filter(|_| call.is_cut) {
            let seen = upstream.tally(call.is_compaction).take();
            call.was_refused = seen.is_none() && call.used.output == 0;
            let (estimate, mut used) = (call.used, seen.unwrap_or_default());
            used.complete_from(&estimate);
            call.used = Totals { output: used.output.max(estimate.output), estimated_calls: 1, ..used };
        }
        if call.was_refused {
            return;
        }
        let totals = Totals { turns: std::mem::take(&mut self.uncounted_turns), ..self.pricing.apply(&call) };
        self.spent += totals;
        self.ledger.charge(policies, &call.model, totals);
        if self.account.is_some() && !call.quotas.is_empty() {
            self.quotas = call.quotas;
        }
    }

    /// The runtime reads a BYOK call's usage from what the guest passed on, so the provider's own figures are the floor.
    fn charge_shortfall(&mut self, policies: &mut Chain) {
        let Some(reported) = self.upstream.as_deref().map(Upstream::reported) else { return };
        let short = |count: fn(&Totals) -> u64| count(&reported).saturating_sub(count(&self.spent));
        let (input, output) = (short(|it| it.input.saturating_add(it.cache_write)), short(|it| it.output));
        let cache_read = short(Totals::prompt_tokens).saturating_sub(input);
        let used = Totals { input, output, cache_read, ..Totals::default() };
        if used != Totals::default() {
            self.end(policies, ModelCall { used, ..ModelCall::default() });
        }
    }

    fn name_model(&mut self, call: &mut ModelCall) {
        if call.model.is_empty() {
            call.model.clone_from(&self.last_model);
        }
        self.last_model.clone_from(&call.model);
    }

    /// Adds the bill to the figures that only the guest has.
    pub fn finish(&mut self, policies: &mut Chain, outcome: Option<&Outcome>) -> Usage {
        self.charge_shortfall(policies);
        if self.uncounted_turns > 0 {
            self.ledger.enter(today(), &self.last_model, Totals { turns: self.uncounted_turns, ..Totals::default() });
        }
        let mut usage = Usage::default();
        if let Some(outcome) = outcome.filter(|it| it.reasoning_tokens > 0 || it.context_tokens > 0) {
            usage.add_outcome(outcome);
            self.ledger.status().usage.add_outcome(outcome);
        }
        usage.add_bill(&self.spent);
        usage
    }

    /// Gives a warning of a quota near its end, once in each of its periods.
    pub fn quota_warning(&self) -> Option<Notice> {
        let account = self.account.as_ref()?;
        let mut low = self.quotas.iter().filter(|quota| quota.remaining_percent <= LOW_PERCENT);
        let quota = low.find(|quota| {
            let until = quota.reset_date.unwrap_or_else(|| today().last_of_month());
            // A disk that takes no marker is no reason to keep the warning back.
            block_in_place(|| self.ledger.log.claim_warning(&format!("{account}/{}", quota.name), until))
                .unwrap_or(true)
        })?;
        let left = quota.remaining_percent.max(0.0);
        let until = quota.reset_date.map(|date| format!(" until {date}")).unwrap_or_default();
        let then = if quota.overage_allowed { "GitHub bills for more" } else { "GitHub may refuse further turns" };
        let message = if quota.pooled {
            format!("your organisation's Copilot credits are used up{until}; {then}")
        } else {
            format!("{left:.0}% of your Copilot quota is left{until}; once it is used up, {then}")
        };
        Some(Notice { kind: "quota-low".to_owned(), message, for_user: true })
    }
}
