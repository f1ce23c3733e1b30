//! Work between turns: writing what a full disk refused, and pruning each home that this shim has used.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::task::block_in_place;

use super::Chats;
use crate::config::Config;
use crate::runtime::Pool;
use crate::store::{Home, trim_logs};

const RETRY_INTERVAL: Duration = Duration::from_secs(5);

impl Chats {
    pub fn start(config: &Config, pool: Arc<Pool>) -> Arc<Self> {
        let chats = Arc::new(Self::new(config, pool));
        tokio::spawn(run(Arc::downgrade(&chats), chats.pruning.home_added.clone(), config.thread_retention()));
        chats
    }

    /// Has the home pruned now and then regularly, unless it is on the schedule already.
    pub fn add_home(&self, home: &Home) {
        self.pruning.due.lock().entry(home.clone()).or_insert_with(|| {
            self.pruning.home_added.notify_one();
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
}

/// Runs until `chats` is dropped. Without a retention, only logs are pruned.
async fn run(chats: Weak<Chats>, home_added: Arc<Notify>, retention: Option<Duration>) {
    loop {
        let _ = tokio::time::timeout(RETRY_INTERVAL, home_added.notified()).await;
        let Some(chats) = chats.upgrade() else { return };
        chats.retry_writes();
        for home in chats.pruning.take_due() {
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
