//! The host's transcript of a chat, which is read only when a turn needs it.

use std::collections::BTreeSet;

use crate::bindings::wit::chat::{self as wit, Gap, Message, Projection, Prompt, Query};
use crate::chat::shim::{Shim, ask};

pub struct History {
    /// None until the host has given them.
    pub messages: Option<Vec<Message>>,
    /// The key of the last message, until the host has been asked for the messages.
    pub cursor: Option<String>,
    /// Whether the turn needed the transcript and could not get it.
    pub is_missing: bool,
    pub projection: Option<Projection>,
    /// Whether the host said anything of the earlier messages. If not, the thread keeps what it has.
    is_stated: bool,
    unsent: Vec<Message>,
    gaps: Vec<Gap>,
}

impl History {
    /// Moves the history out of the prompt, since it can be large.
    pub fn take(prompt: &mut Prompt) -> Self {
        let (given, cursor) = match std::mem::replace(&mut prompt.history, wit::History::Absent) {
            wit::History::Absent => (None, None),
            wit::History::Cursor(key) => (None, Some(key)),
            wit::History::Given(messages) => (Some(messages), None),
        };
        let history = Self {
            messages: None,
            is_stated: given.is_some() || cursor.is_some(),
            cursor,
            is_missing: false,
            projection: prompt.projection.take(),
            unsent: std::mem::take(&mut prompt.unsent),
            gaps: std::mem::take(&mut prompt.gaps),
        };
        Self { messages: given.map(|given| history.complete(given)), ..history }
    }

    /// Whether the host has given its transcript.
    pub fn is_known(&self) -> bool {
        self.cursor.is_none() && self.messages.is_some()
    }

    /// Whether the host's transcript may lack entries of earlier turns.
    pub fn lags(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Asks the host for its transcript, unless it has given it or been asked already.
    pub async fn read(&mut self, shim: &Shim) {
        if self.cursor.take().is_some() {
            let read = ask!(shim, Query::ReadHistory => Messages);
            self.is_missing = read.is_err();
            self.messages = read.ok().flatten().map(|read| self.complete(read));
        }
    }

    /// For a transcript that is known to end with the thread's last reply. Only unsent entries can follow that reply,
    /// so the end of the history can be built without reading it.
    pub fn assume_ends_at_cursor(&mut self) {
        if self.lags() {
            let end = Message { role: "assistant".to_owned(), content: "[]".to_owned(), key: self.cursor.clone() };
            let later = self.unsent.rsplit(|message| message.key == end.key).next().unwrap_or_default();
            self.messages = Some([&[end], later].concat());
        }
    }

    /// Whether a thread may go on that holds the projection `held`, or the transcript if that is None.
    pub fn allows(&self, held: Option<&String>) -> bool {
        match &self.projection {
            Some(Projection { id, continues, .. }) => held.is_some_and(|held| held == id || continues.contains(held)),
            None => !self.is_stated || held.is_none(),
        }
    }

    /// The projection that a thread holds after this turn, if it held `held` before.
    pub fn projection_after(&self, held: Option<String>) -> Option<String> {
        self.projection.as_ref().map(|given| given.id.clone()).or(held.filter(|_| !self.is_stated))
    }

    /// Adds the messages that the transcript lacks. A thread finds its place in the transcript by counting prompts. A
    /// prompt that is missing now and arrives later would shift that count, and the model would be told a message twice.
    fn complete(&self, mut messages: Vec<Message>) -> Vec<Message> {
        if self.unsent.is_empty() && self.gaps.is_empty() {
            return messages;
        }
        let stored: BTreeSet<_> = messages.iter().filter_map(|message| message.key.clone()).collect();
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
