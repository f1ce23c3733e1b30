//! `status`: what the shim says about itself.

use std::collections::{BTreeMap, VecDeque};

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::{PolicyStatus, SlotStatus, Usage};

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
