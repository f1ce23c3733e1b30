//! The calls that the host makes between turns: compacting, resetting, warming a runtime and listing models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::params::{not_blank, params};
use super::{Agent, AttemptError, Circumstances, Route, ThreadOptions, Usage};
use crate::wit::chat;

params! { pub struct CompactParams { route: Route, thread: ThreadOptions, request: CompactRequest, circumstances: Circumstances } }

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompactRequest {
    /// Lets `attempt/abort` end the compaction.
    pub run_id: Option<String>,
    /// Ends the compaction with `TIMED_OUT`. 0 means no limit.
    pub timeout_ms: Option<u64>,
    /// What the summary should concentrate on.
    pub instructions: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompactResult {
    pub compacted: bool,
    #[serde(flatten)]
    pub summary: Option<Summary>,
    /// Why the next turn gets a fresh thread with a recap, in place of a summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fresh_thread: Option<String>,
    /// Why there was nothing to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<SkipReason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<AttemptError>,
    /// Absent if no model call reported any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub tokens_removed: i64,
    pub messages_removed: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_after: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    MissingThreadBinding,
    StaleThreadBinding,
    NothingToCompact,
}

impl From<chat::SkipReason> for SkipReason {
    fn from(reason: chat::SkipReason) -> Self {
        match reason {
            chat::SkipReason::MissingThreadBinding => Self::MissingThreadBinding,
            chat::SkipReason::StaleThreadBinding => Self::StaleThreadBinding,
            chat::SkipReason::NothingToCompact => Self::NothingToCompact,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ForgetResult {
    /// False if the thread holds no turn that can be cut.
    pub found: bool,
}

params! { pub struct ResetParams { agent: Agent, chat: SessionRef } }

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionRef {
    #[serde(deserialize_with = "not_blank")]
    pub session_id: String,
    /// Its name in a `lineage`.
    pub chat: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ResetResult {
    /// Always false.
    pub compacted: bool,
}

params! { pub struct RetainParams { agent: Agent, live: LiveSessions } }

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LiveSessions {
    /// Every chat that the host still has, of all the agents that may share this one's home.
    pub session_ids: Vec<String>,
    /// When the host began to make the list, in milliseconds since 1970. A chat that was used since is kept.
    pub listed_at: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct RetainResult {
    /// How many chats were erased.
    pub erased: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct WarmResult {
    pub warmed: bool,
    /// Why no runtime was warmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct PromptLimit {
    /// The most tokens that a request may hold. Null if the model's settings do not say.
    pub tokens: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct ModelList {
    pub models: Vec<ListedModel>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedModel {
    pub id: String,
    pub name: String,
    /// How many premium requests a prompt counts as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<f64>,
    /// False if the account's policy forbids the model.
    pub enabled: bool,
    /// The tokens of a request and its answer together. `auto` has no limits of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// The most tokens that a request may hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vision: Option<bool>,
    /// The values that `reasoningEffort` may have. Absent if the model takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_efforts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
}

/// AI credits for a million tokens.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}
