//! The operator's settings.

use std::collections::BTreeMap;

use policy_settings::Names;
use serde::Deserialize;
use serde_json::Value;

use crate::bindings::exports::copilot::policy::allowances::Unit;

/// Those of the budget, or of one of its `senders`.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    credits_per_turn: Option<Amount>,
    credits_per_day: Option<Amount>,
    credits_per_month: Option<Amount>,
    tokens_per_turn: Option<Amount>,
    tokens_per_day: Option<Amount>,
    tokens_per_month: Option<Amount>,
    pub by: Option<Payer>,
    pub warn_at: Option<Share>,
    pub then: Option<ModelName>,
    pub background_share: Option<Share>,
    #[serde(default)]
    senders: BTreeMap<String, Self>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Payer {
    #[default]
    Agent,
    Sender,
    Chat,
    Job,
    Trigger,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    Turn,
    Day,
    Month,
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

/// Written as `"80%"`, `80` or `0.8`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Share(pub f64);

impl TryFrom<Value> for Share {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let percent = match &written {
            Value::String(text) => text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok()),
            other => other.as_f64().map(|number| if number <= 1.0 { number * 100.0 } else { number }),
        };
        let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
        percent.map(|percent| Self(percent / 100.0)).ok_or("expected a share from 0% to 100%, such as \"80%\"")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct ModelName(pub String);

impl TryFrom<String> for ModelName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let parts = name.trim().split_once('/').filter(|(provider, id)| !provider.is_empty() && !id.is_empty());
        parts.map(|_| Self(name.trim().to_owned())).ok_or("expected provider/model")
    }
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self, String> {
        let settings: Self = policy_settings::parse(json)?;
        for (sender, own) in &settings.senders {
            let fault = |why| format!("settings.senders.{sender}: {why}");
            Names::from_iter([sender.as_str()]).check_senders().map_err(fault)?;
            if own.by.is_some() || own.background_share.is_some() || !own.senders.is_empty() {
                return Err(fault("it takes only limits, warnAt and then"));
            }
        }
        if settings.senders.values().chain([&settings]).all(|it| it.caps().next().is_none()) {
            return Err("settings: give at least one limit, such as creditsPerDay".to_owned());
        }
        Ok(settings)
    }

    /// The longest period comes first.
    pub fn caps(&self) -> impl Iterator<Item = (Unit, Period, f64)> + use<> {
        let all = [
            (Unit::Credits, Period::Month, self.credits_per_month),
            (Unit::Tokens, Period::Month, self.tokens_per_month),
            (Unit::Credits, Period::Day, self.credits_per_day),
            (Unit::Tokens, Period::Day, self.tokens_per_day),
            (Unit::Credits, Period::Turn, self.credits_per_turn),
            (Unit::Tokens, Period::Turn, self.tokens_per_turn),
        ];
        all.into_iter().filter_map(|(unit, period, amount)| Some((unit, period, amount?.0)))
    }

    pub fn steps_down(&self) -> bool {
        self.then.is_some() || self.senders.values().any(Self::steps_down)
    }

    /// A named sender's settings, completed from the budget's. Of several entries, the most specific counts.
    pub fn of_sender(&self, channel: &str, id: &str) -> Option<Self> {
        let named =
            self.senders.iter().filter(|(name, _)| Names::from_iter([name.as_str()]).include_sender(channel, id));
        let (_, own) = named.max_by_key(|(name, _)| (!name.contains('*'), name.len()))?;
        // Any other budget's caps are not the sender's own, and hold beside these.
        let usual = if self.by == Some(Payer::Sender) { self } else { &Self::default() };
        Some(Self {
            credits_per_turn: own.credits_per_turn.or(usual.credits_per_turn),
            credits_per_day: own.credits_per_day.or(usual.credits_per_day),
            credits_per_month: own.credits_per_month.or(usual.credits_per_month),
            tokens_per_turn: own.tokens_per_turn.or(usual.tokens_per_turn),
            tokens_per_day: own.tokens_per_day.or(usual.tokens_per_day),
            tokens_per_month: own.tokens_per_month.or(usual.tokens_per_month),
            by: Some(Payer::Sender),
            warn_at: own.warn_at.or(self.warn_at),
            then: own.then.as_ref().or(self.then.as_ref()).cloned(),
            background_share: self.background_share,
            senders: BTreeMap::new(),
        })
    }
}
