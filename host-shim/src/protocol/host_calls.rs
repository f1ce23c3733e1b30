//! What the shim sends to the host during an attempt, and the host's answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Message, Notice, Thread, Totals};
use crate::wit::chat;

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub run_id: String,
    pub call_id: String,
    pub name: String,
    #[schemars(with = "Value")]
    pub args: Box<RawValue>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolOutput {
    /// A list of `{type: "text", text}` and `{type: "image", data, mimeType}`.
    #[serde(default)]
    pub content: Value,
    pub is_error: Option<bool>,
    /// Goes to the transcript, and not to the model.
    pub details: Option<Value>,
    /// Ends the turn after this round of tools, with no further model call.
    pub terminate: Option<bool>,
    /// Says that the host refused the arguments and ran nothing.
    pub invalid_arguments: Option<bool>,
}

impl ToolOutput {
    pub fn error(text: &str) -> Self {
        Self { content: json!([{ "type": "text", "text": text }]), is_error: Some(true), ..Self::default() }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub run_id: String,
    pub question: String,
    pub choices: Vec<String>,
    pub allow_freeform: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Answer {
    /// The reply as the user typed it. The component matches it to a choice.
    pub text: Option<String>,
}

// This is also the stored form of an unsent write, so a change here is a change of that format.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TranscriptAppend {
    pub session_id: String,
    /// As the attempt gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Value>,
    /// Absent when the entries are left over from an earlier turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Entry {
    /// The same each time that the entry is sent.
    pub key: String,
    /// An OpenClaw message: `user`, `assistant` or `toolResult`.
    #[schemars(with = "Value")]
    pub message: Box<RawValue>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryRequest {
    pub run_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct History {
    pub messages: Vec<Message>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FallbackRequest {
    pub run_id: String,
    /// The code with which the turn would fail.
    pub code: &'static str,
}

#[derive(Deserialize, JsonSchema)]
pub struct Fallback {
    /// Whether the host would give the turn to another model or credential.
    pub found: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookCall {
    pub run_id: String,
    pub name: String,
    pub input: Value,
}

// A host may answer with anything, null included, and only an object's `output` counts.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum HookOutput {
    Given { output: Value },
    Nothing(#[schemars(with = "Value")] serde::de::IgnoredAny),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventParams {
    pub run_id: String,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Event {
    /// The turn waits for something slow. A host should show the user this message at once.
    Waiting { message: String },
    /// A passing fault is being waited out, for about `delayMs`.
    Retrying { code: &'static str, delay_ms: u64 },
    /// The runtime took the prompt.
    Accepted {
        thread: Thread,
        /// The tools that policies withhold. A host should keep them from any work that this turn hands on.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        withheld_tools: Vec<String>,
    },
    /// More text of a message.
    Text { message_id: String, delta: String },
    /// More reasoning of a message.
    Reasoning { message_id: String, delta: String },
    /// The host should drop the text that it has shown of this message.
    Retract { message_id: String },
    /// An assistant message is complete.
    Message {
        message_id: String,
        #[schemars(with = "Value")]
        message: Box<RawValue>,
    },
    /// An automatic compaction began or ended.
    Compaction(CompactionPhase),
    /// A model call began or ended. A compaction's can run beside the turn's own.
    Call {
        model: String,
        is_compaction: bool,
        phase: CallPhase,
        /// What was charged for it.
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<Totals>,
    },
    /// A notice, which the result repeats.
    Notice(Notice),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CallPhase {
    Started,
    Completed,
    Failed,
}

#[derive(Serialize, JsonSchema)]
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

impl From<Option<chat::Compaction>> for CompactionPhase {
    fn from(ended: Option<chat::Compaction>) -> Self {
        ended.map_or(Self::Start, |chat::Compaction { error, tokens_removed, messages_removed }| Self::End {
            success: error.is_none(),
            error,
            tokens_removed,
            messages_removed,
        })
    }
}
