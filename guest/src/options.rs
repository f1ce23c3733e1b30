//! Reads the settings that shape a model's calls.

use serde_json::Value;

use crate::content;
use crate::types::{Model, ModelOptions};

/// [`ModelOptions`] with its JSON parsed. JSON that is absent reads as null.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub compat: Value,
    pub params: Value,
    pub thinking_level_map: Value,
    pub request_fields: Value,
    pub session_id: String,
    /// The think level that the host asked for, as one of OpenClaw's names, even if the model does not reason.
    pub asked_level: Option<&'static str>,
    pub stops_at_output_limit: bool,
    has_reasoning_effort: bool,
}

impl Options {
    /// One of the model's `compat` settings.
    pub fn compat(&self, key: &str) -> &Value {
        &self.compat[key]
    }

    /// Returns one of the model's `params`, trying each of these spellings in order.
    pub fn param(&self, spellings: &[&str]) -> Option<&Value> {
        spellings.iter().map(|key| &self.params[key]).find(|value| !value.is_null())
    }

    /// Returns the think level, unless the model does not reason and no `reasoningEffort` is set.
    pub fn level(&self, model: &Model) -> Option<&'static str> {
        self.asked_level.filter(|_| model.reasoning != Some(false) || self.has_reasoning_effort)
    }
}

impl From<&ModelOptions> for Options {
    fn from(options: &ModelOptions) -> Self {
        let parse = |json: &Option<String>| json.as_deref().map(content::parse).unwrap_or_default();
        Self {
            compat: parse(&options.compat),
            params: parse(&options.params),
            thinking_level_map: parse(&options.thinking_level_map),
            request_fields: parse(&options.request_fields),
            session_id: options.session_id.clone(),
            asked_level: options.reasoning_effort.as_deref().or(options.think_level.as_deref()).and_then(known_level),
            stops_at_output_limit: options.stops_at_output_limit,
            has_reasoning_effort: options.reasoning_effort.is_some(),
        }
    }
}

fn known_level(level: &str) -> Option<&'static str> {
    match level.trim().to_ascii_lowercase().as_str() {
        "none" => Some("off"),
        "adaptive" => Some("high"),
        "ultra" => Some("max"),
        level => ["off", "minimal", "low", "medium", "high", "xhigh", "max"].into_iter().find(|&known| known == level),
    }
}
