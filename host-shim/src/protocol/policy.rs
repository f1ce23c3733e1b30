//! The messages by which policies rule on a tool call, choose a model and follow outside text.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::params::{not_blank, params};
use super::{Agent, Model, ToolCall};

params! {
    /// A call that the host is about to run on behalf of a tool that `dispatches`.
    pub struct CheckParams { call: ToolCall }
}

params! {
    /// What a call that passed `policy/check` has returned.
    pub struct ResultParams { call: ToolCall, result: NestedResult }
}

#[derive(Deserialize, JsonSchema)]
pub struct NestedResult {
    /// As in the answer to `tool/call`.
    pub content: Value,
}

/// What policies are told of a turn, beside what the shim knows.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Circumstances {
    /// What the host has proved about the turn, such as `sender`. With `tainted: "true"`, the chat is marked.
    pub facts: Option<BTreeMap<String, String>>,
    /// By default the chat has no relatives, and is named by its agent and its `sessionId`.
    pub lineage: Option<Lineage>,
    /// The owner's own words that are new to the chat, without what they quote or forward. By default they are the
    /// prompt, if the fact `sender-is-owner` is true.
    pub typed: Option<String>,
}

/// How outside text reaches a chat, and passes on from it. The names are the host's own, and hold for all agents.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lineage {
    /// The name that is marked once the chat is tainted.
    pub chat: String,
    /// The chat is tainted if any of these is marked.
    #[serde(default)]
    pub sources: Vec<String>,
    /// These are marked along with the chat.
    #[serde(default)]
    pub readers: Vec<String>,
    /// True if the chat has no history. A mark that an earlier session left under its name is then removed.
    pub is_new: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaintParams {
    #[serde(deserialize_with = "not_blank")]
    pub session_id: String,
    pub lineage: Lineage,
    /// True if the chat is about to read outside text.
    pub outside: Option<bool>,
    /// Keeps the marks off the disk.
    pub ephemeral: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tainted {
    pub tainted: bool,
}

params! { pub struct ChooseParams { agent: Agent, turn: ChooseInput, circumstances: Circumstances } }

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChooseInput {
    pub run_id: String,
    pub session_id: String,
    /// Only its name, its `baseUrl` and its `cost` are read.
    pub model: Model,
    pub prompt: String,
    pub ephemeral: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Chosen {
    /// `provider/id`. Absent if the turn keeps its model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct CheckResult {
    pub allowed: bool,
    /// Why the call may not run, for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The arguments that the call must run with, if they have been restored, amended or rewritten.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub args: Option<Box<RawValue>>,
}

impl From<Result<Option<Box<RawValue>>, String>> for CheckResult {
    fn from(checked: Result<Option<Box<RawValue>>, String>) -> Self {
        match checked {
            Ok(args) => Self { allowed: true, reason: None, args },
            Err(reason) => Self { allowed: false, reason: Some(reason), args: None },
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ApprovalRequest {
    #[serde(flatten)]
    pub call: ToolCall,
    /// The questions of the policies that ask, one on each line.
    pub question: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Approval {
    pub approved: bool,
}
