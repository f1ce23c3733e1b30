//! `initialize`, the first call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::config::Config;

pub const VERSION: u32 = 1;
pub const MAX_LINE_BYTES: usize = 32 << 20;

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
