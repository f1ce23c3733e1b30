//! Finds the user's settings that have no effect on this harness, so that doctor and the log can name them.

use super::fields::{self, EXTRA_BODY, MAX_TOKENS, PARALLEL_CALLS, SAMPLING, TEMPLATE_ARGUMENTS};
use crate::admission::Dialect;
use crate::admission::byok::Api;
use crate::admission::claims::{self, Lane};
use crate::bindings::wit::provider::UnmetSetting;
use crate::options::Options;
use crate::types::{Model, ModelOptions};

/// OpenClaw applies these params itself, before it chooses a runtime.
const HOST_PARAMS: [&str; 1] = ["thinking"];
const CACHE_PARAMS: [&str; 2] = ["cacheRetention", "cacheControlTtl"];

const UNMET_COMPAT: [(&str, &str); 2] = [
    ("supportsResponsesContinuation", "each request carries the whole conversation"),
    ("requiresOpenAiAnthropicToolPayload", "tools go in the shape of the provider's api"),
];

pub fn unmet(model: &Model, given: &ModelOptions) -> Vec<UnmetSetting> {
    let options = Options::from(given);
    let mut unmet = Vec::new();
    let mut add = |message: String, advice: &str| unmet.push(UnmetSetting { message, advice: advice.to_owned() });
    let api = Api::of(model).ok().filter(|_| claims::claim(model) == Ok(Lane::Byok));

    let params = options.params.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let ignored = params.map(|(key, _)| key.as_str()).filter(|key| !applies(key, api));
    let ignored = ignored.map(|key| format!("params.{key}")).collect::<Vec<_>>().join(", ");
    let Some(api) = api else {
        let advice = "To control a request, run the model on a key of your own.";
        if !ignored.is_empty() {
            add(format!("{ignored}: not sent, as the Copilot runtime makes a subscription's requests itself"), advice);
        }
        if given.timeout_ms.is_some() {
            add("timeoutSeconds: not applied on a subscription".to_owned(), "Set the plugin's stallTimeoutMs.");
        }
        return unmet;
    };

    if !ignored.is_empty() {
        let advice = match api.dialect() {
            Dialect::Completions => "If the provider takes such a field, put it in params.extra_body.",
            Dialect::Responses | Dialect::Messages => "Remove it, or leave this model on OpenClaw's own runtime.",
        };
        add(format!("{ignored}: not sent to this kind of endpoint"), advice);
    }
    let context_size = options.param(&["num_ctx"]).and_then(|size| size.as_u64());
    if let Some(size) = context_size.or(model.context_tokens.or(model.context_window).map(u64::from))
        && api == Api::Ollama
    {
        add(
            format!("a context size of {size} (num_ctx): Ollama's /v1 route takes none, and cuts prompts to its own"),
            &format!("Start Ollama with OLLAMA_CONTEXT_LENGTH={size}, or set num_ctx in the model's Modelfile."),
        );
    }
    for (key, why) in UNMET_COMPAT.into_iter().filter(|(key, _)| options.compat(key) == true) {
        add(format!("compat.{key}: not applied, as {why}"), "If the provider needs it, use OpenClaw's own runtime.");
    }
    if given.has_local_service {
        add("localService: the server is not started for a turn".to_owned(), "Start it yourself.");
    }
    unmet
}

/// Whether the param `key` has an effect. `api` is none on a subscription.
fn applies(key: &str, api: Option<Api>) -> bool {
    let on_route = |api: Api| {
        let dialect = api.dialect();
        let is_sampling = |(spellings, names): &(&[&str], [&str; 3])| {
            spellings.contains(&key) && !names[fields::dialect_index(dialect)].is_empty()
        };
        SAMPLING.iter().any(is_sampling)
            || MAX_TOKENS.contains(&key)
            || CACHE_PARAMS.contains(&key)
            || PARALLEL_CALLS.contains(&key) && dialect != Dialect::Messages
            || [EXTRA_BODY, TEMPLATE_ARGUMENTS].as_flattened().contains(&key) && dialect == Dialect::Completions
            // `unmet` reports `num_ctx` separately, with its own advice.
            || key == "num_ctx" && api == Api::Ollama
    };
    HOST_PARAMS.contains(&key) || api.is_some_and(on_route)
}
