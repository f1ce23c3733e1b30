//! What incognito chats have said, in memory alone, for a host that gives no history of its own.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::registry::chat_of;
use crate::component::wit::types::Message;
use crate::protocol::{Attempt, Mirror};

const MAX_CHATS: usize = 64;
/// More than a recap can use.
const MAX_BYTES_A_CHAT: usize = 256 * 1024;

type Chat = ((String, String), Vec<Message>);

/// The chat that spoke last is last.
#[derive(Default)]
pub struct Incognito(Mutex<VecDeque<Chat>>);

impl Incognito {
    pub fn is_needed_by(params: &Attempt) -> bool {
        let has_history = params.history.is_some() || params.history_cursor.is_some();
        params.ephemeral == Some(true) && params.mirror.unwrap_or_default() == Mirror::All && !has_history
    }

    /// Gives the chat's messages, and forgets them.
    pub fn take(&self, params: &Attempt) -> Vec<Message> {
        let (mut chats, wanted) = (self.0.lock(), chat_of(params));
        let at = chats.iter().position(|(chat, _)| *chat == wanted);
        at.and_then(|at| chats.remove(at)).map(|(_, messages)| messages).unwrap_or_default()
    }

    pub fn put(&self, params: &Attempt, mut messages: Vec<Message>) {
        let mut bytes = 0;
        let fits = |message: &&Message| {
            let has_room = bytes < MAX_BYTES_A_CHAT;
            bytes += message.content.len();
            has_room
        };
        let kept = messages.iter().rev().take_while(fits).count();
        let mut chats = self.0.lock();
        if chats.len() == MAX_CHATS {
            chats.pop_front();
        }
        chats.push_back((chat_of(params), messages.split_off(messages.len() - kept)));
    }
}
