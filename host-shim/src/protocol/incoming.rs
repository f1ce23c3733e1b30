//! What the host sends: the params of its calls, and its answers to ours.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::model::{Model, name_or_object};
use crate::config::{Auth, Config, GitHubHost, InfiniteSessions, PermissionPolicy};
use crate::secrets::Secret;
use crate::wit::turn;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialize {
    pub protocol_version: u32,
    pub config: Option<Config>,
    pub plugin_root: Option<String>,
}

/// The params of `attempt/run`, and of the calls that take a part of them.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    #[serde(default)]
    pub run_id: String,
    #[serde(default)]
    pub session_id: String,
    pub session_key: Option<String>,
    pub agent_id: String,
    pub agent_dir: Option<String>,
    pub workspace_dir: Option<String>,
    pub prompt: Option<String>,
    transcript_prompt: Option<String>,
    pub images: Option<Vec<Image>>,
    #[serde(default, deserialize_with = "name_or_object")]
    pub model: Option<Model>,
    pub provider_owned: Option<bool>,
    pub resolved_api_key: Option<Secret>,
    pub resolved_api_key_host: Option<GitHubHost>,
    pub auth_profile_id: Option<String>,
    pub system_prompt: Option<String>,
    pub tools: Option<Vec<Tool>>,
    pub ask_user: Option<bool>,
    pub history: Option<Vec<Message>>,
    pub history_cursor: Option<String>,
    pub target: Option<Value>,
    pub mirror: Option<Mirror>,
    pub ephemeral: Option<bool>,
    pub reasoning_effort: Option<String>,
    pub think_level: Option<String>,
    pub timeout_ms: Option<u64>,
    pub hooks_config: Option<Vec<String>>,
    pub instructions: Option<String>,
    pub auth: Option<Auth>,
    pub copilot_home: Option<String>,
    pub permission_policy: Option<PermissionPolicy>,
    pub infinite_session_config: Option<InfiniteSessions>,
    pub enable_session_telemetry: Option<bool>,
}

impl Attempt {
    /// A one-off completion touches nothing of its chat's.
    pub fn is_one_off(&self) -> bool {
        self.ephemeral == Some(true) && self.mirror == Some(Mirror::None)
    }

    pub fn is_incognito(&self) -> bool {
        self.ephemeral == Some(true) && !self.is_one_off()
    }

    /// The user's message as the transcript holds it, which is also how a thread finds its place there.
    pub fn stored_prompt(&self) -> &str {
        self.transcript_prompt.as_deref().or(self.prompt.as_deref()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mirror {
    #[default]
    All,
    Replies,
    None,
}

impl From<Mirror> for turn::Mirror {
    fn from(mirror: Mirror) -> Self {
        match mirror {
            Mirror::All => Self::All,
            Mirror::Replies => Self::Replies,
            Mirror::None => Self::Nothing,
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub data: String,
    pub mime_type: String,
}

#[derive(Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: Option<String>,
    pub parameters: Option<Box<RawValue>>,
    pub sequential: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub role: String,
    #[serde(default)]
    pub content: Value,
    pub idempotency_key: Option<String>,
}

#[derive(Deserialize)]
pub struct History {
    pub messages: Vec<Message>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolOutput {
    #[serde(default)]
    pub content: Value,
    pub is_error: Option<bool>,
    pub details: Option<Value>,
    pub terminate: Option<bool>,
    pub invalid_arguments: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub run_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Steer {
    pub run_id: String,
    pub text: String,
    pub images: Option<Vec<Image>>,
}

#[derive(Deserialize)]
pub struct Swap {
    pub path: String,
}
