//! What the host says of a model and an attempt beyond the fields of [`Model`].

use serde_json::Value;

use crate::content;
use crate::types::Model;

/// Facts by name. One that the shim did not give reads as null.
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

    /// One of the model's `params`, under the first of these spellings that is set.
    pub fn param(&self, spellings: &[&str]) -> Option<&Value> {
        spellings.iter().map(|key| &self.0["params"][key]).find(|value| !value.is_null())
    }

    /// How hard the model is to think, as one of OpenClaw's levels. None if the host has not said.
    pub fn level(&self, model: &Model) -> Option<String> {
        self.asked_level().filter(|_| model.reasoning != Some(false) || self.get("reasoningEffort").is_string())
    }

    /// The level, whether or not the model is said to reason.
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
