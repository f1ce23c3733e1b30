//! What turns have cost, and what the account has left.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::params::params;
use super::{Agent, Analysis, Cause};

/// GitHub bills by the date in UTC.
pub fn utc_date(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

pub fn today() -> Date {
    utc_date(Timestamp::now())
}

/// Sums over model calls, those of compactions included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// A turn counts for the first model that answered in it.
    pub turns: u64,
    /// Cached tokens are not included.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The cost in US cents: GitHub's AI credits, premium requests at their list price, or tokens at the model's `cost`.
    pub credits: f64,
    pub premium_requests: f64,
    /// The calls whose usage the provider did not report in full, so that some of their figures are estimates.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub estimated_calls: u64,
}

pub(super) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Totals {
    pub fn prompt_tokens(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Fills in the prompt and the output from other figures for the same call, where these lack them.
    pub fn complete_from(&mut self, other: &Self) {
        let lacks_prompt = self.prompt_tokens() == 0 && other.prompt_tokens() > 0;
        let lacks_output = self.output == 0 && other.output > 0;
        if lacks_prompt {
            (self.input, self.cache_read, self.cache_write) = (other.input, other.cache_read, other.cache_write);
        }
        if lacks_output {
            self.output = other.output;
        }
        if lacks_prompt || lacks_output {
            self.estimated_calls = other.estimated_calls;
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.turns = self.turns.saturating_add(more.turns);
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.credits = add_amounts(self.credits, more.credits);
        self.premium_requests = add_amounts(self.premium_requests, more.premium_requests);
        self.estimated_calls = self.estimated_calls.saturating_add(more.estimated_calls);
    }
}

/// GitHub counts in billionths of a credit. Rounding to those keeps 0.1 + 0.2 at 0.3.
pub(super) fn add_amounts(a: f64, b: f64) -> f64 {
    ((a + b) * 1e9).round() / 1e9
}

params! { pub struct UsageParams { agent: Agent, query: UsageQuery } }

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct UsageQuery {
    /// The first day to cover, in UTC.
    #[schemars(with = "Option<String>")]
    pub from: Option<Date>,
    pub detail: Option<Detail>,
}

/// Asks for the report's `causes`, or for those with their `analysis`.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    Causes,
    Analysis,
}

#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    /// Newest first. A day without usage is left out.
    pub days: Vec<Day>,
    /// The same usage by what caused it, the most recent first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Spending>,
    /// How many stored lines cannot be read, and so are not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub damaged_lines: Option<usize>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Day {
    /// In UTC, as `YYYY-MM-DD`.
    #[schemars(with = "String")]
    pub date: Date,
    #[serde(flatten)]
    pub totals: Totals,
    /// By `provider/id` of the model that answered.
    pub models: BTreeMap<String, Totals>,
}

/// What one cause has spent on one model.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Spending {
    /// `provider/id`.
    pub model: String,
    pub cause: Cause,
    pub totals: Totals,
    pub analysis: Analysis,
}

#[derive(Serialize, JsonSchema)]
pub struct QuotaList {
    /// The limits that apply to chat. An account without any has none.
    pub quotas: Vec<Quota>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    /// GitHub's name for it, such as `premium_interactions`.
    pub name: String,
    /// Whether it is the organisation's, whose size GitHub does not tell. `remainingPercent` is then 100 or 0.
    pub pooled: bool,
    /// Whether it counts AI credits, and not requests.
    pub in_credits: bool,
    pub entitlement: f64,
    pub used: f64,
    pub remaining_percent: f64,
    /// What has been used beyond the entitlement.
    pub overage: f64,
    /// Whether GitHub bills for more once the quota is used up.
    pub overage_allowed: bool,
    /// In UTC, as `YYYY-MM-DD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub reset_date: Option<Date>,
}
