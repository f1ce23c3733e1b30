//! The messages by which policies rule on a tool call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::ToolCall;
use super::params::params;

params! {
    /// A call that the host is about to run on behalf of a tool that `dispatches`.
    pub struct CheckParams { call: ToolCall }
}

#[derive(Serialize, JsonSchema)]
pub struct CheckResult {
    pub allowed: bool,
    /// Why the call may not run, for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The arguments that the call must run with, if a policy has rewritten the message in them.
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
