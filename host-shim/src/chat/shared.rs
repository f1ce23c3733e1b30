//! What the chats of one shim share, and its upkeep between turns: writing what a full disk refused, and pruning homes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::block_in_place;

use super::incognito::Incognito;
use crate::config::Config;
use crate::failure::Result;
use crate::runtime::Pool;
use crate::store::{ChatDir, ChatLock, Home, PendingWrites, trim_logs};

const RETRY_INTERVAL: Duration = Duration::from_secs(5);
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

pub struct Chats {
    /// Erasing a thread takes it out of the runtimes that hold it.
    pub(super) pool: Arc<Pool>,
    lock_timeout: Duration,
    pub(super) pending_writes: PendingWrites,
    pub(super) incognito: Incognito,
    /// When each home that this shim has used is next pruned.
    prune_at: Mutex<HashMap<Home, Instant>>,
    home_added: Arc<Notify>,
}

impl Chats {
    pub fn start(config: &Config, pool: Arc<Pool>) -> Arc<Self> {
        let chats = Arc::new(Self {
            pool,
            lock_timeout: config.lock_timeout(),
            pending_writes: PendingWrites::default(),
            incognito: Incognito::default(),
            prune_at: Mutex::default(),
            home_added: Arc::default(),
        });
        tokio::spawn(keep_house(Arc::downgrade(&chats), chats.home_added.clone(), config.thread_retention()));
        chats
    }

    /// Waits while another process has the chat.
    pub async fn lock(&self, home: &Home, session_id: &str) -> Result<ChatLock> {
        ChatLock::acquire(&ChatDir::new(home, session_id), &self.pending_writes, self.lock_timeout).await
    }

    /// None if the chat is in use.
    pub fn try_lock(&self, dir: &ChatDir) -> Result<Option<ChatLock>> {
        ChatLock::try_acquire(dir, &self.pending_writes)
    }

    /// Has the home pruned now and then regularly, unless it is on the schedule already.
    pub fn add_home(&self, home: &Home) {
        self.prune_at.lock().entry(home.clone()).or_insert_with(|| {
            self.home_added.notify_one();
            Instant::now()
        });
    }

    /// Tries again to write the files that the disk refused. A chat that is in use is skipped.
    pub fn retry_writes(&self) {
        for dir in self.pending_writes.chats() {
            // Taking the lock does the writing.
            let _ = self.try_lock(&dir);
        }
    }

    fn take_due_homes(&self) -> Vec<Home> {
        let (mut homes, now) = (Vec::new(), Instant::now());
        for (home, due) in self.prune_at.lock().iter_mut().filter(|(_, due)| **due <= now) {
            *due = now + PRUNE_INTERVAL;
            homes.push(home.clone());
        }
        homes
    }
}

/// Runs until `chats` is dropped. Without a retention, only logs are pruned.
async fn keep_house(chats: Weak<Chats>, home_added: Arc<Notify>, retention: Option<Duration>) {
    loop {
        let _ = tokio::time::timeout(RETRY_INTERVAL, home_added.notified()).await;
        let Some(chats) = chats.upgrade() else { return };
        chats.retry_writes();
        for home in chats.take_due_homes() {
            if let Err(error) = block_in_place(|| trim_logs(&home)) {
                tracing::warn!("the runtime's logs could not be trimmed: {error}");
            }
            if let Some(retention) = retention
                && let Err(failure) = chats.prune(&home, retention).await
            {
                tracing::warn!("unused threads could not be erased: {}", failure.message);
            }
        }
    }
}
