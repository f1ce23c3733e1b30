//! Limits the credits or tokens of a turn, a day or a month, for each agent or each sender.

use std::fmt::{self, Display};
use std::sync::{Mutex, OnceLock};

use copilot::policy::host;
use exports::copilot::policy::{admission, setup, usage};
use policy_settings::digest;
use serde::Deserialize;

wit_bindgen::generate!({
    path: "../../wit/policy",
    inline: "
        package copilot:stock;
        world budget {
            import copilot:policy/host@1.1.0;
            export copilot:policy/setup@1.1.0;
            export copilot:policy/admission@1.1.0;
            export copilot:policy/usage@1.1.0;
        }
    ",
    world: "copilot:stock/budget",
    generate_all,
});

const DAY_SECONDS: u32 = 24 * 60 * 60;
/// OpenClaw's default time limit.
const LONGEST_TURN_DAYS: u32 = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    credits_per_turn: Option<Amount>,
    credits_per_day: Option<Amount>,
    credits_per_month: Option<Amount>,
    tokens_per_turn: Option<Amount>,
    tokens_per_day: Option<Amount>,
    tokens_per_month: Option<Amount>,
    #[serde(default)]
    by: Spender,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount >= 0.0).then_some(Self(amount)).ok_or("expected a number that is not negative")
    }
}

impl Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        ((self.0 * 100.0).round() / 100.0).fmt(formatter)
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Spender {
    #[default]
    Agent,
    Sender,
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Credits,
    Tokens,
}

#[derive(Clone, Copy, PartialEq)]
enum Period {
    Turn,
    Day,
    Month,
}

struct Limit {
    unit: Unit,
    period: Period,
    spender: Spender,
    amount: Amount,
    /// For a call that belongs to no run, such as a requested compaction.
    spent_here: Mutex<f64>,
}

static LIMITS: OnceLock<Vec<Limit>> = OnceLock::new();

impl Settings {
    fn limits(self) -> Vec<Limit> {
        let given = [
            (Unit::Credits, Period::Month, self.credits_per_month),
            (Unit::Tokens, Period::Month, self.tokens_per_month),
            (Unit::Credits, Period::Day, self.credits_per_day),
            (Unit::Tokens, Period::Day, self.tokens_per_day),
            (Unit::Credits, Period::Turn, self.credits_per_turn),
            (Unit::Tokens, Period::Turn, self.tokens_per_turn),
        ];
        let limit = |(unit, period, amount): (_, _, Option<_>)| {
            Some(Limit { unit, period, spender: self.by, amount: amount?, spent_here: Mutex::new(0.0) })
        };
        given.into_iter().filter_map(limit).collect()
    }
}

impl Limit {
    /// Adds to the period's total, and refuses once that has reached the limit.
    fn spend(&self, amount: f64) -> Result<(), String> {
        let fact = |name| host::fact(name).unwrap_or_default();
        let unit = match self.unit {
            Unit::Credits => "credits",
            Unit::Tokens => "tokens",
        };
        let count = |period: &str, days: u32| {
            // Two channels may give different people the same id.
            let spender = match (self.spender, host::fact("sender")) {
                (Spender::Sender, Some(sender)) => format!("sender {}:{sender}", fact("channel")),
                _ => format!("agent {}", fact("agent")),
            };
            add(&format!("{unit} {period} {spender}"), amount, days)
        };
        let (total, whose, renewal) = match self.period {
            Period::Turn => (self.add_to_turn(unit, amount), "This turn's", ""),
            Period::Day => (count(&fact("date"), 1), "Today's", " It renews at midnight UTC."),
            Period::Month => {
                let date = fact("date");
                let month = date.rsplit_once('-').map_or("", |(month, _)| month);
                (count(month, 31), "This month's", " It renews on the first of the month, UTC.")
            }
        };
        if total < self.amount.0 {
            return Ok(());
        }
        Err(format!("{whose} budget is used up: {} of {} {unit}.{renewal}", Amount(total), self.amount))
    }

    /// Each retry and fallback has an instance of its own, and they share the run's id.
    fn add_to_turn(&self, unit: &str, amount: f64) -> f64 {
        let Some(run) = host::fact("run") else {
            let mut spent = self.spent_here.lock().expect("a panic ends the instance");
            *spent += amount;
            return *spent;
        };
        let turn = digest((host::fact("agent"), run));
        add(&format!("{unit} turn {turn}"), amount, LONGEST_TURN_DAYS)
    }
}

/// A counter is started before the first model call, so that a lack of room refuses a turn before it costs anything.
fn add(key: &str, amount: f64, days: u32) -> f64 {
    let total = host::count(key, amount, days * DAY_SECONDS);
    if total == 0.0 {
        host::count(key, f64::MIN_POSITIVE, days * DAY_SECONDS);
    }
    total
}

/// Every limit is charged, even after one has refused. The longest period's refusal is the one that the user reads.
fn spend(credits: f64, tokens: f64) -> Result<(), String> {
    let charge = |limit: &Limit| match limit.unit {
        Unit::Credits => limit.spend(credits),
        Unit::Tokens => limit.spend(tokens),
    };
    let charged: Vec<_> = LIMITS.get().into_iter().flatten().map(charge).collect();
    charged.into_iter().collect()
}

struct Budget;

impl setup::Guest for Budget {
    fn configure(settings: String) -> Result<(), String> {
        let limits = policy_settings::parse::<Settings>(&settings)?.limits();
        if limits.is_empty() {
            return Err("settings: give at least one limit, such as creditsPerDay".to_owned());
        }
        LIMITS.get_or_init(|| limits);
        Ok(())
    }
}

impl admission::Guest for Budget {
    fn admit(_prompt: String, _tools: Vec<String>) -> Result<Vec<String>, String> {
        let counts_credits = LIMITS.get().into_iter().flatten().any(|limit| limit.unit == Unit::Credits);
        if counts_credits && host::fact("priced").is_some_and(|priced| priced == "false") {
            let [provider, model] = ["provider", "model"].map(|name| host::fact(name).unwrap_or_default());
            return Err(format!(
                "{provider}/{model} has no price for the budget to count. Set its cost in models.providers, in dollars \
                 for a million tokens, or add it to the budget's exceptModels."
            ));
        }
        spend(0.0, 0.0).map(|()| Vec::new())
    }
}

impl usage::Guest for Budget {
    fn spent(_model: String, input_tokens: u64, output_tokens: u64, credits: f64) -> Result<(), String> {
        spend(credits, input_tokens.saturating_add(output_tokens) as f64)
    }
}

export!(Budget);
