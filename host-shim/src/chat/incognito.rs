//! What the shim remembers of incognito chats between their turns. None of it reaches the disk.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::ChatId;
use crate::policy::VaultContents;
use crate::wit::chat::Message;

const MAX_CHATS: usize = 64;
/// This is about what a recap can use in a window of 300,000 tokens.
const MAX_BYTES_PER_CHAT: usize = 1 << 20;

#[derive(Default, PartialEq)]
pub struct Remembered {
    /// The chat so far, for a host that gives no history of its own.
    pub messages: Option<Vec<Message>>,
    /// What the guest saved.
    pub state: Option<String>,
    pub vault: VaultContents,
}

/// The least recently used chat comes first.
#[derive(Default)]
pub struct Incognito(Mutex<VecDeque<(ChatId, Remembered)>>);

impl Incognito {
    /// Gives what is remembered of the chat, and forgets it.
    pub fn take(&self, id: &ChatId) -> Remembered {
        let mut chats = self.0.lock();
        let at = chats.iter().position(|(chat, _)| chat == id);
        at.and_then(|at| chats.remove(at)).map(|(_, remembered)| remembered).unwrap_or_default()
    }

    pub fn put(&self, id: ChatId, mut remembered: Remembered) {
        remembered.messages.take_if(|messages| messages.is_empty());
        if remembered == Remembered::default() {
            return;
        }
        let mut bytes = 0;
        let fits = |message: &&Message| {
            let has_room = bytes < MAX_BYTES_PER_CHAT;
            bytes += message.content.len();
            has_room
        };
        if let Some(messages) = &mut remembered.messages {
            let kept = messages.iter().rev().take_while(fits).count();
            messages.drain(..messages.len() - kept);
        }
        let mut chats = self.0.lock();
        if chats.len() == MAX_CHATS {
            chats.pop_front();
        }
        chats.push_back((id, remembered));
    }
}
