//! Builds the fields of a request other than its conversation: sampling, limits, thinking and caching.
//!
//! OpenClaw knows every provider's defaults, so the adapter has it build these fields and passes them as
//! `requestFields`. For any other host they are derived from `params` and `compat`.

use serde_json::{Map, Value, json};

use super::caching::{CacheRetention, session_key};
use crate::admission::byok::{self, Api};
use crate::admission::{Dialect, Route};
use crate::options::Options;
use crate::types::Model;

pub type Fields = Map<String, Value>;

pub const MAX_TOKENS: [&str; 4] = ["maxTokens", "max_completion_tokens", "max_tokens", "num_predict"];
pub const LIMIT_FIELDS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// Each param's spellings, and its field name in the completions, responses and messages dialects. The name is empty if
/// the dialect has no such field.
pub const SAMPLING: [(&[&str], [&str; 3]); 7] = [
    (&["temperature"], ["temperature", "temperature", "temperature"]),
    (&["topP", "top_p"], ["top_p", "top_p", ""]),
    (&["frequencyPenalty", "frequency_penalty"], ["frequency_penalty", "", ""]),
    (&["presencePenalty", "presence_penalty"], ["presence_penalty", "", ""]),
    (&["seed"], ["seed", "", ""]),
    (&["stop"], ["stop", "", "stop_sequences"]),
    (&["response_format", "responseFormat"], ["response_format", "", ""]),
];
pub const EXTRA_BODY: [&str; 2] = ["extra_body", "extraBody"];
pub const TEMPLATE_ARGUMENTS: [&str; 2] = ["chat_template_kwargs", "chatTemplateKwargs"];
pub const PARALLEL_CALLS: [&str; 2] = ["parallel_tool_calls", "parallelToolCalls"];

pub fn of(model: &Model, route: &Route, options: &Options) -> Fields {
    let mut fields = options.request_fields.as_object().cloned().unwrap_or_else(|| derive(model, route, options));
    apply_route_limit(&mut fields, model, route, options);
    if let (Some(key), Some(session)) = (fields.get_mut("prompt_cache_key"), session_key(options)) {
        *key = session.into();
    }
    if route.dialect == Dialect::Completions {
        if has_thinking_switch(model, options) {
            switch_thinking(&mut fields, options.asked_level);
        }
        let object = |spellings| options.param(spellings).and_then(Value::as_object).cloned();
        if let Some(arguments) = object(&TEMPLATE_ARGUMENTS) {
            let mut all = fields.get(TEMPLATE_ARGUMENTS[0]).and_then(Value::as_object).cloned().unwrap_or_default();
            all.extend(arguments);
            set(&mut fields, TEMPLATE_ARGUMENTS[0], all);
        }
        fields.extend(object(&EXTRA_BODY).into_iter().flatten());
    }
    if let Some(parallel) = options.param(&PARALLEL_CALLS).and_then(Value::as_bool)
        && route.dialect != Dialect::Messages
    {
        set(&mut fields, PARALLEL_CALLS[0], parallel);
    }
    fields
}

/// Returns the position of this dialect's field name in [`SAMPLING`].
pub fn dialect_index(dialect: Dialect) -> usize {
    match dialect {
        Dialect::Completions => 0,
        Dialect::Responses => 1,
        Dialect::Messages => 2,
    }
}

/// Whether the model belongs to a family that reasons unless a `thinking` field turns it off, whoever serves it.
pub fn has_thinking_switch(model: &Model, options: &Options) -> bool {
    let id = model.id.to_ascii_lowercase();
    let name = id.split(':').next().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
    let format = options.compat("thinkingFormat");
    let is_deepseek = matches!(name, "deepseek-v4-flash" | "deepseek-v4-pro");
    let is_mimo = name.starts_with("mimo-v2") && name != "mimo-v2-flash";
    Api::of(model) == Ok(Api::Completions) && (is_mimo || is_deepseek && (format.is_null() || format == "deepseek"))
}

fn switch_thinking(fields: &mut Fields, level: Option<&str>) {
    if level == Some("off") {
        fields.retain(|name, _| !matches!(name.as_str(), "reasoning" | "reasoning_effort"));
        set(fields, "thinking", json!({ "type": "disabled" }));
    } else {
        set(fields, "thinking", json!({ "type": "enabled" }));
        set(fields, "reasoning_effort", if matches!(level, Some("xhigh" | "max")) { "max" } else { "high" });
    }
}

/// Replaces the output limit with the route's in two cases: a variant has changed the route's limit, or the model's
/// limit is its whole window, which leaves no room for a prompt.
fn apply_route_limit(fields: &mut Fields, model: &Model, route: &Route, options: &Options) {
    let is_stock = byok::locate(model).is_ok_and(|stock| stock.output_limit == route.output_limit);
    let fills_window =
        route.output_limit.is_none() && model.max_tokens.is_some() && options.param(&MAX_TOKENS).is_none();
    if !is_stock || fills_window && route.dialect != Dialect::Messages {
        fields.retain(|name, _| !LIMIT_FIELDS.contains(&name.as_str()));
        fields.extend(route.output_limit.iter().map(|limit| (limit.field.clone(), limit.tokens.into())));
    }
}

