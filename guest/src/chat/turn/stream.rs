//! Streams a message to the host without repeating text, even when the runtime retries a broken stream.

use crate::bindings::wit::chat::{Delta, Output};
use crate::chat::shim::Shim;

#[derive(Default)]
pub struct Stream {
    /// The id under which the host knows the current message.
    shown_id: String,
    shown: String,
    /// The id under which the runtime streams the message. A retry has a new id.
    source_id: String,
    /// How many bytes of `shown` came from model calls that hit the output limit. Later calls continue that text.
    carried_len: usize,
    /// How many bytes of `shown` were carried over or have been sent under `source_id`.
    matched_len: usize,
    last_call_completed: bool,
    next_source_continues: bool,
}

impl Stream {
    pub fn call_started(&mut self) {
        self.next_source_continues |= std::mem::take(&mut self.last_call_completed);
    }

    pub fn call_completed(&mut self) {
        self.last_call_completed = true;
    }

    /// Gives up the text that was carried over from earlier model calls.
    pub fn drop_carried(&mut self) {
        (self.carried_len, self.matched_len, self.next_source_continues) = (0, 0, false);
    }

    pub fn push(&mut self, Delta { message_id, text }: Delta, shim: &Shim) {
        self.switch_source(message_id);
        let repeated = &self.shown[self.matched_len..];
        if repeated.starts_with(&text) {
            self.matched_len += text.len();
        } else if let Some(new) = text.strip_prefix(repeated) {
            self.show(new, shim);
        } else {
            let whole = format!("{}{text}", &self.shown[..self.matched_len]);
            self.restart(&whole, shim);
        }
    }

    /// Corrects the streamed text to match the final text of the last model call. Returns the host's id for the
    /// message, and its whole text.
    pub fn complete(&mut self, message_id: String, last_part: &str, shim: &Shim) -> (String, String) {
        self.switch_source(message_id);
        match last_part.strip_prefix(&self.shown[self.carried_len..]) {
            Some(rest) => self.show(rest, shim),
            None => self.restart(&format!("{}{last_part}", &self.shown[..self.carried_len]), shim),
        }
        let Self { shown_id, shown, .. } = std::mem::take(self);
        (shown_id, shown)
    }

    fn switch_source(&mut self, source_id: String) {
        if source_id == self.source_id && !self.shown.is_empty() {
            return;
        }
        if self.shown.is_empty() {
            self.shown_id.clone_from(&source_id);
        }
        if std::mem::take(&mut self.next_source_continues) {
            self.carried_len = self.shown.len();
        }
        (self.source_id, self.matched_len) = (source_id, self.carried_len);
    }

    /// The text streamed so far for the current message.
    pub fn partial(&self) -> &str {
        &self.shown
    }

    fn restart(&mut self, text: &str, shim: &Shim) {
        shim.show(Output::Retract(std::mem::replace(&mut self.shown_id, self.source_id.clone())));
        self.shown.clear();
        self.show(text, shim);
    }

    fn show(&mut self, text: &str, shim: &Shim) {
        self.shown.push_str(text);
        self.matched_len = self.shown.len();
        if !text.is_empty() {
            shim.show(Output::Text(Delta { message_id: self.shown_id.clone(), text: text.to_owned() }));
        }
    }
}
