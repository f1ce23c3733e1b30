//! Reads the settings of a model and an attempt that [`Model`] has no field for.

use serde_json::Value;

use crate::content;
use crate::types::Model;

/// The settings that the shim passed by name. A missing one reads as null.
#[derive(Clone, Debug, Default)]
pub struct Facts(Value);

impl Facts {
    pub fn get(&self, name: &str) -> &Value {
        &self.0[name]
    }

    /// One of the model's `compat` settings.
    pub fn compat(&self, key: &str) -> &Value {
        &self.0["compat"][key]
    }

    /// Returns one of the model's `params`, trying each of these spellings in order.
    pub fn param(&self, spellings: &[&str]) -> Option<&Value> {
        spellings.iter().map(|key| &self.0["params"][key]).find(|value| !value.is_null())
    }

    /// Returns the think level, as one of OpenClaw's names. It is none if the host gave no known level, or if the model
    /// does not reason and no `reasoningEffort` is set.
    pub fn level(&self, model: &Model) -> Option<String> {
        self.asked_level().filter(|_| model.reasoning != Some(false) || self.get("reasoningEffort").is_string())
    }

    /// Returns the think level that the host asked for, even if the model does not reason.
    pub fn asked_level(&self) -> Option<String> {
        let level =
            self.get("reasoningEffort").as_str().or(self.get("thinkLevel").as_str())?.trim().to_ascii_lowercase();
        match level.as_str() {
            "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" => Some(level),
            "none" => Some("off".to_owned()),
            "adaptive" => Some("high".to_owned()),
            "ultra" => Some("max".to_owned()),
            _ => None,
        }
    }
}

impl From<Vec<(String, String)>> for Facts {
    fn from(facts: Vec<(String, String)>) -> Self {
        Self(facts.into_iter().map(|(name, json)| (name, content::parse(&json))).collect())
    }
}
