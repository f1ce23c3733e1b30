//! The messages by which policies rule on a tool call, choose a model and follow outside text.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::params::{not_blank, params};
use super::{Agent, Circumstances, Lineage, Model, ToolCall};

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
    /// True if the model is an earlier answer's `saving`, so that its admission is tried too.
    pub is_saving: Option<bool>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Chosen {
    /// `provider/id`. Absent if the turn keeps its model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// A cheaper model that a budget asks for. Take it only if a call about that one gives no `model`, and is not `refused`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Credits,
    Tokens,
}

#[derive(Deserialize, JsonSchema)]
pub struct TopUpParams {
    /// Those of the turns that may spend more, `agent` included.
    pub facts: BTreeMap<String, String>,
    pub unit: Unit,
    pub amount: f64,
    /// The fact that the owner singled out, such as `sender`.
    pub named: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Caps {
    /// A line for each cap that was raised or described.
    pub lines: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct DescribeParams {
    /// Those of the turns in question, `agent` included.
    pub facts: BTreeMap<String, String>,
    /// The fact whose caps are wanted, such as `agent` or `sender`.
    pub named: String,
}

/// Selects the records that fit all that is given, in any letter case.
#[derive(Default, Deserialize, JsonSchema)]
pub struct AuditQuery {
    pub policy: Option<String>,
    pub agent: Option<String>,
    pub run: Option<String>,
    /// An id, with or without its channel, or a name.
    pub sender: Option<String>,
    pub outcomes: Option<Vec<String>>,
    /// Only this many of the newest, and at most 100.
    pub last: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct AuditRecords {
    /// In the audit's format, oldest first, and without what `auditInputs` adds.
    pub records: Vec<serde_json::Map<String, Value>>,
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
    /// Who approved or declined.
    pub by: Option<String>,
    /// Why nobody did.
    pub unanswered: Option<Unanswered>,
}

/// The time to answer ran out, or the question reached nobody or was withdrawn.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unanswered {
    Expired,
    Cancelled,
}
