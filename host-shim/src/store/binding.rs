//! The binding as it is stored: which thread a chat uses, and how much of the transcript that thread has seen.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::wit::recovery::Refusals;
use crate::wit::threads::{self, Mark, Memory, Stored};

/// The fields with a default are absent from the first release's files.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub thread: Uuid,
    pub key: String,
    #[serde(with = "StoredMemory")]
    pub memory: Memory,
    /// The event ids of the user messages of the last turn that was kept. Any later user message in the thread belongs
    /// to a turn that crashed.
    pub last_kept: Vec<String>,
    /// The first event of a failed turn, from which the thread is cut before its next use.
    pub cut_from: Option<String>,
    /// The chat's earlier threads, oldest first. Damaged threads are listed too.
    pub retired: Vec<Uuid>,
    /// The event id of the last kept turn's final message. A thread that lacks this event has been truncated.
    #[serde(default)]
    pub last_event: Option<String>,
    /// Whether the last kept turn was interrupted, so that the thread and the transcript may disagree.
    #[serde(default)]
    pub unsettled: bool,
    #[serde(default)]
    pub rollback: Option<Rollback>,
    #[serde(default, with = "StoredRefusals")]
    pub refusals: Refusals,
    /// How many consecutive turns failed because the thread could not be resumed, for an unknown reason.
    #[serde(default)]
    pub failed_resumes: u32,
    /// Whether the next turn must say that a compaction may have left messages out, because no turn could say so yet.
    #[serde(default)]
    pub partial_summary: bool,
    /// The id of the host's projection that the thread holds in place of the transcript's earlier messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub projection: Option<String>,
    /// What another model must have in common with the one of `key` to take the thread over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account_key: Option<String>,
    /// The size of the thread's last request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// The digest of the standing context that the thread holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing_context: Option<String>,
}

/// What is needed to undo the last kept turn: its first event, and the binding's fields as they were before it.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    pub cut_from: String,
    #[serde(with = "StoredMark")]
    pub mark: Mark,
    pub last_kept: Vec<String>,
    pub last_event: Option<String>,
}

impl Binding {
    /// Creates the binding of a thread that has had no turn.
    pub fn new(thread: Uuid, key: String, memory: Memory) -> Self {
        Self {
            thread,
            key,
            memory,
            last_kept: Vec::new(),
            cut_from: None,
            retired: Vec::new(),
            last_event: None,
            unsettled: false,
            rollback: None,
            refusals: Refusals::default(),
            failed_resumes: 0,
            partial_summary: false,
            projection: None,
            account_key: None,
            tokens: None,
            standing_context: None,
        }
    }

    /// Returns the binding as it was before the last kept turn, or None if that turn cannot be undone.
    pub fn rolled_back(&self) -> Option<Self> {
        let Rollback { cut_from, mark, last_kept, last_event } = self.rollback.clone()?;
        let (memory, cut_from) = (Memory { mark, ..self.memory.clone() }, Some(cut_from));
        Some(Self {
            memory,
            last_kept,
            cut_from,
            last_event,
            unsettled: false,
            rollback: None,
            standing_context: None,
            ..self.clone()
        })
    }
}

impl From<Binding> for Stored {
    fn from(Binding { key, memory, .. }: Binding) -> Self {
        Self::Bound(threads::Binding { key, memory })
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Refusals {
    fn default() -> Self {
        Self {
            streak: 0,
            held: false,
            fresh_thread: None,
            recap_bytes: None,
            suspects: Vec::new(),
            left_out: Vec::new(),
        }
    }
}

// These copy the generated types, so that a change to the WIT cannot silently change the file format.
#[derive(Deserialize, Serialize)]
#[serde(remote = "Memory", rename_all = "camelCase")]
struct StoredMemory {
    #[serde(with = "StoredMark")]
    mark: Mark,
    unanswered: Option<String>,
    compaction_failures: u32,
    compaction_pause: u32,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Mark", rename_all = "camelCase")]
struct StoredMark {
    reply_key: Option<String>,
    prompts_since_reply: u32,
    prompts: u32,
    first_prompt: String,
    last_prompt: String,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "Refusals", rename_all = "camelCase")]
struct StoredRefusals {
    streak: u32,
    held: bool,
    fresh_thread: Option<String>,
    recap_bytes: Option<u32>,
    suspects: Vec<String>,
    left_out: Vec<String>,
}
