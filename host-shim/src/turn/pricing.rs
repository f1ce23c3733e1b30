//! What a model call costs, in credits. A credit is a US cent.

use std::sync::Arc;

use url::Url;

use crate::policy::WorstCase;
use crate::protocol::{Cost, ListedModel, Model, Prices, Rates, Totals};
use crate::proxy::guard;
use crate::runtime::{Catalog, ModelCall};

const CREDITS_PER_DOLLAR: f64 = 100.0;
/// GitHub's list price is four cents.
const CREDITS_PER_PREMIUM_REQUEST: f64 = 4.0;
/// Anthropic's price for keeping a prompt an hour, as a multiple of that for input. OpenClaw assumes the same.
pub const LONG_WRITE_FACTOR: f64 = 2.0;
/// For a model that states no limits or prices: a frontier model's.
const USUAL_PROMPT_LIMIT: u64 = 200_000;
const USUAL_OUTPUT_LIMIT: u64 = 32_000;
const USUAL_RATES: Rates = Rates { input: 500.0, output: 2500.0, cache_read: 50.0, cache_write: 625.0 };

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
            Self::Own(cost) => (charge(&own_rates(cost, call), &used), 0.0),
            Self::GitHub(_) if used.credits > 0.0 => (used.credits, used.premium_requests),
            Self::GitHub(_) if used.estimated_calls > 0 && used.premium_requests == 0.0 => {
                estimate(self.listed(&call.model), call)
            }
            Self::GitHub(_) => in_premium_requests(used.premium_requests),
        };
        Totals { credits, premium_requests, ..used }
    }

    /// What each kind of token cost in this call, in credits for a million. A premium request's tokens cost nothing.
    pub fn rates_paid(&self, call: &ModelCall) -> Rates {
        if let Self::Own(cost) = self {
            return own_rates(cost, call);
        }
        // GitHub states only the sum, which is shared out in the proportions of the list prices.
        let listed = self.listed(&call.model).and_then(listed_rates).unwrap_or(USUAL_RATES);
        scaled(listed, Some(call.used.credits / charge(&listed, &call.used)).filter(|it| it.is_finite()).unwrap_or(0.0))
    }

    /// A full prompt that no cache serves, and the longest answer. Only the runtime knows a request before it is sent.
    pub fn worst_case(&self, model: &Model) -> WorstCase {
        let worst = |prompt: Option<u64>, output: Option<u64>, rates: &dyn Fn(u64) -> Rates| {
            let (prompt, output) = (prompt.unwrap_or(USUAL_PROMPT_LIMIT), output.unwrap_or(USUAL_OUTPUT_LIMIT));
            let rates = rates(prompt);
            let write =
                if rates.cache_write > 0.0 { rates.cache_write.max(LONG_WRITE_FACTOR * rates.input) } else { 0.0 };
            let rates = Rates { input: rates.input.max(write), ..rates };
            let credits = charge(&rates, &Totals { input: prompt, output, ..Totals::default() });
            WorstCase { credits, tokens: prompt as f64 + output as f64 }
        };
        let of_listed = |listed: &ListedModel| {
            let rates = listed_rates(listed).unwrap_or(USUAL_RATES);
            worst(listed.context_tokens.or(listed.context_window), listed.max_tokens, &|_| rates)
        };
        match self {
            Self::Own(cost) => {
                let [window, output] = [model.context_window, model.max_tokens].map(|limit| limit.map(u64::from));
                worst(window, output, &|prompt| scaled(tier(cost, prompt), CREDITS_PER_DOLLAR))
            }
            // `auto` has no prices, since its model is chosen with the prompt.
            Self::GitHub(_) => self.listed(&model.id).map_or_else(|| worst(None, None, &|_| USUAL_RATES), of_listed),
        }
    }

    fn listed(&self, model: &str) -> Option<&ListedModel> {
        if let Self::GitHub(Some(catalog)) = self { catalog.find(model) } else { None }
    }
}

/// Whether a cap in credits can count the model. OpenClaw fills a missing `cost` with zeros, so those are no price. A
/// model on the operator's own network needs none.
pub fn is_priced(model: &Model) -> bool {
    let url = model.base_url.as_ref().and_then(|url| Url::parse(url.expose()).ok());
    has_cost(model) || url.is_some_and(|url| guard::is_local(&url))
}

/// Whether the model costs nothing, as one on the operator's own network may.
pub fn is_free(model: &Model) -> bool {
    is_priced(model) && !has_cost(model)
}

fn has_cost(model: &Model) -> bool {
    let has_rate = |rates: &Rates| [rates.input, rates.output].iter().any(|&rate| rate > 0.0);
    model.cost.as_ref().is_some_and(|it| has_rate(&it.rates) || it.tiered_pricing.iter().any(|it| has_rate(&it.rates)))
}

fn tier(cost: &Cost, prompt_tokens: u64) -> Rates {
    let start = |range: &[Option<f64>]| range.first().copied().flatten().unwrap_or_default();
    let reached = cost.tiered_pricing.iter().filter(|tier| start(&tier.range) <= prompt_tokens as f64);
    reached.max_by(|a, b| start(&a.range).total_cmp(&start(&b.range))).map_or(cost.rates, |tier| tier.rates)
}

fn own_rates(cost: &Cost, ModelCall { used, long_writes, .. }: &ModelCall) -> Rates {
    let rates = scaled(tier(cost, used.prompt_tokens()), CREDITS_PER_DOLLAR);
    let long_share = *long_writes as f64 / used.cache_write.max(*long_writes).max(1) as f64;
    Rates {
        cache_write: rates.cache_write + long_share * (LONG_WRITE_FACTOR * rates.input - rates.cache_write),
        ..rates
    }
}

fn listed_rates(listed: &ListedModel) -> Option<Rates> {
    let &Prices { input, output, cache_read, cache_write } = listed.prices.as_ref()?;
    let [cache_read, cache_write] = [cache_read, cache_write].map(|rate| rate.unwrap_or(input));
    Some(Rates { input, output, cache_read, cache_write })
}

fn scaled(Rates { input, output, cache_read, cache_write }: Rates, factor: f64) -> Rates {
    let [input, output, cache_read, cache_write] = [input, output, cache_read, cache_write].map(|rate| rate * factor);
    Rates { input, output, cache_read, cache_write }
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

fn estimate(listed: Option<&ListedModel>, call: &ModelCall) -> (f64, f64) {
    match listed.map(|listed| (listed_rates(listed), listed.multiplier)) {
        Some((Some(rates), _)) => (charge(&rates, &call.used), 0.0),
        Some((None, Some(multiplier))) => in_premium_requests(if call.is_first { multiplier } else { 0.0 }),
        // A call of a model with no listed price is not free, so it counts as a plain request would.
        _ => (CREDITS_PER_PREMIUM_REQUEST, 0.0),
    }
}

fn in_premium_requests(requests: f64) -> (f64, f64) {
    (requests * CREDITS_PER_PREMIUM_REQUEST, requests)
}
