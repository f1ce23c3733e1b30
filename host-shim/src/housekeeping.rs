//! Work between turns: writing what a full disk refused, and pruning each home that this shim has used.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::attempt;
use crate::harness::Harness;
use crate::store::{ChatLock, Home};

const RETRY_EVERY: Duration = Duration::from_secs(5);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Housekeeping {
    /// When each home is next pruned.
    due: Mutex<HashMap<Home, Instant>>,
    new_home: Arc<Notify>,
}

impl Housekeeping {
    pub fn note_home(&self, home: &Home) {
        self.due.lock().entry(home.clone()).or_insert_with(|| {
            self.new_home.notify_one();
            Instant::now()
        });
    }

    fn take_due(&self) -> Vec<Home> {
        let (mut homes, now) = (Vec::new(), Instant::now());
        for (home, due) in self.due.lock().iter_mut().filter(|(_, due)| **due <= now) {
            *due = now + PRUNE_EVERY;
            homes.push(home.clone());
        }
        homes
    }
}

pub fn start(harness: &Arc<Harness>) {
    tokio::spawn(run(Arc::downgrade(harness), harness.housekeeping.new_home.clone()));
}

async fn run(harness: Weak<Harness>, new_home: Arc<Notify>) {
    loop {
        let _ = tokio::time::timeout(RETRY_EVERY, new_home.notified()).await;
        let Some(harness) = harness.upgrade() else { return };
        retry_writes(&harness);
        let Some(limit) = harness.config.thread_retention() else { continue };
        for home in harness.housekeeping.take_due() {
            if let Err(failure) = attempt::prune(&harness, &home, limit).await {
                tracing::warn!("unused threads could not be erased: {}", failure.message);
            }
        }
    }
}

/// A chat that is in use is left to the next round.
pub fn retry_writes(harness: &Harness) {
    for chat in harness.pending_writes.chats() {
        let _ = ChatLock::try_acquire(&chat, &harness.pending_writes);
    }
}
