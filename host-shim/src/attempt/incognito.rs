//! What is known of incognito chats between their turns, in memory alone.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::registry::chat_of;
use crate::protocol::{Attempt, Mirror};
use crate::wit::recovery::Refusals;
use crate::wit::types::Message;

const MAX_CHATS: usize = 64;
/// More than a recap can use.
const MAX_BYTES_A_CHAT: usize = 256 * 1024;

#[derive(Default, PartialEq)]
pub struct Remembered {
    /// What the chat has said, for a host that gives no history of its own.
    pub messages: Vec<Message>,
    pub refusals: Refusals,
}

/// The chat that spoke last is last.
#[derive(Default)]
pub struct Incognito(Mutex<VecDeque<((String, String), Remembered)>>);

impl Incognito {
    pub fn keeps_messages_of(params: &Attempt) -> bool {
        let has_history = params.history.is_some() || params.history_cursor.is_some();
        params.is_incognito() && params.mirror.unwrap_or_default() == Mirror::All && !has_history
    }

    /// Gives what is known of the chat, and forgets it.
    pub fn take(&self, params: &Attempt) -> Remembered {
        let (mut chats, wanted) = (self.0.lock(), chat_of(params));
        let at = chats.iter().position(|(chat, _)| *chat == wanted);
        at.and_then(|at| chats.remove(at)).map(|(_, remembered)| remembered).unwrap_or_default()
    }

    pub fn put(&self, params: &Attempt, mut remembered: Remembered) {
        if remembered == Remembered::default() {
            return;
        }
        let mut bytes = 0;
        let fits = |message: &&Message| {
            let has_room = bytes < MAX_BYTES_A_CHAT;
            bytes += message.content.len();
            has_room
        };
        let kept = remembered.messages.iter().rev().take_while(fits).count();
        remembered.messages.drain(..remembered.messages.len() - kept);
        let mut chats = self.0.lock();
        if chats.len() == MAX_CHATS {
            chats.pop_front();
        }
        chats.push_back((chat_of(params), remembered));
    }
}
