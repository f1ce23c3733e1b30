//! The params of `attempt/run`, and the calls that act on a running attempt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::params::{not_blank, params};
use super::{Circumstances, Route};
use crate::config::{Config, InfiniteSessions, Permissions, Share};
use crate::wit::chat;

params! { pub struct RunParams { route: Route, thread: ThreadOptions, turn: TurnInput, circumstances: Circumstances } }

/// The chat, and how its thread is set up.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadOptions {
    /// The chat. The attempts of one chat run in the order in which they arrived.
    #[serde(deserialize_with = "not_blank")]
    pub session_id: String,
    #[serde(deserialize_with = "not_blank")]
    pub workspace_dir: String,
    /// Replaces the runtime's own system prompt.
    pub system_prompt: Option<String>,
    /// The text with which the part of the system prompt begins that differs from chat to chat, after an empty line. A
    /// provider may cache what comes before it for them all.
    pub system_prompt_break: Option<String>,
    pub tools: Option<Vec<Tool>>,
    /// The names of the tools that a tool which `dispatches` can reach, for policies.
    pub nested_tools: Option<Vec<String>>,
    /// True if `policy/choose` gave this model. Otherwise a policy that chooses another refuses the turn.
    pub chosen: Option<bool>,
    /// False withholds the runtime's `ask_user` tool.
    pub ask_user: Option<bool>,
    /// The runtime's hooks that the host answers through `hook/call`.
    pub hooks_config: Option<Vec<String>>,
    /// `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`, as `models/list` gives them. It outranks `thinkLevel`.
    pub reasoning_effort: Option<String>,
    /// OpenClaw's think level.
    pub think_level: Option<String>,
    /// On BYOK, makes the output limit in the model's `params` the caller's own: a reply ends there, where the runtime
    /// would have the model continue, and a summary is not held to it.
    pub stop_at_output_limit: Option<bool>,
    /// Asks for a `call` event as each model call begins and ends.
    pub report_calls: Option<bool>,
    /// Overrides the config.
    pub infinite_session_config: Option<InfiniteSessions>,
    /// Overrides the config.
    pub enable_session_telemetry: Option<bool>,
}

impl ThreadOptions {
    pub fn compaction(&self, config: &Config) -> InfiniteSessions {
        self.infinite_session_config.or(config.infinite_session_config).unwrap_or_default()
    }
}

/// The prompt, and how the turn is stored.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnInput {
    /// Unique among the attempts in flight.
    #[serde(deserialize_with = "not_blank")]
    pub run_id: String,
    /// What the model gets.
    pub prompt: String,
    /// What holds for this prompt and for later ones, such as where the chat takes place. It goes before the prompt,
    /// unless it is what the thread was last told.
    pub standing_context: Option<String>,
    /// The answers that the host shows to nobody, such as `NO_REPLY`.
    pub silent_replies: Option<Vec<String>>,
    /// If the model calls no tool and gives a silent reply, the turn is cut from the thread, so that no later request
    /// pays for it. The transcript keeps it.
    pub forget_if_silent: Option<bool>,
    /// Whether the account's owner reads the answer, and nobody else. Only such a turn gets the notice `quota-low`.
    pub for_owner: Option<bool>,
    /// The user's message as the transcript holds it, where that differs from `prompt`.
    transcript_prompt: Option<String>,
    pub images: Option<Vec<Image>>,
    /// Has the provider make the answer fit a JSON Schema.
    pub response_schema: Option<ResponseSchema>,
    /// The chat before this prompt, or its last turns.
    pub history: Option<Vec<Message>>,
    /// In place of `history`: the key of the last message before this prompt, or "" if it has none.
    pub history_cursor: Option<String>,
    /// What the model reads in place of the history, for a host that chooses or rewrites the earlier messages.
    pub projection: Option<Projection>,
    /// The share of the window's free tokens that a recap may take. 0.7 by default.
    pub recap_share: Option<Share>,
    /// A name that outlives sessions. When it comes with a new `sessionId`, the earlier session's threads are erased.
    pub session_key: Option<String>,
    /// The host's address of the transcript. The shim passes it back unread.
    pub target: Option<Value>,
    pub mirror: Option<Mirror>,
    /// Runs the turn on a thread that is erased afterwards, and stores nothing.
    pub ephemeral: Option<bool>,
    /// Ends the turn with `TIMED_OUT`. 0 means no limit.
    pub timeout_ms: Option<u64>,
    /// Lowers the number of retries after passing faults. With 0, the first fault ends the turn.
    pub max_retries: Option<u32>,
    /// Overrides the config.
    pub permission_policy: Option<Permissions>,
}

/// OpenAI's `json_schema` object.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ResponseSchema {
    name: String,
    schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    strict: Option<bool>,
}

impl TurnInput {
    pub fn is_ephemeral(&self) -> bool {
        self.ephemeral == Some(true)
    }

    /// A one-off completion, such as a title, neither reads nor changes its chat.
    pub fn is_one_off(&self) -> bool {
        self.is_ephemeral() && self.mirror() == Mirror::None
    }

    pub fn mirror(&self) -> Mirror {
        self.mirror.unwrap_or_default()
    }

    pub fn images(&self) -> &[Image] {
        self.images.as_deref().unwrap_or_default()
    }

    /// The user's message as the transcript holds it. A thread finds its place in the transcript by this text.
    pub fn transcript_prompt(&self) -> &str {
        self.transcript_prompt.as_deref().unwrap_or(&self.prompt)
    }
}

/// The host's own version of the chat's earlier messages.
#[derive(Deserialize, JsonSchema)]
pub struct Projection {
    /// Stored with the thread. The thread goes on only if the next turn's projection names it.
    pub id: String,
    /// Earlier ids whose threads may go on, because this projection only adds later turns to theirs.
    #[serde(default)]
    pub continues: Vec<String>,
    /// What a fresh thread gets as its recap.
    pub messages: Vec<Message>,
}

/// Which messages the shim writes to the transcript: `all` by default, or `replies` if the host has stored the prompt.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mirror {
    #[default]
    All,
    Replies,
    None,
}

impl From<Mirror> for chat::Mirror {
    fn from(mirror: Mirror) -> Self {
        match mirror {
            Mirror::All => Self::All,
            Mirror::Replies => Self::Replies,
            Mirror::None => Self::Nothing,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// In base64.
    pub data: String,
    pub mime_type: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Tool {
    pub name: String,
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    #[schemars(with = "Option<Value>")]
    pub parameters: Option<Box<RawValue>>,
    /// Whether it must run alone.
    pub sequential: Option<bool>,
    /// Whether it only finds or calls other tools. Policies then see none of its own calls, and the host must pass each
    /// call that it makes to `policy/check`.
    pub dispatches: Option<bool>,
}

impl Tool {
    pub fn dispatches(&self) -> bool {
        self.dispatches == Some(true)
    }
}

/// A message of the host's transcript.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub role: String,
    #[serde(default)]
    pub content: Value,
    /// The key under which `transcript/append` gave it.
    pub idempotency_key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AbortParams {
    pub run_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PauseParams {
    pub run_id: String,
    /// While this is true, the attempt's `timeoutMs` does not run.
    pub paused: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct AbortResult {
    pub found: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SteerParams {
    pub run_id: String,
    pub text: String,
    pub images: Option<Vec<Image>>,
    /// As in `attempt/run`.
    pub typed: Option<String>,
    /// Takes the place of the fact `time-zone`.
    pub time_zone: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SteerResult {
    /// If false, the turn was over or a policy would refuse the text, and the host must queue the text itself.
    pub accepted: bool,
}
