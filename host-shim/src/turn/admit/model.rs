//! The model as the guest may see it: with a fingerprint in place of every secret.

use serde_json::json;
use url::Url;

use crate::failure::{ErrorCode, Result};
use crate::protocol::{Headers, Model, ModelChoice, ThreadOptions};
use crate::secrets::{Secret, fingerprint};
use crate::wit::shaping::Facts;
use crate::wit::types::{self, Endpoint};

/// None if the model has none, or a blank one.
pub fn base_url(model: &Model) -> Result<Option<Url>> {
    let Some(typed) = model.base_url.as_ref().map(Secret::expose).filter(|typed| !typed.is_empty()) else {
        return Ok(None);
    };
    let why = match Url::parse(typed) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(Some(url)),
        Ok(_) => "it does not start with https://".to_owned(),
        Err(error) => error.to_string(),
    };
    let provider = &model.provider;
    Err(ErrorCode::EndpointRefused.because(format_args!(
        "the baseUrl of provider {provider:?} is not a URL such as https://api.example.com/v1: {why}"
    )))
}

/// The values in the query, both decoded and as they are sent, since a provider may echo either.
pub fn query_secrets(url: &Url) -> Vec<Secret> {
    let as_sent = url
        .query()
        .unwrap_or_default()
        .split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.into(), value.into()));
    url.query_pairs()
        .chain(as_sent)
        .filter(|(name, _)| name != "api-version")
        .map(|(_, value)| Secret::new(&value))
        .collect()
}

/// What the guest is told besides the fields of its `model` record.
pub fn facts(model: &Model, thread: &ThreadOptions) -> Facts {
    let facts = [
        ("compat", &model.compat),
        ("params", &model.params),
        ("thinkingLevelMap", &model.thinking_level_map),
        ("timeoutSeconds", &model.timeout_seconds),
        ("requestFields", &model.request_fields),
        // The guest learns only that there is one, since its command and environment may hold secrets.
        ("localService", &json!(model.local_service.map(|_| true))),
        ("thinkLevel", &json!(thread.think_level)),
        ("reasoningEffort", &json!(thread.reasoning_effort)),
        ("sessionId", &json!(thread.session_id)),
    ];
    facts.iter().filter(|(_, fact)| !fact.is_null()).map(|&(name, fact)| (name.to_owned(), fact.to_string())).collect()
}

pub fn mask(choice: &ModelChoice, base_url: Option<&Url>, headers: &Headers) -> Result<types::Model> {
    let model = &choice.model;
    if model.id.trim().is_empty() {
        return Err(ErrorCode::InvalidRequest.because("the model has no id; write it as provider/id"));
    }
    let endpoint = base_url.map(|url| {
        let headers: Vec<_> = headers.iter().map(|(name, value)| (name, value.as_ref().map(Secret::expose))).collect();
        Endpoint {
            origin: url.origin().ascii_serialization(),
            path: url.path().to_owned(),
            api_version: url
                .query_pairs()
                .find(|(name, _)| name == "api-version")
                .map(|(_, version)| version.into_owned()),
            extras_fingerprint: fingerprint(&json!([url.query(), headers]).to_string()),
        }
    });
    Ok(types::Model {
        provider: model.provider.trim().to_owned(),
        id: model.id.trim().to_owned(),
        owned: choice.provider_owned == Some(true),
        api: model.api.clone(),
        endpoint,
        bearer: model.auth_header == Some(true),
        context_window: model.context_window,
        context_tokens: model.context_tokens,
        max_tokens: model.max_tokens,
        max_tokens_field: model.compat["maxTokensField"].as_str().map(str::to_owned),
        reasoning: model.reasoning,
    })
}
