//! The host's transcript of a chat, which is read only when a turn needs it.

use std::collections::HashSet;

use crate::component::without_image_data;
use crate::host::Host;
use crate::protocol;
use crate::wit::types::Message;

pub struct History {
    /// None until the host has given them.
    pub messages: Option<Vec<Message>>,
    /// Whether the turn needed the transcript and could not get it.
    pub is_missing: bool,
    backlog: Backlog,
    /// Whether the host has given the messages, or has been asked for them.
    was_requested: bool,
}

/// The entries of earlier turns that the host had not confirmed when this turn began.
#[derive(Default)]
pub struct Backlog {
    /// These belong at the end of the transcript.
    pub unsent: Vec<Message>,
    pub gaps: Vec<Gap>,
}

/// Entries that the host refused while it took later ones.
pub struct Gap {
    /// The key of the entry that follows them.
    pub before: String,
    pub of_earlier_turn: bool,
    pub messages: Vec<Message>,
}

pub(super) fn for_guest(history: Vec<protocol::Message>) -> Vec<Message> {
    let convert = |message: protocol::Message| Message {
        role: message.role,
        content: without_image_data(message.content),
        key: message.idempotency_key,
    };
    history.into_iter().map(convert).collect()
}

impl History {
    pub(super) fn new(given: Option<Vec<Message>>, backlog: Backlog) -> Self {
        let messages = given.map(|given| backlog.complete(given));
        Self { was_requested: messages.is_some(), messages, is_missing: false, backlog }
    }

    /// Whether the host has given its transcript.
    pub fn is_known(&self) -> bool {
        self.was_requested && self.messages.is_some()
    }

    /// Whether the host's transcript may lack entries of earlier turns.
    pub fn lags(&self) -> bool {
        !self.backlog.unsent.is_empty()
    }

    /// Asks the host for its transcript, unless it has given it or been asked already.
    pub async fn read(&mut self, host: &Host) {
        if std::mem::replace(&mut self.was_requested, true) {
            return;
        }
        let read =
            host.read_history().await.inspect_err(|error| tracing::warn!("the transcript could not be read: {error}"));
        self.is_missing = read.is_err();
        self.messages = read.ok().flatten().map(|read| self.backlog.complete(for_guest(read)));
    }

    /// For a transcript that is known to end with the thread's last reply, which has this key. Only unsent entries can
    /// follow that reply, so the end of the history can be built without reading it.
    pub fn assume_ends_with(&mut self, key: &str) {
        if self.lags() && !self.was_requested {
            let end = Message { role: "assistant".to_owned(), content: "[]".to_owned(), key: Some(key.to_owned()) };
            let later = self.backlog.unsent.rsplit(|message| message.key == end.key).next().unwrap_or_default();
            self.messages = Some([&[end], later].concat());
        }
    }
}

impl Backlog {
    /// Adds the messages that the transcript lacks. A thread finds its place in the transcript by counting prompts. A
    /// prompt that is missing now and arrives later would shift that count, and the model would be told a message twice.
    fn complete(&self, mut messages: Vec<Message>) -> Vec<Message> {
        if self.unsent.is_empty() && self.gaps.is_empty() {
            return messages;
        }
        let stored: HashSet<_> = messages.iter().filter_map(|message| message.key.clone()).collect();
        let is_missing = |message: &&Message| message.key.as_ref().is_none_or(|key| !stored.contains(key));
        for Gap { before, of_earlier_turn, messages: refused } in &self.gaps {
            // Without its successor, the gap is in a part of the chat that was compacted or rewound.
            let Some(at) = messages.iter().rposition(|message| message.key.as_ref() == Some(before)) else { continue };
            // The host may have stored the later turn's prompt itself.
            let follows_prompt =
                messages[at].role != "user" && messages[..at].last().is_some_and(|it| it.role == "user");
            let at = at - usize::from(*of_earlier_turn && follows_prompt);
            messages.splice(at..at, refused.iter().filter(is_missing).cloned());
        }
        messages.extend(self.unsent.iter().filter(is_missing).cloned());
        messages
    }
}
