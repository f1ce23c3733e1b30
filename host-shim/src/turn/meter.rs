//! Prices and charges each model call of a turn or a compaction.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::task::block_in_place;

use super::admit::Admission;
use super::alerts;
use super::analysis::Analyst;
use super::ledger::Ledger;
use super::pricing::Pricing;
use crate::policy::{Chain, WorstCase};
use crate::protocol::{Analysis, CallPhase, Cause, Event, Model, Notice, Quota, Totals, Usage, today};
use crate::proxy::Upstream;
use crate::runtime::{Billing, Catalog, ModelCall};
use crate::store::{Home, OpenCall, OpenCallFile};
use crate::wit::chat::Outcome;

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
    /// None before a thread is attached, and in a chat that leaves nothing behind.
    pub analyst: Option<Analyst>,
    /// The cache writes that have been charged at an hour's price.
    long_writes: u64,
    /// The calls' beginnings and ends that the host has not heard of.
    pub events: Vec<Event>,
    pub notices: Vec<Notice>,
}

impl Meter {
    pub fn new(admission: &Admission, cause: Cause) -> Self {
        let Admission { services, home, route, model, admitted, .. } = admission;
        Self {
            ledger: Ledger::new(services, home, &route.agent.id, &model.provider, cause),
            home: home.clone(),
            pricing: if admitted.route.is_some() { Pricing::own(&route.choice.model) } else { Pricing::GitHub(None) },
            upstream: None,
            last_model: model.id.clone(),
            account: admitted.route.is_none().then(|| admitted.account.label.clone()),
            open_calls: Default::default(),
            uncounted_turns: 0,
            spent: Totals::default(),
            quotas: Vec::new(),
            analyst: None,
            long_writes: 0,
            events: Vec::new(),
            notices: Vec::new(),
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

    pub fn worst_case(&self, model: &Model) -> WorstCase {
        self.pricing.worst_case(model)
    }

    pub fn record(&mut self, policies: &mut Chain, billing: impl IntoIterator<Item = Billing>) {
        for billing in billing {
            match billing {
                Billing::Started(call) => self.start(policies, call),
                Billing::Ended(mut call) => {
                    let usage = self.end(policies, &mut call);
                    self.report(&call, if call.is_cut { CallPhase::Failed } else { CallPhase::Completed }, usage);
                }
            }
        }
    }

    fn report(&mut self, call: &ModelCall, phase: CallPhase, usage: Option<Totals>) {
        self.events.push(Event::Call { model: call.model.clone(), is_compaction: call.is_compaction, phase, usage });
    }

    fn start(&mut self, policies: &Chain, mut call: ModelCall) {
        self.name_model(&mut call);
        self.report(&call, CallPhase::Started, None);
        let open = OpenCall {
            date: today(),
            agent: self.ledger.agent.clone(),
            provider: self.ledger.provider.clone(),
            estimate: Totals { turns: self.uncounted_turns, ..self.pricing.apply(&call) },
            cause: self.ledger.cause.clone(),
            facts: if policies.is_empty() { Default::default() } else { policies.facts.all() },
            model: call.model,
        };
        // A disk that refuses this will refuse the call's usage too, and that is reported.
        self.open_calls[usize::from(call.is_compaction)] = open.store(&self.home).ok();
    }

    /// Gives what the call was charged, unless it was free.
    fn end(&mut self, policies: &mut Chain, call: &mut ModelCall) -> Option<Totals> {
        let _open_until_charged = self.open_calls[usize::from(call.is_compaction)].take();
        self.name_model(call);
        // The proxy knows better than the runtime whether the provider took a call, and what it had reported by then.
        if let Some(upstream) = self.upstream.as_ref().filter(|_| call.is_cut) {
            let seen = upstream.tally(call.is_compaction).take();
            call.was_refused = seen.is_none() && call.used.output == 0;
            let (estimate, mut used) = (call.used, seen.unwrap_or_default());
            used.complete_from(&estimate);
            call.used = Totals { output: used.output.max(estimate.output), estimated_calls: 1, ..used };
        }
        if call.was_refused {
            return None;
        }
        let reported = self.upstream.as_deref().map_or(0, Upstream::long_writes);
        call.long_writes = reported.saturating_sub(self.long_writes).min(call.used.cache_write);
        self.long_writes += call.long_writes;

        let totals = Totals { turns: std::mem::take(&mut self.uncounted_turns), ..self.pricing.apply(call) };
        let analyse = |analyst: &mut Analyst| analyst.analyse(call, self.pricing.rates_paid(call), Timestamp::now());
        self.spent += totals;
        self.ledger.charge(policies, &call.model, totals, self.analyst.as_mut().map(analyse).unwrap_or_default());
        if self.account.is_some() && !call.quotas.is_empty() {
            self.quotas = std::mem::take(&mut call.quotas);
        }
        // A daily budget has warnings of its own.
        if self.ledger.cause.is_background() && totals.credits > 0.0 && !policies.has_daily_cap {
            self.notices.extend(block_in_place(|| alerts::of_background(&self.ledger.log, &self.ledger.agent)));
        }
        Some(totals)
    }

    /// The runtime reads a BYOK call's usage from what the guest passed on, so the provider's own figures are the floor.
    fn charge_shortfall(&mut self, policies: &mut Chain) {
        let Some(reported) = self.upstream.as_deref().map(Upstream::reported) else { return };
        let short = |count: fn(&Totals) -> u64| count(&reported).saturating_sub(count(&self.spent));
        let (input, output) = (short(|it| it.input.saturating_add(it.cache_write)), short(|it| it.output));
        let cache_read = short(Totals::prompt_tokens).saturating_sub(input);
        let used = Totals { input, output, cache_read, ..Totals::default() };
        if used != Totals::default() {
            self.end(policies, &mut ModelCall { used, ..ModelCall::default() });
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
            let turns = Totals { turns: self.uncounted_turns, ..Totals::default() };
            self.ledger.enter(today(), &self.last_model, turns, Analysis::default());
        }
        self.analyst.iter().for_each(Analyst::store);
        let mut usage = Usage::default();
        if let Some(outcome) = outcome.filter(|it| it.reasoning_tokens > 0 || it.context_tokens > 0) {
            usage.add_outcome(outcome);
            self.ledger.status().usage.add_outcome(outcome);
        }
        usage.add_bill(&self.spent);
        usage
    }

    pub fn quota_warning(&self) -> Option<Notice> {
        alerts::of_quota(&self.ledger.log, self.account.as_ref()?, &self.quotas)
    }
}
