//! The host's transcript of a chat, read only when a turn needs it.

use std::collections::HashSet;

use super::images::without_image_data;
use crate::host::Host;
use crate::protocol;
use crate::wit::types::Message;

pub struct History {
    /// None until the host has given them.
    pub messages: Option<Vec<Message>>,
    /// Whether earlier turns left entries that had not reached the host.
    pub lags: bool,
    /// Whether the host was asked, and failed.
    pub is_unreadable: bool,
    left_over: Vec<Message>,
    /// Whether the host has given the messages, or has been asked for them.
    is_settled: bool,
}

pub fn for_guest(history: Vec<protocol::Message>) -> Vec<Message> {
    let convert = |message: protocol::Message| Message {
        role: message.role,
        content: without_image_data(message.content),
        key: message.idempotency_key,
    };
    history.into_iter().map(convert).collect()
}

impl History {
    pub fn new(given: Option<Vec<Message>>, left_over: Vec<protocol::Message>) -> Self {
        let (lags, left_over) = (!left_over.is_empty(), for_guest(left_over));
        let messages = given.map(|given| completed(given, &left_over));
        Self { is_settled: messages.is_some(), messages, lags, is_unreadable: false, left_over }
    }

    /// Whether the host has given its transcript.
    pub fn is_known(&self) -> bool {
        self.is_settled && self.messages.is_some()
    }

    /// Asks once at most.
    pub async fn read(&mut self, host: &Host) {
        if std::mem::replace(&mut self.is_settled, true) {
            return;
        }
        let read =
            host.read_history().await.inspect_err(|error| tracing::warn!("the transcript could not be read: {error}"));
        self.is_unreadable = read.is_err();
        self.messages = read.ok().flatten().map(|read| completed(for_guest(read), &self.left_over));
    }

    /// The thread's last reply is the host's last message, so only what waits in the outbox can follow it.
    pub fn assume_end(&mut self, key: &str) {
        if self.lags && !self.is_settled {
            let end = Message { role: "assistant".to_owned(), content: "[]".to_owned(), key: Some(key.to_owned()) };
            let later = self.left_over.rsplit(|message| message.key == end.key).next().unwrap_or_default();
            self.messages = Some([&[end], later].concat());
        }
    }
}

/// A thread finds its place by counting prompts. One that is missing now and arrives later would shift that count, and
/// the model would be told a message twice.
fn completed(mut messages: Vec<Message>, left_over: &[Message]) -> Vec<Message> {
    let stored: HashSet<_> = messages.iter().map(|message| &message.key).collect();
    let missing: Vec<_> = left_over.iter().filter(|message| !stored.contains(&message.key)).cloned().collect();
    messages.extend(missing);
    messages
}
