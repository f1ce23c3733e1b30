//! The messages of the stdio protocol. The JSON Schema and the adapter's types are generated from these types, and
//! their doc comments become the descriptions.

mod external;
mod host_calls;
pub mod method;
mod policy;
mod result;
mod route;
mod run;
mod schema;
mod session;
mod status;
mod usage;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::external::*;
pub use self::host_calls::*;
pub use self::method::Method;
pub use self::policy::*;
pub use self::result::*;
pub use self::route::*;
pub use self::run::*;
pub use self::schema::schema;
pub use self::session::*;
pub use self::status::*;
pub use self::usage::*;
use crate::config::Config;
use crate::json;

pub const VERSION: u32 = 1;
pub const MAX_LINE_BYTES: usize = 32 << 20;

/// The params of a call from the host.
///
/// Params that are made of shared parts implement this by parsing each part from the whole object. Serde's `flatten`
/// would lose the name of a wrong field, and cannot pass raw JSON through.
pub trait Params: Sized {
    /// The error names the field at fault.
    fn parse(json: &str) -> Result<Self, String>;
}

impl<T: DeserializeOwned> Params for T {
    fn parse(json: &str) -> Result<Self, String> {
        json::parse(json)
    }
}

/// Refuses an empty value as serde refuses an absent one.
fn require(field: &str, value: &str) -> Result<(), String> {
    if value.is_empty() { Err(format!("missing field `{field}`")) } else { Ok(()) }
}

#[derive(Deserialize, JsonSchema)]
pub struct NoParams {}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InitializeParams {
    pub protocol_version: u32,
    pub config: Option<Config>,
    /// A folder whose `node_modules`, or an ancestor's, may hold the runtime.
    pub plugin_root: Option<String>,
    /// True if the host has the policies enforced on other runtimes too, with the `external/` methods.
    pub polices_other_runtimes: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InitializeResult {
    pub protocol_version: u32,
    pub component: Identity,
}
