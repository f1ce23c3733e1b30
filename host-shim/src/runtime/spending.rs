//! Follows a thread's model calls in the runtime's events: when each begins, and what it used.

use serde::Deserialize;
use serde_json::Value;

use super::quota::Snapshots;
use crate::protocol::{Quota, Totals};

const NANO_AIU_PER_CREDIT: f64 = 1e9;
const BYTES_PER_TOKEN: u64 = 4;

/// What the meter is told of a model call.
pub enum Billing {
    Started(ModelCall),
    Ended(ModelCall),
}

#[derive(Clone, Default)]
pub struct ModelCall {
    pub model: String,
    pub is_compaction: bool,
    /// Whether the user's message started it. A plan in premium requests charges for no other call.
    pub is_first: bool,
    /// What the provider reported. Until it has, this is an estimate.
    pub used: Totals,
    /// The part of its cache writes that is kept for an hour.
    pub long_writes: u64,
    /// Whether it ended without a whole answer.
    pub is_cut: bool,
    /// Whether it failed before the provider showed that it had taken it.
    pub was_refused: bool,
    /// What GitHub's answer said of the account's quotas.
    pub quotas: Vec<Quota>,
    /// The runtime's count of its request.
    pub window: Option<Window>,
}

/// What one event says of a model call.
pub enum Progress {
    /// The turn's own call began.
    Started { model: String },
    /// A compaction's call began.
    CompactionStarted { prompt_tokens: u64 },
    /// The model wrote this many bytes.
    Wrote(usize),
    /// The call ended, and the runtime reported its usage.
    Answered(ModelCall),
    /// The call ended without a report.
    Failed { is_compaction: bool },
}

/// The runtime's own count of a request, which it reports before each model call.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    pub current_tokens: u64,
    pub token_limit: Option<u64>,
    pub system_tokens: Option<u64>,
    pub tool_definitions_tokens: Option<u64>,
}

/// The fields that the events about model calls have between them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    model: Option<String>,
    interaction_type: Option<String>,
    initiator: Option<String>,
    current_tokens: Option<u64>,
    input_delta: Option<String>,
    input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    cache_read_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    /// The model's multiplier, on a plan in premium requests.
    cost: Option<f64>,
    copilot_usage: Option<Billed>,
    /// Read apart, so that a call is charged even if its quotas cannot be read.
    quota_snapshots: Value,
    success: Option<bool>,
    compaction_tokens_used: Option<Box<Data>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Billed {
    total_nano_aiu: Option<f64>,
}

impl Data {
    fn is_compaction(&self) -> bool {
        self.interaction_type.as_ref().is_some_and(|kind| kind.contains("compaction"))
    }

    fn into_call(self, is_compaction: bool) -> ModelCall {
        let tokens = |count: Option<f64>| count.unwrap_or_default() as u64;
        let (cache_read, cache_write) = (tokens(self.cache_read_tokens), tokens(self.cache_write_tokens));
        let is_first = !is_compaction && matches!(self.initiator.as_deref(), None | Some("user" | ""));
        let used = Totals {
            input: tokens(self.input_tokens).saturating_sub(cache_read).saturating_sub(cache_write),
            output: tokens(self.output_tokens),
            cache_read,
            cache_write,
            credits: self.copilot_usage.and_then(|it| it.total_nano_aiu).unwrap_or_default() / NANO_AIU_PER_CREDIT,
            premium_requests: self.cost.filter(|_| is_first).unwrap_or_default(),
            ..Totals::default()
        };
        let quotas = Snapshots::deserialize(self.quota_snapshots).unwrap_or_default().into_limits();
        let model = self.model.unwrap_or_default();
        ModelCall { model, is_compaction, is_first, used, quotas, ..ModelCall::default() }
    }
}

/// A compaction has events of its own, so the ordinary ones for its call would count it twice.
pub fn progress(kind: &str, data: &str) -> Option<Progress> {
    let read = || {
        let parsed = crate::json::parse::<Data>(data);
        parsed.inspect_err(|error| tracing::warn!("the usage in a {kind} event cannot be read: {error}")).ok()
    };
    let of_turn = || read().filter(|data| !data.is_compaction());
    Some(match kind {
        "model.call_start" => Progress::Started { model: of_turn()?.model.unwrap_or_default() },
        "assistant.tool_call_delta" => Progress::Wrote(read()?.input_delta?.len()),
        "assistant.usage" => Progress::Answered(of_turn()?.into_call(false)),
        "model.call_failure" => of_turn().map(|_| Progress::Failed { is_compaction: false })?,
        "session.compaction_start" => {
            Progress::CompactionStarted { prompt_tokens: read()?.current_tokens.unwrap_or_default() }
        }
        "session.compaction_complete" => match read()? {
            Data { compaction_tokens_used: None, success: Some(false), .. } => Progress::Failed { is_compaction: true },
            ended => Progress::Answered(ended.compaction_tokens_used.unwrap_or_default().into_call(true)),
        },
        _ => return None,
    })
}

/// The tokens in an `assistant.usage` event.
pub fn used(data: &str) -> Totals {
    serde_json::from_str::<Data>(data).unwrap_or_default().into_call(false).used
}

/// Whether an event is about a compaction's model call.
pub fn is_compaction(data: &str) -> bool {
    serde_json::from_str(data).is_ok_and(|data: Data| data.is_compaction())
}

