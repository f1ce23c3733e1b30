//! Who caused a model call, and why it cost what it did.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The ids are the turn's facts. An incognito chat has none of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    /// The fact `conversation`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<String>,
    /// As `channel:id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(flatten)]
    pub names: Names,
}

impl Cause {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_background(&self) -> bool {
        matches!(self.trigger.as_deref(), Some("cron" | "heartbeat")) || self.job.is_some()
    }
}

/// What people call a turn's chat, sender and job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Names {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_name: Option<String>,
}

/// Sums over the calls of turns on this harness.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Analysis {
    /// The prompts' tokens, by what they held.
    pub parts: BTreeMap<Part, u64>,
    /// The tokens that a chat had sent before and the cache did not serve, by the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub misses: BTreeMap<Miss, u64>,
    /// The credits that each change would have saved. A loss is negative.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub savings: BTreeMap<Change, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Tools,
    System,
    History,
    Results,
}

/// A `pause` is of five minutes to an hour, and a `longPause` is longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Miss {
    Model,
    LongPause,
    Pause,
    Tools,
    System,
    FreshThread,
    Compaction,
    Resume,
    Unexplained,
}

/// Sending none of the chat's earlier turns, sending none of its earlier days, or having the cache last an hour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    NoHistory,
    NoEarlierDays,
    LongCache,
}

impl AddAssign for Analysis {
    fn add_assign(&mut self, more: Self) {
        fn add<K: Ord, V: Copy + Default>(sums: &mut BTreeMap<K, V>, more: BTreeMap<K, V>, plus: fn(V, V) -> V) {
            for (key, value) in more {
                let sum = sums.entry(key).or_default();
                *sum = plus(*sum, value);
            }
        }
        add(&mut self.parts, more.parts, u64::saturating_add);
        add(&mut self.misses, more.misses, u64::saturating_add);
        add(&mut self.savings, more.savings, |a, b| a + b);
    }
}
