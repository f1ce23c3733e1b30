//! The result of `attempt/run`.

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::usage::{Totals, add_amounts, is_zero};
use crate::failure::Failure;
use crate::wit::admission;
use crate::wit::chat::{self, Outcome};

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub status: RunStatus,
    /// What the model said without calling a tool. After an abort, what it had said so far.
    pub text: String,
    /// That of the last assistant message, or `error` or `aborted` for a turn that is not `ok`.
    pub stop_reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<AttemptError>,
    /// Null if no thread was opened.
    pub thread: Option<Thread>,
    pub usage: Usage,
    /// The model that answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The most tokens that a request to that model may hold, by the runtime's account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_limit: Option<u64>,
    /// The turn's transcript entries.
    pub entries: Vec<EntryKey>,
    /// How many transcript writes of this chat are kept for its next turn.
    pub unsent: usize,
    pub notices: Vec<Notice>,
    /// The component that decided this turn.
    pub component: Identity,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Ok,
    #[default]
    Error,
    Aborted,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttemptError {
    pub code: &'static str,
    pub message: String,
    pub prompt_accepted: bool,
    /// False once the model has called a tool or answered, or steering has reached it.
    pub replay_safe: bool,
    /// Asks the host to call `session/compact` and, if that compacts, to run the attempt once more.
    pub compact_and_retry: bool,
    /// The provider's HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// With `POLICY_REFUSED`, the name of the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// True if that policy broke down, and did not decide. The message is then for the operator.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub policy_failed: bool,
    /// Absent from the error of a compaction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<Failover>,
}

impl From<Failure> for AttemptError {
    /// For a failure that came before any prompt was sent.
    fn from(Failure { code, message, status }: Failure) -> Self {
        Self {
            code: code.slug(),
            message,
            prompt_accepted: false,
            replay_safe: true,
            compact_and_retry: false,
            status,
            policy: None,
            policy_failed: false,
            failover: None,
        }
    }
}

/// What the host may try after a failed turn.
#[derive(Default, Serialize, JsonSchema)]
pub struct Failover {
    pub target: FailoverTarget,
    /// One of OpenClaw's failover reasons, such as `rate_limit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The host's next auth profile or `model`, only a model on another `runtime` than this harness, or `none`.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FailoverTarget {
    Model,
    Runtime,
    #[default]
    None,
}

impl From<admission::Failover> for Failover {
    fn from(admission::Failover { target, reason }: admission::Failover) -> Self {
        let target = match target {
            admission::FailoverTarget::Model => FailoverTarget::Model,
            admission::FailoverTarget::Runtime => FailoverTarget::Runtime,
            admission::FailoverTarget::None => FailoverTarget::None,
        };
        Self { target, reason }
    }
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Thread {
    #[schemars(with = "String")]
    pub id: Uuid,
    pub how: ThreadOrigin,
    /// Why a chat with a past got a fresh thread, or why its thread was repaired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Whether the thread was `created`, was still `attached` to the runtime, or was `resumed`.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ThreadOrigin {
    Created,
    Attached,
    Resumed,
}

/// Sums over a turn's model calls, those of its compactions included.
#[derive(Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Cached tokens are not included.
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    /// The part of `output` that was spent on reasoning.
    reasoning: u64,
    total: u64,
    /// The cost in US cents: GitHub's AI credits, premium requests at their list price, or tokens at the model's `cost`.
    credits: f64,
    premium_requests: f64,
    /// The calls whose usage the provider did not report in full, so that some of their figures are estimates.
    #[serde(default, skip_serializing_if = "is_zero")]
    estimated_calls: u64,
    /// The size of the last call. It is not a sum.
    context_tokens: u64,
}

impl Usage {
    pub fn add_bill(&mut self, bill: &Totals) {
        for (sum, more) in [
            (&mut self.input, bill.input),
            (&mut self.output, bill.output),
            (&mut self.cache_read, bill.cache_read),
            (&mut self.cache_write, bill.cache_write),
            (&mut self.total, bill.prompt_tokens().saturating_add(bill.output)),
            (&mut self.estimated_calls, bill.estimated_calls),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.credits = add_amounts(self.credits, bill.credits);
        self.premium_requests += bill.premium_requests;
    }

    /// Adds the figures that only the guest has, which are no part of the bill.
    pub fn add_outcome(&mut self, outcome: &Outcome) {
        self.reasoning = self.reasoning.saturating_add(outcome.reasoning_tokens);
        if outcome.context_tokens > 0 {
            self.context_tokens = outcome.context_tokens;
        }
    }
}

impl From<Totals> for chat::Tokens {
    fn from(Totals { input, output, cache_read, cache_write, .. }: Totals) -> Self {
        Self { input, output, cache_read, cache_write }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct EntryKey {
    pub key: String,
    pub role: String,
}

/// Something that the user or the operator should know, though the turn goes on.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub kind: String,
    pub message: String,
    /// Asks the host to show it in the chat.
    pub for_user: bool,
    /// Asks the host to send it to the owner, in private.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub for_owner: bool,
}

impl From<chat::Notice> for Notice {
    fn from(chat::Notice { kind, message, for_user }: chat::Notice) -> Self {
        Self { kind, message, for_user, for_owner: false }
    }
}

/// Identifies a component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Component")]
pub struct Identity {
    /// The version of the WIT package that it was built against.
    pub version: String,
    /// The digest of its file.
    pub sha256: String,
}
