//! A model as the protocol describes it, put together from the sections of OpenClaw's config.

use serde_json::{Map, Value, json};

use super::ModelRef;
use crate::cli::value::{entry, fields, items};

/// The API that OpenClaw assumes for a configured provider that names none.
const DEFAULT_API: &str = "openai-completions";
const FIELDS: [&str; 13] = [
    "api",
    "baseUrl",
    "authHeader",
    "request",
    "contextWindow",
    "contextTokens",
    "maxTokens",
    "input",
    "reasoning",
    "compat",
    "thinkingLevelMap",
    "timeoutSeconds",
    "localService",
];

/// A model's own settings outrank its provider's `settings`. `agent` is an agent's entry, and `defaults` is
/// `agents.defaults`.
pub fn describe(name: &ModelRef, settings: &Value, agent: &Value, defaults: &Value) -> Value {
    let ModelRef { provider, id, .. } = name;
    let listed = listed(settings, id);
    let headers: Map<_, _> = fields(&settings["headers"])
        .chain(fields(&listed["headers"]))
        .map(|(name, value)| (name.to_ascii_lowercase(), value.clone()))
        .collect();
    let mut model = json!({ "provider": provider, "id": id, "api": DEFAULT_API, "headers": headers });
    for field in FIELDS {
        if let Some(value) = listed.get(field).or(settings.get(field)) {
            model[field] = value.clone();
        }
    }
    // OpenClaw sends the params under `models.providers` only to Ollama. A later section outranks an earlier one.
    let of_provider = [settings, listed].into_iter().filter(|_| model["api"] == "ollama");
    let [shared, own] = [defaults, agent].map(|scope| entry(&scope["models"], &name.to_string()).1);
    let params = of_provider.chain([defaults, shared, own, agent]).flat_map(|section| fields(&section["params"]));
    model["params"] = params.map(|(name, value)| (name, value.clone())).collect();
    model
}

/// The model's entry in its provider's `models`, or null.
pub fn listed<'a>(provider: &'a Value, id: &str) -> &'a Value {
    items(&provider["models"])
        .find(|model| model["id"].as_str().is_some_and(|listed| listed.trim() == id.trim()))
        .unwrap_or(&Value::Null)
}
