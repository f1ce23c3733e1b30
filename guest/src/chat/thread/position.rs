//! Tracks how much of the transcript a thread has seen.

use serde::{Deserialize, Serialize};

use crate::bindings::wit::chat::Message;
use crate::{content, digest};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    /// The key of the last reply that the thread wrote.
    pub reply_key: Option<String>,
    /// The number of user messages that the thread has seen since that reply.
    pub prompts_since_reply: u32,
    /// The number of user messages that the thread has seen in all.
    pub prompts: u32,
    /// A digest of the first user message's text. A history that starts with another is only the end of the chat.
    pub first_prompt: String,
    /// A digest of the last user message's text, which locates the thread if the host gives no keys.
    pub last_prompt: String,
}

impl Position {
    pub fn is_at_start(&self) -> bool {
        self.prompts == 0 && self.reply_key.is_none()
    }

    /// Whether the last message that the thread has seen is its own reply with this key.
    pub fn is_at_reply(&self, key: &str) -> bool {
        self.prompts_since_reply == 0 && self.reply_key.as_deref() == Some(key)
    }

    /// Returns the index of the first message that the thread has not seen. It is none if the history lacks messages
    /// that the thread has seen, as after a rewind.
    pub fn first_unseen(&self, history: &[Message], lags: bool) -> Option<usize> {
        if self.is_at_start() {
            return Some(0);
        }
        let prompts: Vec<_> = prompts(history).collect();
        let end_of_turn = |turn: usize| prompts.get(turn + 1).copied().unwrap_or(history.len());
        if let Some(reply) = history.iter().rposition(|message| message.key.is_some() && message.key == self.reply_key)
        {
            let Some(skip) = self.prompts_since_reply.checked_sub(1) else { return Some(reply + 1) };
            let turn = prompts.partition_point(|&index| index < reply) + skip as usize;
            return (turn < prompts.len()).then(|| end_of_turn(turn));
        }

        let is_our_last = |&turn: &usize| {
            let reply_is_gone = self.prompts_since_reply == 0 && end_of_turn(turn) == prompts[turn] + 1 && !lags;
            !reply_is_gone && text_digest(&history[prompts[turn]]) == self.last_prompt
        };
        // The last reply's key was not found, so the last prompt is looked up by its text. In a full history, earlier
        // prompts with the same text are skipped, because matching one would hide a rewind.
        let is_full_history = text_digest(&history[*prompts.first()?]) == self.first_prompt;
        let earliest = self.prompts.saturating_sub(1) as usize;
        if is_full_history {
            (earliest..prompts.len()).find(is_our_last)
        } else {
            (0..prompts.len()).rfind(is_our_last)
        }
        .map(end_of_turn)
    }

    pub fn record_prompt(&mut self, text: &str) {
        self.last_prompt = prompt_digest(text);
        if self.prompts == 0 {
            self.first_prompt.clone_from(&self.last_prompt);
        }
        self.prompts += 1;
        self.prompts_since_reply += 1;
    }

    pub fn record_reply(&mut self, key: &str) {
        self.reply_key = Some(key.to_owned());
        self.prompts_since_reply = 0;
    }
}

/// The indices of the user's messages.
pub fn prompts(history: &[Message]) -> impl Iterator<Item = usize> {
    history.iter().enumerate().filter(|(_, message)| message.role == "user").map(|(index, _)| index)
}

pub fn prompt_digest(text: &str) -> String {
    digest::hex(text.trim(), 16)
}

pub fn text_digest(message: &Message) -> String {
    prompt_digest(&content::text(&content::parse(&message.content)))
}
