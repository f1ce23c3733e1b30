//! Digests of the settings that a thread is tied to. They are stored, so any change starts every chat afresh.

use serde_json::json;

use crate::admission::byok::{self, Api};
use crate::admission::{Admitted, Dialect, claims};
use crate::bindings::wit::chat::{Setup, TextPolicies};
use crate::digest;

pub struct Keys {
    pub model: String,
    /// Leaves out which model it is.
    pub account: String,
}

impl Keys {
    pub fn of(Setup { model, admitted, workspace, text_policies, .. }: &Setup) -> Self {
        let Admitted { account, route, accepts_images } = admitted;
        let endpoint = match (route, Api::of(model), &model.endpoint) {
            (Some(_), Ok(api), Some(endpoint)) => {
                json!([endpoint.origin, byok::path(api, endpoint), endpoint.api_version])
            }
            _ => json!(null),
        };
        let key =
            |id| digest::hex(&json!([claims::id(model), id, endpoint, workspace, account.pool_key]).to_string(), 32);
        let policies = if let TextPolicies::Enforced(digest) = text_policies { digest.as_str() } else { "" };
        // A thread may hold images, and reasoning in a form that only its own dialect takes back.
        let dialect = route.as_ref().map(|route| match route.dialect {
            Dialect::Completions => 0,
            Dialect::Responses => 1,
            Dialect::Messages => 2,
        });
        Self {
            model: key(model.id.as_str()) + policies,
            account: digest::hex(&json!([key(""), policies, dialect, accepts_images]).to_string(), 64),
        }
    }
}
