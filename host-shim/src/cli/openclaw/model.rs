//! A model as the protocol describes it, from the places where OpenClaw's config speaks of it.

use serde_json::{Map, Value, json};

use super::{entry, fields, items};

/// What OpenClaw takes a configured provider to speak when it does not say.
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

/// A model's own settings over its provider's. `agent` is an agent's entry, and `defaults` is `agents.defaults`.
pub fn describe(provider: &str, id: &str, settings: &Value, agent: &Value, defaults: &Value) -> Value {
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
    // OpenClaw sends the params under `models.providers` only to Ollama. A later place outranks an earlier one.
    let of_provider = [settings, listed].into_iter().filter(|_| model["api"] == "ollama");
    let [shared, own] = [defaults, agent].map(|scope| entry(&scope["models"], &format!("{provider}/{id}")).1);
    let params = of_provider.chain([defaults, shared, own, agent]).flat_map(|place| fields(&place["params"]));
    model["params"] = params.map(|(name, value)| (name, value.clone())).collect();
    model
}

pub fn listed<'a>(provider: &'a Value, id: &str) -> &'a Value {
    items(&provider["models"])
        .find(|model| model["id"].as_str().is_some_and(|listed| listed.trim() == id.trim()))
        .unwrap_or(&Value::Null)
}
