//! Writes the output limit into a request. For a model that it does not know, the runtime sends none or its own.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::component::wit::byok::OutputLimit;

/// The least that Anthropic accepts.
const MIN_THINKING_TOKENS: u32 = 1024;

/// None if the body is not a JSON object.
pub fn apply(body: &[u8], limit: &OutputLimit) -> Option<Bytes> {
    let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(body).ok()?;
    let tokens = to_raw_value(&limit.tokens).ok()?;
    let thinking = fields.remove("thinking").and_then(|thinking| fit_thinking(thinking, limit.tokens));
    fields.retain(|&name, _| !matches!(name, "max_tokens" | "max_completion_tokens"));
    fields.insert(&limit.field, &tokens);
    fields.extend(thinking.as_deref().map(|thinking| ("thinking", thinking)));
    serde_json::to_vec(&fields).ok().map(Bytes::from)
}

/// Anthropic refuses a thinking budget that is not below the limit. Half is left for the answer, or thinking goes.
fn fit_thinking(thinking: &RawValue, limit: u32) -> Option<Box<RawValue>> {
    let mut thinking: Value = serde_json::from_str(thinking.get()).ok()?;
    if thinking["budget_tokens"].as_u64().is_some_and(|budget| budget >= limit.into()) {
        thinking["budget_tokens"] = Some(limit / 2).filter(|&half| half >= MIN_THINKING_TOKENS)?.into();
    }
    to_raw_value(&thinking).ok()
}
