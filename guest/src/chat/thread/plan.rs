//! Decides whether a chat continues its thread, and which messages that thread has not seen.

use std::ops::Range;

use super::binding::{Binding, Memory};
use super::history::History;
use super::position::{Position, prompt_digest, prompts, text_digest};
use crate::bindings::wit::chat::Message;

/// Why a chat cannot go on with a thread.
#[derive(Clone)]
pub enum Unbound {
    Nothing,
    Ephemeral,
    Damaged(String),
    Lost(String),
    /// The host may be retrying a failed prompt on another model, and that prompt must keep this key.
    SettingsChanged {
        unanswered: Option<String>,
    },
}

pub struct Plan {
    pub fresh: bool,
    /// Why the thread is fresh, if the chat has earlier messages, or why it was caught up.
    pub reason: Option<String>,
    /// The thread's memory before this turn.
    pub before: Memory,
    /// The thread's position once it has the recap and the prompt.
    pub after: Position,
    unseen: Range<usize>,
}

impl Plan {
    pub fn new(bound: Result<&Binding, &Unbound>, history: &History, prompt: &str) -> Self {
        let messages = history.messages.as_deref();
        let mut before = Memory::default();
        let reason = match bound {
            Ok(Binding { memory, .. }) => {
                match messages.map(|messages| (messages, memory.position.first_unseen(messages, history.lags()))) {
                    Some((messages, Some(unseen))) => {
                        return Self::starting_at(memory.clone(), messages, unseen, prompt);
                    }
                    Some((_, None)) if !history.lags() => {
                        Some("history-rewound: the chat no longer holds the thread's last turn".into())
                    }
                    _ => return Self::starting_at(memory.clone(), &[], 0, prompt),
                }
            }
            Err(Unbound::SettingsChanged { unanswered }) => {
                before.unanswered.clone_from(unanswered);
                Some("settings-changed: the provider, model, endpoint, workspace or credential is another".into())
            }
            Err(Unbound::Damaged(why)) => {
                Some(format!("binding-damaged: the chat's binding file cannot be read: {why}"))
            }
            Err(Unbound::Lost(why)) => Some(format!("thread-lost: {why}")),
            _ if messages.is_none_or(|messages| without_retried_prompt(messages, prompt).is_empty()) => None,
            Err(Unbound::Ephemeral) => Some("ephemeral: an incognito chat keeps no thread".into()),
            Err(Unbound::Nothing) => Some("no-binding: the chat has no Copilot thread yet".into()),
        };
        Self { fresh: true, reason, ..Self::starting_at(before, messages.unwrap_or_default(), 0, prompt) }
    }

    /// The messages that the thread must be told of.
    pub fn unseen<'h>(&self, history: &'h History) -> &'h [Message] {
        match &history.projection {
            // A thread whose first turn was cut is as empty as a fresh one.
            Some(projection) if self.before.position.is_at_start() => &projection.messages,
            _ => &history.messages.as_deref().unwrap_or_default()[self.unseen.clone()],
        }
    }

    fn starting_at(before: Memory, history: &[Message], from: usize, prompt: &str) -> Self {
        let unseen = without_retried_prompt(&history[from..], prompt);
        let history = &history[..from + unseen.len()];
        let mut after = before.position.clone();
        after.prompts_since_reply += prompts(unseen).count() as u32;
        if let Some(first) = prompts(history).next() {
            (after.first_prompt, after.prompts) = (text_digest(&history[first]), prompts(history).count() as u32);
        }
        after.record_prompt(prompt);
        Self { fresh: false, reason: None, unseen: from..history.len(), before, after }
    }
}

/// Drops copies of the prompt from the end of `unseen`. A host may store the prompt on each retry, and the model should
/// see it only once.
fn without_retried_prompt<'a>(unseen: &'a [Message], prompt: &str) -> &'a [Message] {
    let prompt = prompt_digest(prompt);
    let retries = unseen.iter().rev().take_while(|message| message.role == "user" && text_digest(message) == prompt);
    &unseen[..unseen.len() - retries.count()]
}
