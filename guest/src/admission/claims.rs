//! Decides which providers this harness accepts.

use super::byok::Api;
use crate::types::{ErrorCode, Failure, Model};

const SUBSCRIPTION: &str = "github-copilot";

/// OpenClaw's own plugins always own these providers, so they are declined even if the host does not say so.
const NATIVE: [&str; 4] = ["openai", "anthropic", "google", "ollama"];

/// The way in which a turn reaches its model.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Subscription,
    Byok,
}

pub fn claim(model: &Model) -> Result<Lane, Failure> {
    let provider = id(model);
    let decline = |message| Err(Failure::new(ErrorCode::UnsupportedProvider, message));
    if provider == SUBSCRIPTION {
        Ok(Lane::Subscription)
    } else if provider.is_empty() {
        decline("the model names no provider; write it as provider/id".to_owned())
    } else if model.owned || NATIVE.contains(&provider.as_str()) {
        decline(format!(
            "provider {provider:?} is owned by another plugin; to reach its endpoint through Copilot, \
             give it an id of your own under models.providers"
        ))
    } else if model.endpoint.is_none() {
        decline(format!("provider {provider:?} has no baseUrl; set one under models.providers"))
    } else {
        Api::of(model).map(|_| Lane::Byok)
    }
}

/// Normalises the provider's id as OpenClaw does.
pub(crate) fn id(model: &Model) -> String {
    model.provider.trim().to_ascii_lowercase()
}
