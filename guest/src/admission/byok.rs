//! Maps a custom provider's settings to the URL, dialect, key header and limits of its model calls.

use crate::bindings::wit::admission::{Dialect, KeyHeader, OutputLimit, Route};
use crate::types::{Endpoint, ErrorCode, Failure, Model};
use crate::window::{output_limit, prompt_limit};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Api {
    Responses,
    Completions,
    Ollama,
    Azure,
    Anthropic,
}

impl Api {
    const NAMES: [(&str, Self); 5] = [
        ("openai-responses", Self::Responses),
        ("openai-completions", Self::Completions),
        ("ollama", Self::Ollama),
        ("azure-openai-responses", Self::Azure),
        ("anthropic-messages", Self::Anthropic),
    ];

    pub(crate) fn of(model: &Model) -> Result<Self, Failure> {
        let Some(name) = model.api.as_deref().map(str::trim).filter(|name| !name.is_empty()) else {
            return Ok(Self::Responses);
        };
        let known = Self::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        known.map(|&(_, api)| api).ok_or_else(|| {
            let names = Self::NAMES.map(|(name, _)| name).join(", ");
            Failure::new(ErrorCode::UnsupportedProvider, format!("api {name:?} is not supported; use one of {names}"))
        })
    }

    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::Responses | Self::Azure => Dialect::Responses,
            Self::Completions | Self::Ollama => Dialect::Completions,
            Self::Anthropic => Dialect::Messages,
        }
    }
}

pub fn locate(model: &Model) -> Result<Route, Failure> {
    let api = Api::of(model)?;
    let endpoint = model
        .endpoint
        .as_ref()
        .ok_or_else(|| Failure::new(ErrorCode::UnsupportedProvider, "the provider has no baseUrl"))?;
    let dialect = api.dialect();
    let key_header = match api {
        Api::Azure if !model.bearer => KeyHeader::ApiKey,
        Api::Anthropic if !model.bearer => KeyHeader::XApiKey,
        _ => KeyHeader::Bearer,
    };
    Ok(Route {
        dialect,
        url: format!("{}{}", endpoint.origin, path(api, endpoint)),
        key_header,
        prompt_limit: prompt_limit(model, None),
        output_limit: output_limit(model).map(|tokens| OutputLimit { field: limit_field(dialect, model), tokens }),
    })
}

/// Builds the path of a model call. Users often include part of that path in the base URL, so it is stripped first.
pub(crate) fn path(api: Api, endpoint: &Endpoint) -> String {
    let base = |suffixes: &[&str]| {
        let typed = endpoint.path.trim_end_matches('/');
        suffixes.iter().fold(typed, |path, suffix| path.strip_suffix(suffix).unwrap_or(path))
    };
    match api {
        Api::Responses => format!("{}/responses", base(&["/responses"])),
        Api::Completions => format!("{}/chat/completions", base(&["/chat/completions"])),
        Api::Ollama => format!("{}/v1/chat/completions", base(&["/chat/completions", "/v1", "/api"])),
        Api::Anthropic => format!("{}/v1/messages", base(&["/messages", "/v1"])),
        Api::Azure => {
            let root = base(&["/responses", "/v1", "/openai"]);
            // Azure does not serve the Responses API under a deployment's path. The model's id names the deployment.
            let root = root.split_once("/openai/deployments/").map_or(root, |(root, _)| root);
            let dated = endpoint.api_version.as_deref().is_some_and(|version| version.starts_with("20"));
            let version = if dated && !base(&["/responses"]).ends_with("/v1") { "" } else { "/v1" };
            format!("{root}/openai{version}/responses")
        }
    }
}

pub(crate) fn limit_field(dialect: Dialect, model: &Model) -> String {
    // OpenAI's reasoning models reject `max_tokens`, but many compatible servers accept no other field.
    let origin = model.endpoint.as_ref().map_or("", |endpoint| &endpoint.origin);
    let is_openai = ["//api.openai.com", ".azure.com"].iter().any(|host| origin.ends_with(host));
    match (dialect, model.max_tokens_field.as_deref()) {
        (Dialect::Responses, _) => "max_output_tokens",
        (Dialect::Completions, Some(field)) => field,
        (Dialect::Completions, None) if is_openai => "max_completion_tokens",
        (Dialect::Completions | Dialect::Messages, _) => "max_tokens",
    }
    .to_owned()
}
