//! The stored form of a chat's tie to its Copilot thread.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::component::wit::threads::{Mark, Memory};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub thread: Uuid,
    pub key: String,
    #[serde(with = "StoredMemory")]
    pub memory: Memory,
    /// The user messages of the last turn that the thread keeps, by event id. Any after them belong to a turn that crashed.
    pub last_kept: Vec<String>,
    /// The first event of a failed turn, from which the thread is cut before its next use.
    pub cut_from: Option<String>,
    /// The chat's earlier threads, oldest first. Their files stay until a reset, a damaged one's among them.
    pub retired: Vec<Uuid>,
}

// Spelled out, so that an edit of the WIT cannot change the format unseen.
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
