//! What the chats of one shim share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::incognito::Incognito;
use crate::config::Config;
use crate::failure::Result;
use crate::runtime::Pool;
use crate::store::{ChatDir, ChatLock, Home, PendingWrites};

const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

pub struct Chats {
    /// Erasing a thread takes it out of the runtimes that hold it.
    pub(super) pool: Arc<Pool>,
    lock_timeout: Duration,
    pub(super) pending_writes: PendingWrites,
    pub(super) incognito: Incognito,
    pub(super) pruning: Schedule,
}

impl Chats {
    pub(super) fn new(config: &Config, pool: Arc<Pool>) -> Self {
        Self {
            pool,
            lock_timeout: config.lock_timeout(),
            pending_writes: PendingWrites::default(),
            incognito: Incognito::default(),
            pruning: Schedule::default(),
        }
    }

    /// Waits while another process has the chat.
    pub async fn lock(&self, home: &Home, session_id: &str) -> Result<ChatLock> {
        ChatLock::acquire(&ChatDir::new(home, session_id), &self.pending_writes, self.lock_timeout).await
    }

    /// None if the chat is in use.
    pub(super) fn try_lock(&self, dir: &ChatDir) -> Result<Option<ChatLock>> {
        ChatLock::try_acquire(dir, &self.pending_writes)
    }
}

#[derive(Default)]
pub struct Schedule {
    /// When each home is next pruned.
    pub due: Mutex<HashMap<Home, Instant>>,
    pub home_added: Arc<Notify>,
}

impl Schedule {
    pub fn take_due(&self) -> Vec<Home> {
        let (mut homes, now) = (Vec::new(), Instant::now());
        for (home, due) in self.due.lock().iter_mut().filter(|(_, due)| **due <= now) {
            *due = now + PRUNE_INTERVAL;
            homes.push(home.clone());
        }
        homes
    }
}
