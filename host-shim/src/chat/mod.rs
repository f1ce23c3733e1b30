//! Chats: their bindings, their transcript writes, the memory of incognito ones, and erasing them.

mod binding;
mod erase;
mod housekeeping;
mod incognito;
mod mirror;
mod open;
mod sender;

use std::sync::Arc;
use std::time::Duration;

use self::housekeeping::Schedule;
use self::incognito::Incognito;
pub use self::open::{Chat, Past};
pub use self::sender::for_guest;
use crate::config::Config;
use crate::failure::Result;
use crate::runtime::Pool;
use crate::store::{ChatDir, ChatLock, Home, PendingWrites};

/// Identifies a chat within one shim.
#[derive(Clone, PartialEq)]
pub struct ChatId {
    agent: String,
    session: String,
}

impl ChatId {
    pub fn new(agent_id: &str, session_id: &str) -> Self {
        Self { agent: agent_id.trim().to_ascii_lowercase(), session: session_id.to_owned() }
    }
}

/// What the chats of one shim share.
pub struct Chats {
    /// Erasing a thread takes it out of the runtimes that hold it.
    pool: Arc<Pool>,
    lock_timeout: Duration,
    pending_writes: PendingWrites,
    incognito: Incognito,
    pruning: Schedule,
}

impl Chats {
    pub fn start(config: &Config, pool: Arc<Pool>) -> Arc<Self> {
        let chats = Arc::new(Self {
            pool,
            lock_timeout: config.lock_timeout(),
            pending_writes: PendingWrites::default(),
            incognito: Incognito::default(),
            pruning: Schedule::default(),
        });
        housekeeping::start(&chats, config.thread_retention());
        chats
    }

    /// Waits while another process has the chat.
    pub async fn lock(&self, home: &Home, session_id: &str) -> Result<ChatLock> {
        ChatLock::acquire(&ChatDir::new(home, session_id), &self.pending_writes, self.lock_timeout).await
    }

    /// None if the chat is in use.
    fn try_lock(&self, dir: &ChatDir) -> Result<Option<ChatLock>> {
        ChatLock::try_acquire(dir, &self.pending_writes)
    }
}
