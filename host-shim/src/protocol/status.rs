//! `status` and `component/swap`: what the shim says about itself.

use std::collections::{BTreeMap, VecDeque};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{PolicyStatus, Usage};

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

/// Identifies a component.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Component")]
pub struct Identity {
    /// The version of the WIT package that it was built against.
    pub version: String,
    /// The digest of its file.
    pub sha256: String,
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
