//! The binding as it is stored, apart from the ids of the chat's threads, which are the shim's. This is format 1, and
//! the fields with a default are absent from the first release's files.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::position::Position;

/// Automatic compaction pauses for at most 2 to this power turns.
const MAX_PAUSE_DOUBLINGS: u32 = 6;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    /// A digest of everything that must stay the same for the thread to continue.
    pub key: String,
    pub memory: Memory,
    /// The event ids of the user messages of the last turn that was kept. Any later user message in the thread belongs
    /// to a turn that crashed.
    pub last_kept: Vec<String>,
    /// The first event of a failed turn, from which the thread is cut before its next use.
    pub cut_from: Option<String>,
    /// The event id of the last kept turn's final message. A thread that lacks this event has been truncated.
    pub last_event: Option<String>,
    /// Whether the last kept turn was interrupted, so that the thread and the transcript may disagree.
    #[serde(default)]
    pub unsettled: bool,
    pub rollback: Option<Rollback>,
    #[serde(default)]
    pub refusals: Refusals,
    /// How many consecutive turns failed because the thread could not be resumed, for an unknown reason.
    #[serde(default)]
    pub failed_resumes: u32,
    /// Whether the next turn must say that a compaction may have left messages out, because no turn could say so yet.
    #[serde(default)]
    pub partial_summary: bool,
    /// The id of the host's projection that the thread holds in place of the transcript's earlier messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projection: Option<String>,
    /// What another model must have in common with the one of `key` to take the thread over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account_key: Option<String>,
    /// The size of the thread's last request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// The digest of the standing context that the thread holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing_context: Option<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    #[serde(rename = "mark")]
    pub position: Position,
    /// The key of a prompt whose turn failed. A retry reuses the key, so that the prompt is stored once.
    pub unanswered: Option<String>,
    /// The number of compactions that failed since the last successful one.
    pub compaction_failures: u32,
    /// The number of turns until automatic compaction is tried again.
    pub compaction_pause: u32,
}

/// What is needed to undo the last kept turn: its first event, and the binding's fields as they were before it.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    pub cut_from: String,
    #[serde(rename = "mark")]
    pub position: Position,
    pub last_kept: Vec<String>,
    pub last_event: Option<String>,
}

/// What a chat's provider has refused, and how later turns avoid it.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusals {
    /// The number of turns that were refused since the model last replied.
    pub streak: u32,
    /// Whether the thread still contains something that was refused.
    pub held: bool,
    /// Why the next turn must have a fresh thread, if it must.
    pub fresh_thread: Option<String>,
    /// A reduced limit on the size of a recap, in bytes. With 0, no recap is written.
    pub recap_bytes: Option<u32>,
    /// The keys and digests of the messages that may have caused a refusal.
    pub suspects: Vec<String>,
    /// The keys and digests of the messages that are withheld from every recap.
    pub left_out: Vec<String>,
}

impl Binding {
    pub fn to_json(&self) -> String {
        json!(self).to_string()
    }

    /// Returns the binding as it was before the last kept turn, or None if that turn cannot be undone.
    pub fn rolled_back(&self) -> Option<Self> {
        let Rollback { cut_from, position, last_kept, last_event } = self.rollback.clone()?;
        Some(Self {
            memory: Memory { position, ..self.memory.clone() },
            last_kept,
            cut_from: Some(cut_from),
            last_event,
            unsettled: false,
            rollback: None,
            standing_context: None,
            ..self.clone()
        })
    }
}

impl Memory {
    /// Each failure doubles the pause, because a compaction is a paid model call over the whole history.
    pub fn record_compaction(&mut self, succeeded: bool) {
        self.compaction_failures = if succeeded { 0 } else { self.compaction_failures.saturating_add(1) };
        self.compaction_pause = if succeeded { 0 } else { 1 << self.compaction_failures.min(MAX_PAUSE_DOUBLINGS) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_RELEASE: &str = r#"{"key":"k","lastKept":["e1"],"cutFrom":null,"lastEvent":"e2","memory":{
        "mark":{"replyKey":"r","promptsSinceReply":0,"prompts":1,"firstPrompt":"a","lastPrompt":"a"},
        "unanswered":null,"compactionFailures":0,"compactionPause":0}}"#;

    #[test]
    fn a_binding_with_only_the_first_fields_is_read_and_comes_back_as_it_was_written() {
        let binding: Binding = serde_json::from_str(FIRST_RELEASE).unwrap();
        assert!(binding.key == "k" && binding.memory.position.is_at_reply("r") && !binding.unsettled);
        assert!(serde_json::from_str::<Binding>(&binding.to_json()).unwrap() == binding);
    }

    #[test]
    fn a_binding_without_its_memory_is_damaged() {
        let error = serde_json::from_str::<Binding>(&FIRST_RELEASE.replace("memory", "other")).err().unwrap();
        assert!(error.to_string().contains("missing field `memory`"), "{error}");
    }

    #[test]
    fn each_failed_compaction_doubles_the_pause_up_to_a_bound_and_a_success_ends_it() {
        for (compaction_failures, succeeded, expected) in [(2, false, (3, 8)), (40, false, (41, 64)), (2, true, (0, 0))]
        {
            let mut memory = Memory { compaction_failures, compaction_pause: 4, ..Memory::default() };
            memory.record_compaction(succeeded);
            assert_eq!((memory.compaction_failures, memory.compaction_pause), expected);
        }
    }
}
