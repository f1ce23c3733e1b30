//! Whose call it is, on which model and with which credential.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::params::params;
use crate::config::{Auth, GitHubHost};
use crate::secrets::Secret;

params! {
    /// An agent, a model and the credential that the host chose.
    pub struct Route { agent: Agent, choice: ModelChoice }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    #[serde(rename = "agentId")]
    pub id: String,
    /// The agent's state folder.
    #[serde(rename = "agentDir")]
    pub dir: Option<String>,
    /// Overrides the config.
    pub copilot_home: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelChoice {
    /// `provider/id`, or the model with its endpoint.
    #[serde(deserialize_with = "name_or_object")]
    #[schemars(schema_with = "name_or_object_schema")]
    pub model: Model,
    /// True when another plugin owns the provider id.
    pub provider_owned: Option<bool>,
    /// A GitHub token or the provider's key, depending on the model's provider.
    pub resolved_api_key: Option<Secret>,
    /// The GitHub host that issued `resolvedApiKey`. The key is refused if `githubHost` names another.
    pub resolved_api_key_host: Option<GitHubHost>,
    /// The auth profile that `resolvedApiKey` came from.
    pub auth_profile_id: Option<String>,
    /// Overrides the config.
    pub auth: Option<Auth>,
}

/// A null value asks that the header is not sent at all.
pub type Headers = BTreeMap<String, Option<Secret>>;

/// A model and its endpoint. The fields mean what they do in OpenClaw's config.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub provider: String,
    pub id: String,
    /// `openai-responses` by default.
    pub api: Option<String>,
    // A secret, since its query may hold one.
    pub base_url: Option<Secret>,
    pub headers: Option<Headers>,
    pub request: Option<RequestSettings>,
    pub auth_header: Option<bool>,
    pub context_window: Option<u32>,
    pub context_tokens: Option<u32>,
    pub max_tokens: Option<u32>,
    pub input: Option<Vec<String>>,
    pub reasoning: Option<bool>,
    /// What a call costs. A subscription's is ignored.
    pub cost: Option<Cost>,
    /// Any value says that the provider has a local service.
    #[schemars(with = "Option<Value>")]
    pub local_service: Option<IgnoredAny>,
    // Only the guest reads inside the remaining fields, so a new setting needs no new shim.
    #[serde(default)]
    pub compat: Value,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub thinking_level_map: Value,
    #[serde(default)]
    pub timeout_seconds: Value,
    /// Request fields that the host built. They replace those that `params`, `compat` and the think level would give.
    #[serde(default)]
    pub request_fields: Value,
}

impl Model {
    /// From `provider/id`.
    pub fn named(name: &str) -> Self {
        let (provider, id) = name.split_once('/').unwrap_or(("", name));
        Self { provider: provider.to_owned(), id: id.to_owned(), ..Self::default() }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    #[serde(flatten)]
    pub rates: Rates,
    #[serde(default)]
    pub tiered_pricing: Vec<Tier>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// The rates of a call whose prompt has at least as many tokens as the first number of `range`.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Tier {
    #[serde(flatten)]
    pub rates: Rates,
    pub range: Vec<Option<f64>>,
}

/// A provider's `request` block.
#[derive(Deserialize, JsonSchema)]
pub struct RequestSettings {
    pub headers: Option<Headers>,
    pub auth: Option<RequestAuth>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "mode", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum RequestAuth {
    ProviderDefault,
    AuthorizationBearer { token: Secret },
    Header { header_name: String, prefix: Option<String>, value: Secret },
}

/// Unlike an untagged enum, this keeps the name of a wrong field in the error.
fn name_or_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Model, D::Error> {
    struct Visitor;
    impl<'de> de::Visitor<'de> for Visitor {
        type Value = Model;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("\"provider/id\" or a model object")
        }

        fn visit_str<E>(self, name: &str) -> Result<Model, E> {
            Ok(Model::named(name))
        }

        fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Model, A::Error> {
            Model::deserialize(MapAccessDeserializer::new(map))
        }
    }
    deserializer.deserialize_any(Visitor)
}

fn name_or_object_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Model>()] })
}

/// The credential that a route's turns would use.
#[derive(Serialize, JsonSchema)]
pub struct Account {
    /// Where it comes from, such as `env:GH_TOKEN`.
    pub label: String,
    /// It changes with the secret, which it does not reveal. Null for a login.
    pub version: Option<String>,
}
