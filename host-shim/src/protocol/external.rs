//! The messages by which a host has the policies enforced on a turn that runs on another runtime.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::params::params;
use super::{Agent, Approval, Circumstances, Model, Notice};

#[derive(Deserialize, JsonSchema)]
pub struct CoverageParams {
    /// `provider/id`.
    pub model: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Coverage {
    /// Whether an enforced policy rewrites the text of this model's turns for every agent. Only this harness can do that.
    pub rewrites: bool,
}

params! { pub struct BeginParams { agent: Agent, turn: ExternalInput, circumstances: Circumstances } }

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalInput {
    /// The host's name for the turn in the calls that follow.
    pub turn_id: String,
    pub run_id: String,
    pub session_id: String,
    /// Only its name, its `baseUrl` and its `cost` are read.
    pub model: Model,
    pub prompt: String,
    /// The tools that the model may have. One that is missing here is judged when it is called.
    pub tools: Vec<String>,
    /// Whether the host can report this turn's tool calls and usage. If not, any enforced policy refuses it.
    pub hooks: bool,
    /// True if the model has no `cost` here, and the host will give the price of each call.
    pub prices_calls: Option<bool>,
    /// Keeps the chat's words out of the audit.
    pub ephemeral: Option<bool>,
    /// True if the usage has counted this turn already, or should not count it as one.
    pub continues: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Begun {
    /// False if no policy covers the turn, or one refuses it. The other calls are then not needed.
    pub policed: bool,
    #[serde(flatten)]
    pub state: ExternalState,
}

/// The turn must make no further model call.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyRefusal {
    pub policy: String,
    /// For the user, unless the policy failed.
    pub message: String,
    /// True if the policy broke down, and did not decide. The message is then for the operator.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub policy_failed: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalCheck {
    pub turn_id: String,
    pub call_id: String,
    pub name: String,
    #[schemars(with = "Value")]
    pub args: Box<RawValue>,
    /// True if the call starts a sub-agent or a job.
    pub delegates: Option<bool>,
}

/// The call may run if there is neither a denial nor a question.
#[derive(Serialize, JsonSchema)]
pub struct ExternalRuling {
    /// Why the call may not run, for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denial: Option<String>,
    /// What a person must approve first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The arguments that the call must run with, if a policy has amended them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub args: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<PolicyRefusal>,
}

/// A further message from the turn's sender.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalSteering {
    pub turn_id: String,
    pub text: String,
    /// As in `attempt/steer`.
    pub typed: Option<String>,
    pub time_zone: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalApproval {
    pub turn_id: String,
    pub call_id: String,
    #[serde(flatten)]
    pub approval: Approval,
}

/// What one model call used.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalSpent {
    pub turn_id: String,
    /// Cached tokens are not included.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cacheWrite` that is kept for an hour.
    pub cache_write_1h: Option<u64>,
    /// In US cents. It is used if the model has no `cost`.
    pub credits: Option<f64>,
    /// True if the provider did not report these figures.
    pub estimated: Option<bool>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct ExternalState {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<PolicyRefusal>,
    /// What has to be said since the last answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndParams {
    pub turn_id: String,
}
