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
    /// The entries of earlier turns that the host had not confirmed when this turn began.
    unsent: Vec<Message>,
    /// Whether the host has given the messages, or has been asked for them.
    was_requested: bool,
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
    pub(super) fn new(given: Option<Vec<Message>>, unsent: Vec<protocol::Message>) -> Self {
        let unsent = for_guest(unsent);
        let messages = given.map(|given| with_unsent(given, &unsent));
        Self { was_requested: messages.is_some(), messages, is_missing: false, unsent }
    }

    /// Whether the host has given its transcript.
    pub fn is_known(&self) -> bool {
        self.was_requested && self.messages.is_some()
    }

    /// Whether the host's transcript may lack entries of earlier turns.
    pub fn lags(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Asks the host for its transcript, unless it has given it or been asked already.
    pub async fn read(&mut self, host: &Host) {
        if std::mem::replace(&mut self.was_requested, true) {
            return;
        }
        let read =
            host.read_history().await.inspect_err(|error| tracing::warn!("the transcript could not be read: {error}"));
        self.is_missing = read.is_err();
        self.messages = read.ok().flatten().map(|read| with_unsent(for_guest(read), &self.unsent));
    }

    /// For a transcript that is known to end with the thread's last reply, which has this key. Only unsent entries can
    /// follow that reply, so the end of the history can be built without reading it.
    pub fn assume_ends_with(&mut self, key: &str) {
        if self.lags() && !self.was_requested {
            let end = Message { role: "assistant".to_owned(), content: "[]".to_owned(), key: Some(key.to_owned()) };
            let later = self.unsent.rsplit(|message| message.key == end.key).next().unwrap_or_default();
            self.messages = Some([&[end], later].concat());
        }
    }
}

/// A thread finds its place in the transcript by counting prompts. A prompt that is missing now and arrives later would
/// shift that count, and the model would be told a message twice.
fn with_unsent(mut messages: Vec<Message>, unsent: &[Message]) -> Vec<Message> {
    let stored: HashSet<_> = messages.iter().map(|message| &message.key).collect();
    let missing: Vec<_> = unsent.iter().filter(|message| !stored.contains(&message.key)).cloned().collect();
    messages.extend(missing);
    messages
}
