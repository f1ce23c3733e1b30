//! A model and its endpoint, in OpenClaw's terms.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, IgnoredAny};
use serde_json::Value;

use crate::secrets::Secret;

/// Every header that a dialect may carry its key in.
const KEY_HEADERS: [&str; 3] = ["authorization", "api-key", "x-api-key"];

/// A null takes a header away.
type Headers = BTreeMap<String, Option<Secret>>;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub api: Option<String>,
    /// A secret, since its query may hold one.
    pub base_url: Option<Secret>,
    pub headers: Option<Headers>,
    request: Option<Request>,
    pub auth_header: Option<bool>,
    pub context_window: Option<u32>,
    pub context_tokens: Option<u32>,
    pub max_tokens: Option<u32>,
    pub input: Option<Vec<String>>,
    pub reasoning: Option<bool>,
    pub local_service: Option<IgnoredAny>,
    // Only the guest reads inside these, so a new setting needs no new shim.
    #[serde(default)]
    pub compat: Value,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub thinking_level_map: Value,
    #[serde(default)]
    pub timeout_seconds: Value,
    #[serde(default)]
    pub request_fields: Value,
}

impl Model {
    pub fn named(name: &str) -> Self {
        let (provider, id) = name.split_once('/').unwrap_or(("", name));
        Self { provider: provider.to_owned(), id: id.to_owned(), ..Self::default() }
    }

    /// A host that does not say is taken at its word when it sends an image.
    pub fn sees_images(&self) -> bool {
        self.input.as_ref().is_none_or(|kinds| kinds.iter().any(|kind| kind == "image"))
    }

    /// Leaves all headers in `headers`, named in lower case. Gives the credential that replaces the key, if one does.
    pub fn fold_headers(&mut self) -> Option<Secret> {
        let Request { headers, auth } = self.request.take().unwrap_or_default();
        let credential = auth.and_then(RequestAuth::into_header);
        let mut all: Vec<_> = self.headers.take().into_iter().chain(headers).flatten().collect();
        if let Some((name, prefix, secret)) = &credential {
            all.extend(KEY_HEADERS.map(|name| (name.to_owned(), None)));
            all.push((name.clone(), Some(Secret::new(&format!("{prefix}{}", secret.expose())))));
        }
        self.headers = Some(all.into_iter().map(|(name, value)| (name.trim().to_ascii_lowercase(), value)).collect());
        credential.map(|(.., secret)| secret)
    }
}

/// A provider's `request` block, which outranks its `headers` and its key.
#[derive(Clone, Default, Deserialize)]
struct Request {
    headers: Option<Headers>,
    auth: Option<RequestAuth>,
}

#[derive(Clone, Deserialize)]
#[serde(tag = "mode", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum RequestAuth {
    ProviderDefault,
    AuthorizationBearer { token: Secret },
    Header { header_name: String, prefix: Option<String>, value: Secret },
}

impl RequestAuth {
    /// The header's name, what stands before the secret, and the secret. OpenClaw ignores a blank one too.
    fn into_header(self) -> Option<(String, String, Secret)> {
        match self {
            Self::ProviderDefault => None,
            Self::AuthorizationBearer { token } => Some(("authorization".to_owned(), "Bearer ".to_owned(), token)),
            Self::Header { header_name, prefix, value } => {
                Some((header_name, prefix.unwrap_or_default().trim().to_owned(), value))
            }
        }
        .filter(|(.., secret)| !secret.expose().is_empty())
    }
}

/// Unlike an untagged enum, this keeps the name of a wrong field in the error.
pub(super) fn name_or_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Model>, D::Error> {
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
    deserializer.deserialize_any(Visitor).map(Some)
}
