//! Shapes a request. Only the conversation is kept from the runtime's. Every other field comes from the user's settings.

use serde_json::Value;

use super::body::Body;
use super::fields::{self, Fields, LIMIT_FIELDS};
use super::json::Object;
use super::{caching, completions, history, messages, responses};
use crate::admission::{Dialect, Route};
use crate::bindings::wit::provider::Setup;
use crate::options::Options;
use crate::{content, tokens};

/// The headers of the runtime's request that are forwarded. `x-initiator` is the only Copilot-specific one, and is kept
/// because proxies in front of Copilot bill by it.
const KEPT_HEADERS: [&str; 6] =
    ["content-type", "accept", "user-agent", "anthropic-version", "anthropic-beta", "x-initiator"];

/// The values of `tool_choice` that the runtime sends by default. It uses `validated` for Gemini, and only GitHub's
/// service accepts that.
const DEFAULT_TOOL_CHOICES: [&str; 2] = ["auto", "validated"];

/// Providers refuse these fields in a request without tools, such as the one that asks for a title.
const TOOL_FIELDS: [&str; 2] = ["tool_choice", "parallel_tool_calls"];

pub fn headers(mut headers: Vec<(String, String)>, dialect: Dialect, options: &Options) -> Vec<(String, String)> {
    headers.retain(|(name, _)| KEPT_HEADERS.contains(&name.as_str()));
    headers.extend(caching::session_headers(dialect, options));
    headers
}

pub fn shape(body: &mut Body, held_bytes: u64, setup: &Setup, options: &Options) {
    let Setup { model, route, .. } = setup;
    let fields = fields::of(model, route, options);
    history::normalize(&mut body.fields);
    match route.dialect {
        Dialect::Completions => completions::shape(body, model, options),
        Dialect::Responses => responses::shape(body, options),
        Dialect::Messages => messages::shape(body, model, options, &fields),
    }
    shape_tools(body, options);
    add_fields(body, fields);
    if let (Dialect::Completions, Some(window), Some(prompt_limit)) =
        (route.dialect, model.context_window, route.prompt_limit)
    {
        fit_to_window(body, held_bytes, window, prompt_limit);
    }
    if setup.is_compaction {
        free_summary(&mut body.fields, route, options);
    }
}

fn shape_tools(body: &mut Body, options: &Options) {
    if options.compat("supportsTools") == false {
        body.tools.clear();
    }
    let unsupported = content::strings(options.compat("unsupportedToolSchemaKeywords"));
    if !unsupported.is_empty() {
        body.tools.iter_mut().for_each(|tool| tool.remove_keywords(&unsupported));
    }
    let choice = &body.fields["tool_choice"];
    let is_default = choice.as_str().or(choice["type"].as_str()).is_some_and(|it| DEFAULT_TOOL_CHOICES.contains(&it));
    if is_default || choice.is_null() || body.tools.is_empty() {
        body.fields.remove("tool_choice");
    }
}

fn add_fields(body: &mut Body, fields: Fields) {
    let replaces_tools = fields.contains_key("tools");
    for (name, value) in fields {
        // The runtime's own `tool_choice`, such as `none` for a compaction, outranks the user's.
        if !TOOL_FIELDS.contains(&name.as_str()) || !body.tools.is_empty() && !body.fields.has(&name) {
            body.fields.set(&name, value);
        }
    }
    if replaces_tools {
        body.tools.clear();
    }
}

/// OpenAI-compatible servers refuse a request whose prompt and output limit together exceed the window. The prompt
/// limit reserves at most half of the window, so a larger output limit must shrink as the prompt grows.
fn fit_to_window(body: &mut Body, held_bytes: u64, window: u32, prompt_limit: u32) {
    let reserved = u64::from(window.saturating_sub(prompt_limit));
    let larger = |field| Some((field, body.fields[field].as_u64().filter(|&limit| limit > reserved)?));
    let Some((field, limit)) = LIMIT_FIELDS.into_iter().find_map(larger) else { return };
    let room = u64::from(window).saturating_sub(tokens::at_most(body.to_json().len() as u64 + held_bytes));
    body.fields.set(field, room.clamp(reserved, limit));
}

/// Takes out what was meant for the turn's answer. It would cut or deform the summary, which replaces the chat.
fn free_summary(request: &mut Value, route: &Route, options: &Options) {
    for field in ["stop", "stop_sequences", "response_format"] {
        request.remove(field);
    }
    if let Some(text) = request.get_mut("text") {
        text.remove("format");
    }
    if options.stops_at_output_limit {
        for field in LIMIT_FIELDS {
            request.remove(field);
        }
        match &route.output_limit {
            Some(limit) => request.set(&limit.field, limit.tokens),
            None if route.dialect == Dialect::Messages => request.set("max_tokens", messages::RUNTIME_MAX_TOKENS),
            None => {}
        }
    }
}