fn derive(model: &Model, route: &Route, options: &Options) -> Fields {
    let mut fields = Fields::new();
    for (spellings, names) in SAMPLING {
        let name = names[dialect_index(route.dialect)];
        match options.param(spellings) {
            Some(stop @ Value::String(_)) if spellings == ["stop"] && !name.is_empty() => {
                set(&mut fields, name, json!([stop]));
            }
            Some(value) if !name.is_empty() => set(&mut fields, name, value.clone()),
            _ => {}
        }
    }
    if options.compat("supportsTemperature") == false {
        fields.shift_remove("temperature");
    }
    let asked = options.param(&MAX_TOKENS).and_then(Value::as_u64).filter(|&tokens| tokens > 0);
    let limit = route.output_limit.as_ref().map(|limit| u64::from(limit.tokens));
    if let Some(tokens) = asked.into_iter().chain(limit).min() {
        set(&mut fields, &byok::limit_field(route.dialect, model), tokens);
    }
    match route.dialect {
        Dialect::Completions => derive_completions(&mut fields, model, options),
        Dialect::Responses => derive_responses(&mut fields, model, options),
        Dialect::Messages if options.level(model).is_some_and(|level| level != "off") => {
            // Anthropic rejects a temperature when thinking is on.
            fields.shift_remove("temperature");
        }
        Dialect::Messages => {}
    }
    if options.compat("supportsPromptCacheKey") == true && route.dialect != Dialect::Messages {
        let retention = CacheRetention::of(options);
        if let Some(key) = session_key(options).filter(|_| retention != CacheRetention::None) {
            set(&mut fields, "prompt_cache_key", key);
        }
        if retention == CacheRetention::Long && options.compat("supportsLongCacheRetention") != false {
            set(&mut fields, "prompt_cache_retention", "24h");
        }
    }
    fields
}

fn derive_completions(fields: &mut Fields, model: &Model, options: &Options) {
    if options.compat("supportsUsageInStreaming") != false {
        set(fields, "stream_options", json!({ "include_usage": true }));
    }
    if options.compat("supportsStore") == true {
        set(fields, "store", false);
    }
    let is_schema = fields.get("response_format").is_some_and(|format| format["type"] == "json_schema");
    if is_schema && options.compat("supportsJsonSchemaResponseFormat") == false {
        fields.shift_remove("response_format");
    }
    if let routing @ Value::Object(_) = options.compat("openRouterRouting") {
        set(fields, "provider", routing.clone());
    }
    if let routing @ Value::Object(_) = options.compat("vercelGatewayRouting") {
        set(fields, "providerOptions", json!({ "gateway": routing }));
    }
    if options.compat("zaiToolStream") == true {
        set(fields, "tool_stream", true);
    }

    // Ollama thinks by default, so a model configured not to reason needs an explicit `off`.
    let is_ollama = Api::of(model) == Ok(Api::Ollama);
    let unasked = (is_ollama && model.reasoning == Some(false)).then_some("off");
    let Some(level) = options.level(model).or(unasked) else { return };
    let (thinks, mut effort) = (level != "off", effort(level, options));
    match options.compat("thinkingFormat").as_str() {
        Some("qwen") => return set(fields, "enable_thinking", thinks),
        Some("qwen-chat-template") => return set(fields, TEMPLATE_ARGUMENTS[0], json!({ "enable_thinking": thinks })),
        Some("openrouter") => {
            let reasoning = effort.map_or(json!({ "enabled": thinks }), |effort| json!({ "effort": effort }));
            return set(fields, "reasoning", reasoning);
        }
        Some("together") => {
            set(fields, "reasoning", json!({ "enabled": thinks }));
            effort = effort.filter(|_| options.compat("supportsReasoningEffort") == true);
        }
        _ if is_ollama && !thinks => effort = Some("none".to_owned()),
        _ => {}
    }
    fields.extend(effort.map(|effort| ("reasoning_effort".to_owned(), effort.into())));
}

fn derive_responses(fields: &mut Fields, model: &Model, options: &Options) {
    if options.compat("supportsStore") != false {
        set(fields, "store", false);
    }
    if let Some(effort) = options.level(model).and_then(|level| effort(level, options)) {
        set(fields, "reasoning", json!({ "effort": effort, "summary": "auto" }));
        // The provider stores nothing, so the model's reasoning must be sent back with each call.
        set(fields, "include", json!(["reasoning.encrypted_content"]));
    }
}

/// Maps a think level to the provider's effort: by the user's mapping if there is one, or else to the nearest effort
/// that the model supports.
fn effort(level: &str, options: &Options) -> Option<String> {
    const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
    const USUAL: [&str; 4] = ["low", "medium", "high", "xhigh"];
    let own = options.thinking_level_map.get(level);
    if options.compat("supportsReasoningEffort") == false || own == Some(&Value::Null) {
        return None;
    }
    if let Some(mapped) = options.compat("reasoningEffortMap")[level].as_str().or(own.and_then(Value::as_str)) {
        return Some(mapped.to_owned());
    }
    let listed = options.compat("supportedReasoningEfforts");
    let supported = if listed.is_array() { crate::content::strings(listed) } else { USUAL.into() };
    let rank = EFFORTS.iter().position(|&effort| effort == level).unwrap_or(0);
    let candidates =
        EFFORTS.iter().enumerate().filter(|&(at, effort)| supported.contains(effort) && (at == 0) == (rank == 0));
    candidates.min_by_key(|(at, _)| at.abs_diff(rank)).map(|(_, &effort)| effort.to_owned())
}

fn set(fields: &mut Fields, name: &str, value: impl Into<Value>) {
    fields.insert(name.to_owned(), value.into());
}
