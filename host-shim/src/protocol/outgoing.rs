//! What the host is told of an attempt: its events and its result.

use std::ops::AddAssign;

use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::Identity;
use crate::failure::Failure;
use crate::wit::turn::{self, Outcome};
use crate::wit::types;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptResult {
    pub status: RunStatus,
    pub text: String,
    pub stop_reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<AttemptError>,
    pub thread: Option<Thread>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub entries: Vec<EntryKey>,
    pub unsent: usize,
    pub notices: Vec<Notice>,
    pub component: Identity,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Ok,
    Error,
    Aborted,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptError {
    pub code: &'static str,
    pub message: String,
    pub prompt_accepted: bool,
    pub replay_safe: bool,
    pub compact_and_retry: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

impl From<Failure> for AttemptError {
    /// As it stands before any prompt is sent.
    fn from(Failure { code, message, status }: Failure) -> Self {
        Self { code: code.slug(), message, prompt_accepted: false, replay_safe: true, compact_and_retry: false, status }
    }
}

#[derive(Clone, Serialize)]
pub struct Thread {
    pub id: Uuid,
    pub how: How,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum How {
    Created,
    Attached,
    Resumed,
}

#[derive(Clone, Copy, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    reasoning: u64,
    total: u64,
    premium_requests: f64,
    context_tokens: u64,
}

impl From<&Outcome> for Usage {
    fn from(&Outcome { tokens, premium_requests, context_tokens, .. }: &Outcome) -> Self {
        let turn::Tokens { input, output, cache_read, cache_write, reasoning } = tokens;
        let total = [input, output, cache_read, cache_write].into_iter().fold(0, u64::saturating_add);
        Self { input, output, cache_read, cache_write, reasoning, total, premium_requests, context_tokens }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, turn: Self) {
        for (sum, more) in [
            (&mut self.input, turn.input),
            (&mut self.output, turn.output),
            (&mut self.cache_read, turn.cache_read),
            (&mut self.cache_write, turn.cache_write),
            (&mut self.reasoning, turn.reasoning),
            (&mut self.total, turn.total),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.premium_requests += turn.premium_requests;
        self.context_tokens = turn.context_tokens;
    }
}

#[derive(Serialize)]
pub struct EntryKey {
    pub key: String,
    pub role: String,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub kind: String,
    pub message: String,
    pub for_user: bool,
}

impl From<types::Notice> for Notice {
    fn from(types::Notice { kind, message, for_user }: types::Notice) -> Self {
        Self { kind, message, for_user }
    }
}

/// The params of `attempt/event`, less `runId`.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Event {
    Accepted { thread: Thread },
    Text { message_id: String, delta: String },
    Reasoning { message_id: String, delta: String },
    Retract { message_id: String },
    Message { message_id: String, message: Box<RawValue> },
    Compaction(CompactionPhase),
    Notice(Notice),
}

#[derive(Serialize)]
#[serde(tag = "phase", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum CompactionPhase {
    Start,
    End {
        success: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        tokens_removed: u64,
        messages_removed: u64,
    },
}

impl From<Option<turn::Compaction>> for CompactionPhase {
    fn from(ended: Option<turn::Compaction>) -> Self {
        ended.map_or(Self::Start, |turn::Compaction { error, tokens_removed, messages_removed }| Self::End {
            success: error.is_none(),
            error,
            tokens_removed,
            messages_removed,
        })
    }
}
