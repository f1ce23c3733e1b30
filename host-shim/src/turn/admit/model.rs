//! The model as the guest may see it: with a fingerprint in place of every secret.

use serde_json::{Value, json};
use url::Url;

use crate::failure::{ErrorCode, Result};
use crate::protocol::{Headers, Model, ModelChoice, ThreadOptions};
use crate::secrets::{Secret, fingerprint};
use crate::wit::types::{self, Endpoint, ModelOptions};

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
    let pairs = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let both = url.query_pairs().chain(pairs.map(|(name, value)| (name.into(), value.into())));
    both.filter(|(name, _)| name != "api-version").map(|(_, value)| Secret::new(&value)).collect()
}

pub fn model_options(model: &Model, thread: &ThreadOptions) -> ModelOptions {
    let json = |value: &Value| (!value.is_null()).then(|| value.to_string());
    let timeout = model.timeout_seconds.as_f64().filter(|&seconds| seconds > 0.0);
    ModelOptions {
        compat: json(&model.compat),
        params: json(&model.params),
        thinking_level_map: json(&model.thinking_level_map),
        request_fields: json(&model.request_fields),
        timeout_ms: timeout.map(|seconds| (seconds * 1000.0) as u32),
        // The guest learns only that there is one, since its command and environment may hold secrets.
        has_local_service: model.local_service.is_some(),
        think_level: thread.think_level.clone(),
        reasoning_effort: thread.reasoning_effort.clone(),
        session_id: thread.session_id.clone(),
        stops_at_output_limit: thread.stop_at_output_limit == Some(true),
    }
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
            api_version: url.query_pairs().find(|(name, _)| name == "api-version").map(|(_, value)| value.into()),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_positive_number_of_seconds_is_a_timeout() {
        for (timeout_seconds, ms) in
            [(json!(null), None), (json!(1.5), Some(1500)), (json!("soon"), None), (json!(0), None)]
        {
            let model = Model { timeout_seconds, ..Model::default() };
            assert_eq!(model_options(&model, &ThreadOptions::default()).timeout_ms, ms);
        }
    }
}
