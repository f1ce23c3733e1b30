//! The messages about policies.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::RefusedSwap;
use crate::config::PolicyMode;

/// A call that the host is about to run on behalf of a tool that `dispatches`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckParams {
    pub run_id: String,
    pub call_id: String,
    pub name: String,
    #[schemars(with = "Value")]
    pub args: Box<RawValue>,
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
#[serde(rename_all = "camelCase")]
pub struct ApprovalRequest {
    pub run_id: String,
    pub call_id: String,
    pub name: String,
    #[schemars(with = "Value")]
    pub args: Box<RawValue>,
    /// The questions of the policies that ask, one on each line.
    pub question: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Approval {
    pub approved: bool,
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
