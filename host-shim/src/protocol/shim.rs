//! The calls about the shim itself: `initialize`, `status`, `policy/reload` and `component/swap`.

use std::collections::{BTreeMap, VecDeque};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Identity, Usage};
use crate::config::{Config, PolicyMode};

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

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub pid: u32,
    /// The shim's version.
    pub version: &'static str,
    /// Null on a system that does not report it.
    pub rss_bytes: Option<u64>,
    /// How many attempts are running or waiting.
    pub attempts: usize,
    #[serde(flatten)]
    pub components: SlotStatus,
    /// In the order of the config.
    pub policies: Vec<PolicyStatus>,
    pub runtimes: Vec<RuntimeStatus>,
    /// Oldest first.
    pub recent_errors: VecDeque<RecentError>,
    /// By agent, since the shim started.
    pub usage: BTreeMap<String, AgentUsage>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeStatus {
    pub pid: u32,
    /// Null until the runtime has answered the handshake.
    pub version: Option<String>,
    pub agent_id: String,
    pub home: String,
    /// `useLoggedInUser`, `gitHubToken` or `byok`.
    pub auth_mode: &'static str,
    pub profile_id: Option<String>,
    pub rss_bytes: Option<u64>,
    /// The threads that are attached to it.
    #[schemars(with = "Vec<String>")]
    pub threads: Vec<Uuid>,
    /// How many attempts are using it.
    pub busy: usize,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecentError {
    /// In milliseconds since the Unix epoch.
    pub at: u64,
    pub run_id: String,
    pub agent_id: String,
    pub code: &'static str,
    pub message: String,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct AgentUsage {
    pub turns: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Serialize, JsonSchema)]
pub struct PolicyList {
    pub policies: Vec<PolicyStatus>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    pub name: String,
    /// `stock`, or the path of its file.
    pub source: String,
    /// The digest of the code that serves new turns.
    pub sha256: String,
    pub mode: PolicyMode,
    /// Its decisions since the shim started, by their outcome.
    pub counts: BTreeMap<&'static str, u64>,
    /// The time that those took, with starting the instances and writing the audit.
    pub busy_micros: f64,
    /// Why the file that is there now is not the one that serves.
    pub last_refusal: Option<RefusedSwap>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlotStatus {
    /// The component that serves new attempts.
    pub component: Identity,
    /// `embedded`, or the path of its file.
    pub component_source: String,
    /// Components that were swapped out and are still running a turn.
    pub draining: Vec<Identity>,
    pub last_refusal: Option<RefusedSwap>,
    pub last_rollback: Option<Rollback>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RefusedSwap {
    pub path: String,
    pub reason: String,
}

/// A return to an earlier component. Both are given by their digests.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Rollback {
    pub from: String,
    pub to: String,
    pub reason: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct SwapParams {
    /// The component's file.
    pub path: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "SwapResult")]
pub struct Swapped {
    pub component: Identity,
    /// The fields of `component` again.
    #[serde(flatten)]
    pub identity: Identity,
    /// Whether a restart would load the same bytes.
    pub persistent: bool,
    /// How to keep a component that is not persistent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// How long it took to check and compile the file.
    pub prepare_ms: f64,
    /// How long new attempts were held up.
    pub pause_micros: f64,
}