/// When the quotas reset that a failed call found used up.
pub fn quota_reset(data: &str) -> Option<String> {
    let quotas = serde_json::from_str::<Data>(data).ok()?.into_call(false).quotas;
    let used_up = quotas.into_iter().filter(|quota| quota.remaining_percent <= 0.0);
    used_up.filter_map(|quota| quota.reset_date).max().map(|date| date.to_string())
}

/// The calls that have begun and not ended. A compaction can run beside the turn's own call.
#[derive(Default)]
pub struct OpenCalls {
    turn: Option<ModelCall>,
    compaction: Option<ModelCall>,
    bytes_written: u64,
    has_answered: bool,
}

impl OpenCalls {
    /// `window` is the last one that the runtime reported.
    pub fn record(&mut self, progress: Progress, window: Option<Window>) -> Vec<Billing> {
        let estimate = |input| Totals { input, estimated_calls: 1, ..Totals::default() };
        match progress {
            Progress::Started { model } => {
                let used = estimate(window.map_or(0, |window| window.current_tokens));
                self.start(ModelCall { model, is_first: !self.has_answered, used, window, ..ModelCall::default() })
            }
            Progress::CompactionStarted { prompt_tokens } => {
                self.start(ModelCall { is_compaction: true, used: estimate(prompt_tokens), ..ModelCall::default() })
            }
            Progress::Wrote(bytes) => {
                self.bytes_written += bytes as u64;
                Vec::new()
            }
            Progress::Answered(mut call) => {
                self.has_answered |= !call.is_compaction;
                if let Some(open) = self.take(call.is_compaction) {
                    call.used.complete_from(&open.used);
                    call.window = open.window;
                }
                vec![Billing::Ended(call)]
            }
            Progress::Failed { is_compaction } => {
                let failed =
                    self.take(is_compaction).map(|call| ModelCall { was_refused: call.used.output == 0, ..call });
                failed.into_iter().map(Billing::Ended).collect()
            }
        }
    }

    /// Ends the calls that the runtime will say no more about.
    pub fn cut(&mut self) -> impl Iterator<Item = Billing> + use<> {
        [self.take(false), self.take(true)].into_iter().flatten().map(Billing::Ended)
    }

    fn start(&mut self, call: ModelCall) -> Vec<Billing> {
        let abandoned = self.take(call.is_compaction).map(Billing::Ended);
        *if call.is_compaction { &mut self.compaction } else { &mut self.turn } = Some(call.clone());
        abandoned.into_iter().chain([Billing::Started(call)]).collect()
    }

    fn take(&mut self, is_compaction: bool) -> Option<ModelCall> {
        if is_compaction {
            return self.compaction.take().map(|call| ModelCall { is_cut: true, ..call });
        }
        let output = std::mem::take(&mut self.bytes_written).div_ceil(BYTES_PER_TOKEN);
        self.turn.take().map(|call| ModelCall { is_cut: true, used: Totals { output, ..call.used }, ..call })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn used(data: &str) -> Option<Totals> {
        if let Progress::Answered(call) = progress("assistant.usage", data)? { Some(call.used) } else { None }
    }

    #[test]
    fn each_token_is_counted_once() {
        for (data, expected) in [
            (json!({ "inputTokens": 100, "outputTokens": 20 }), [100, 20, 0, 0]),
            (json!({ "inputTokens": 100, "cacheReadTokens": 60, "cacheWriteTokens": 30 }), [10, 0, 60, 30]),
            (json!({ "inputTokens": 50, "cacheReadTokens": 40, "cacheWriteTokens": 30 }), [0, 0, 40, 30]),
            (json!({ "outputTokens": 20, "reasoningTokens": 15 }), [0, 20, 0, 0]),
            (json!({ "inputTokens": 1u64 << 40 }), [1 << 40, 0, 0, 0]),
            (json!({}), [0; 4]),
            (json!({ "inputTokens": null, "outputTokens": 2, "cost": null }), [0, 2, 0, 0]),
            (json!({ "inputTokens": -1, "outputTokens": 2 }), [0, 2, 0, 0]),
        ] {
            let [input, output, cache_read, cache_write] = expected;
            let expected = Totals { input, output, cache_read, cache_write, ..Totals::default() };
            assert_eq!(used(&data.to_string()), Some(expected), "{data}");
        }
    }

    #[test]
    fn usage_that_cannot_be_read_is_not_taken_for_a_report() {
        assert_eq!([r#"{"cacheReadTokens":"3","outputTokens":2,"cost":"1"}"#, "{"].map(used), [None, None]);
    }

    #[test]
    fn only_a_call_that_the_user_starts_costs_premium_requests() {
        for (mut data, premium_requests) in [
            (json!({ "initiator": "user", "cost": 3 }), 3.0),
            (json!({ "initiator": "user", "cost": 0.33 }), 0.33),
            (json!({ "cost": 1 }), 1.0),
            (json!({ "initiator": null, "cost": 1 }), 1.0),
            (json!({ "initiator": "", "cost": 1 }), 1.0),
            (json!({ "initiator": "agent", "cost": 1 }), 0.0),
            (json!({ "initiator": "sub-agent", "cost": 1 }), 0.0),
        ] {
            data["outputTokens"] = 2.into();
            let expected = Totals { output: 2, premium_requests, ..Totals::default() };
            assert_eq!(used(&data.to_string()), Some(expected), "{data}");
        }
    }
}
