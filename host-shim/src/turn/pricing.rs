//! What a model call costs, in credits. A credit is a US cent.

use std::sync::Arc;

use url::Url;

use crate::protocol::{Cost, Model, Prices, Rates, Totals};
use crate::proxy::guard;
use crate::runtime::{Catalog, ModelCall};

const CREDITS_PER_DOLLAR: f64 = 100.0;
/// GitHub's list price is four cents.
const CREDITS_PER_PREMIUM_REQUEST: f64 = 4.0;

pub enum Pricing {
    /// GitHub states each call's price. The catalog is for a call that ends before it does.
    GitHub(Option<Arc<Catalog>>),
    /// The operator states the rates.
    Own(Cost),
}

impl Pricing {
    pub fn own(model: &Model) -> Self {
        Self::Own(model.cost.clone().unwrap_or_default())
    }

    /// The call's totals, with its price.
    pub fn apply(&self, call: &ModelCall) -> Totals {
        let used = call.used;
        let (credits, premium_requests) = match self {
            // Only GitHub bills in credits, whatever another provider's answer claims.
            Self::Own(cost) => (CREDITS_PER_DOLLAR * charge(&rates(cost, used.prompt_tokens()), &used), 0.0),
            Self::GitHub(_) if used.credits > 0.0 => (used.credits, used.premium_requests),
            Self::GitHub(catalog) if used.estimated_calls > 0 && used.premium_requests == 0.0 => {
                estimate(catalog.as_deref(), call)
            }
            Self::GitHub(_) => in_premium_requests(used.premium_requests),
        };
        Totals { credits, premium_requests, ..used }
    }
}

/// Whether a cap in credits can count the model. OpenClaw fills a missing `cost` with zeros, so those are no price. A
/// model on the operator's own network needs none.
pub fn is_priced(model: &Model) -> bool {
    let has_rate = |rates: &Rates| [rates.input, rates.output].iter().any(|&rate| rate > 0.0);
    let has_cost = |cost: &Cost| has_rate(&cost.rates) || cost.tiered_pricing.iter().any(|tier| has_rate(&tier.rates));
    let url = model.base_url.as_ref().and_then(|url| Url::parse(url.expose()).ok());
    model.cost.as_ref().is_some_and(has_cost) || url.is_some_and(|url| guard::is_local(&url))
}

fn rates(cost: &Cost, prompt_tokens: u64) -> Rates {
    let start = |range: &[Option<f64>]| range.first().copied().flatten().unwrap_or_default();
    let reached = cost.tiered_pricing.iter().filter(|tier| start(&tier.range) <= prompt_tokens as f64);
    reached.max_by(|a, b| start(&a.range).total_cmp(&start(&b.range))).map_or(cost.rates, |tier| tier.rates)
}

fn charge(rates: &Rates, used: &Totals) -> f64 {
    let parts = [
        (rates.input, used.input),
        (rates.output, used.output),
        (rates.cache_read, used.cache_read),
        (rates.cache_write, used.cache_write),
    ];
    parts.into_iter().map(|(rate, tokens)| rate.max(0.0) * tokens as f64 / 1e6).sum()
}

fn estimate(catalog: Option<&Catalog>, call: &ModelCall) -> (f64, f64) {
    let listed = catalog.and_then(|catalog| catalog.find(&call.model));
    match listed.map(|listed| (listed.prices.as_ref(), listed.multiplier)) {
        Some((Some(&Prices { input, output, cache_read, cache_write }), _)) => {
            let [cache_read, cache_write] = [cache_read, cache_write].map(|rate| rate.unwrap_or(input));
            (charge(&Rates { input, output, cache_read, cache_write }, &call.used), 0.0)
        }
        Some((None, Some(multiplier))) => in_premium_requests(if call.is_first { multiplier } else { 0.0 }),
        // A call of a model with no listed price is not free, so it counts as a plain request would.
        _ => (CREDITS_PER_PREMIUM_REQUEST, 0.0),
    }
}

fn in_premium_requests(requests: f64) -> (f64, f64) {
    (requests * CREDITS_PER_PREMIUM_REQUEST, requests)
}
