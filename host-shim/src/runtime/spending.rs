//! Reads what a model call cost, and how full the window is, from the runtime's events.

use serde::Deserialize;
use serde_json::Value;

use super::quota::Snapshots;
use crate::protocol::Spent;

const NANO_AIU_PER_CREDIT: f64 = 1e9;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    model: Option<String>,
    input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    cache_read_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    /// Read apart, so that a call is charged even if its quotas cannot be read.
    #[serde(default)]
    quota_snapshots: Value,
    copilot_usage: Option<Billed>,
    interaction_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Billed {
    total_nano_aiu: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compaction {
    compaction_tokens_used: Option<Usage>,
}

/// The runtime's own count of a request, which it reports before each model call.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    pub current_tokens: u64,
    pub token_limit: Option<u64>,
}

/// A compaction always reports its call when it completes, so a usage event for one would count it twice.
pub fn spent(kind: &str, data: &str) -> Option<Spent> {
    let is_compaction = |usage: &Usage| usage.interaction_type.as_ref().is_some_and(|kind| kind.contains("compaction"));
    let usage = match kind {
        "assistant.usage" => crate::json::parse(data).map(|usage| Some(usage).filter(|usage| !is_compaction(usage))),
        "session.compaction_complete" => crate::json::parse(data).map(|ended: Compaction| ended.compaction_tokens_used),
        _ => return None,
    };
    let usage =
        usage.inspect_err(|error| tracing::warn!("the usage in a {kind} event cannot be read: {error}")).ok()??;
    Some(Spent {
        model: usage.model.unwrap_or_default(),
        input_tokens: usage.input_tokens.unwrap_or_default() as u64,
        output_tokens: usage.output_tokens.unwrap_or_default() as u64,
        cache_read_tokens: usage.cache_read_tokens.unwrap_or_default() as u64,
        cache_write_tokens: usage.cache_write_tokens.unwrap_or_default() as u64,
        is_compaction: kind == "session.compaction_complete",
        quotas: Snapshots::deserialize(usage.quota_snapshots).unwrap_or_default().into_limits(),
        credits: usage.copilot_usage.and_then(|billed| billed.total_nano_aiu).unwrap_or_default() / NANO_AIU_PER_CREDIT,
    })
}
