//! Caps the credits or tokens of a turn, a day or a month. Near a cap it warns, and may move turns to a cheaper model.

mod bindings;
mod limit;
mod messages;
mod settings;

use std::sync::OnceLock;

use self::bindings::copilot::policy::host::fact;
use self::bindings::exports::copilot::policy::allowances::{self, Allowance, Unit};
use self::bindings::exports::copilot::policy::{admission, routing, setup, usage};
use self::limit::{Limit, is};
use self::settings::{Period, Settings};

static SETTINGS: OnceLock<Settings> = OnceLock::new();

fn charge(credits: f64, tokens: f64) -> Vec<Limit> {
    let settings = SETTINGS.get().expect("the host calls `configure` first");
    limit::charge(settings, |unit| if unit == Unit::Credits { credits } else { tokens })
}

fn limits() -> Vec<Limit> {
    charge(0.0, 0.0)
}

/// The longest period's refusal is the one that the user reads.
fn unless_reached(limits: &[Limit]) -> Result<(), String> {
    limits.iter().find(|limit| limit.is_reached()).map_or(Ok(()), |limit| Err(limit.refuse()))
}

fn judge(limits: &[Limit]) -> Result<(), String> {
    unless_reached(limits).map(|()| limits.iter().for_each(Limit::warn))
}

fn model() -> String {
    ["provider", "model"].map(|name| fact(name).unwrap_or_default()).join("/")
}

struct Budget;

impl setup::Guest for Budget {
    fn configure(settings: String) -> Result<(), String> {
        let settings = Settings::parse(&settings)?;
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl routing::Guest for Budget {
    fn choose(_prompt: String) -> Result<Option<String>, String> {
        if !SETTINGS.get().is_some_and(Settings::steps_down) {
            return Ok(None);
        }
        let costs_something = |limit: &Limit| limit.unit == Unit::Tokens || !is("free", "true");
        let cheaper = limits().into_iter().filter(Limit::is_near).filter(costs_something).find_map(|limit| limit.then);
        Ok(cheaper.filter(|cheaper| !cheaper.eq_ignore_ascii_case(&model())))
    }
}

impl admission::Guest for Budget {
    fn admit(_prompt: String, _tools: Vec<String>) -> Result<Vec<String>, String> {
        let limits = limits();
        if is("priced", "false") && limits.iter().any(|limit| limit.unit == Unit::Credits) {
            return Err(format!(
                "{} has no price for the budget to count. Set its cost in models.providers, in dollars for a million \
                 tokens, or add it to the budget's exceptModels.",
                model()
            ));
        }
        judge(&limits).map(|()| Vec::new())
    }
}

impl usage::Guest for Budget {
    fn spent(_model: String, input_tokens: u64, output_tokens: u64, credits: f64) -> Result<(), String> {
        judge(&charge(credits, input_tokens.saturating_add(output_tokens) as f64))
    }
}

impl allowances::Guest for Budget {
    fn left() -> Result<Vec<Allowance>, String> {
        let limits = limits();
        unless_reached(&limits)?;
        let allowance = |Limit { key, unit, period, cap, spent, .. }| Allowance {
            name: key,
            unit,
            left: cap - spent,
            is_daily: period == Period::Day,
        };
        Ok(limits.into_iter().filter(Limit::is_shared).map(allowance).collect())
    }

    /// The named payer's shortest period gets the whole amount. Any other cap rises only as far as it would be in the way.
    fn top_up(unit: Unit, amount: f64, named: Option<String>) -> Vec<String> {
        let mut limits = limits();
        limits.retain(|limit| limit.is_shared() && limit.unit == unit);
        let is_named = |limit: &Limit| !limit.is_background && named.as_ref().is_none_or(|it| it == limit.payer.fact());
        let by_day = limits.iter().any(|limit| is_named(limit) && limit.period == Period::Day);
        let raise = |mut limit: Limit| {
            let gets_all = is_named(&limit) && (limit.period == Period::Day) == by_day;
            let cap = amount + if gets_all { limit.cap.max(limit.spent) } else { limit.spent };
            (cap > limit.cap).then(|| {
                limit.raise_to(cap);
                limit.describe_room()
            })
        };
        limits.into_iter().filter_map(raise).collect()
    }

    fn describe(named: String) -> Vec<String> {
        let is_named = |limit: &&Limit| limit.is_shared() && limit.payer.fact() == named;
        limits().iter().filter(is_named).map(Limit::describe).collect()
    }
}

bindings::export!(Budget with_types_in bindings);
