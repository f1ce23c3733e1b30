//! Erases threads and chats: on a reset, when the host has replaced or deleted a session, and when one has long been unused.

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use tokio::task::block_in_place;
use uuid::Uuid;

use super::{ChatId, Chats};
use crate::failure::Result;
use crate::protocol::LiveSessions;
use crate::store::{ChatDir, ChatLock, Home, Outbox};

impl Chats {
    pub fn forget_incognito(&self, id: &ChatId) {
        self.incognito.take(id);
    }

    /// Erases the chat's binding, its unsent entries and its threads.
    pub async fn reset(&self, id: &ChatId, home: &Home) -> Result<()> {
        // The host also resets the chats of agents that never ran on Copilot, and those must not get a home.
        if !home.path().exists() {
            return Ok(());
        }
        let lock = self.lock(home, &id.session).await?;
        // The binding is erased even if a thread's files cannot be, so that the chat starts afresh in any case.
        let erased = self.erase_all_threads(&lock).await;
        lock.erase().and(erased)
    }

    /// Erases the chats that the host has deleted without a reset, and gives their number. A chat without a session key
    /// is another host's, such as the command line's. A failure in one chat does not stop the others.
    pub async fn retain(&self, home: &Home, live: &LiveSessions) -> Result<usize> {
        let kept: HashSet<_> = live.session_ids.iter().map(|id| ChatDir::new(home, id)).collect();
        let is_deleted = |dir: &ChatDir| {
            let since_listing =
                UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(Duration::from_millis(live.listed_at));
            !kept.contains(dir) && dir.has_key() && dir.idle_for() > since_listing
        };
        let (mut erased, mut outcome) = (0, Ok(()));
        for dir in block_in_place(|| ChatDir::all(home)).map_err(|error| home.unusable(error))? {
            // It is judged again because a turn may have run just before the lock was taken.
            if is_deleted(&dir)
                && let Ok(Some(lock)) = self.try_lock(&dir)
                && is_deleted(&dir)
            {
                outcome = outcome.and(self.erase_all_threads(&lock).await.and_then(|()| lock.erase()));
                erased += 1;
            }
        }
        if home.path().exists() {
            self.add_home(home);
        }
        outcome.map(|()| erased)
    }

    /// Erases `threads`, and the chats that the host knew by `session_key` before it gave that key to this one.
    pub(super) async fn erase_after_turn(&self, dir: &ChatDir, threads: Vec<Uuid>, session_key: Option<String>) {
        let mut erased = self.erase_threads(dir, threads).await;
        if let Some(key) = session_key {
            erased = erased.and(self.retire_replaced(dir, &key).await);
        }
        if let Err(failure) = erased {
            tracing::warn!("a thread could not be erased: {}", failure.message);
        }
    }

    /// Erases what has been unused for longer than `retention`. A failure in one chat does not stop the others.
    pub(super) async fn prune(&self, home: &Home, retention: Duration) -> Result<()> {
        let mut outcome = Ok(());
        for dir in block_in_place(|| ChatDir::all(home)).map_err(|error| home.unusable(error))? {
            outcome = outcome.and(self.prune_chat(&dir, retention).await);
        }
        outcome
    }

    async fn prune_chat(&self, dir: &ChatDir, retention: Duration) -> Result<()> {
        let claimed = block_in_place(|| dir.claimed_threads()).map_err(|error| dir.home.unusable(error))?;
        let mut unused: Vec<_> = claimed.into_iter().filter(|&(_, age)| age > retention).map(|(id, _)| id).collect();
        if unused.is_empty() && dir.idle_for() <= retention {
            return Ok(());
        }
        let Some(lock) = self.try_lock(dir)? else { return Ok(()) };
        // The age is read again because a turn may have run just before the lock was taken.
        if dir.idle_for() > retention {
            return self.retire(lock).await;
        }
        let bound = lock.binding()?.valid().map(|binding| binding.thread);
        unused.retain(|&thread| Some(thread) != bound);
        self.erase_threads(dir, unused).await
    }

    async fn retire_replaced(&self, dir: &ChatDir, session_key: &str) -> Result<()> {
        for replaced in block_in_place(|| dir.claim_key(session_key)).map_err(|error| dir.home.unusable(error))? {
            if let Some(lock) = self.try_lock(&replaced)? {
                self.retire(lock).await?;
            }
        }
        Ok(())
    }

    /// Unlike a reset, this keeps the entries that have not reached the host's transcript.
    async fn retire(&self, lock: ChatLock) -> Result<()> {
        self.erase_all_threads(&lock).await?;
        let is_empty = |outbox: Outbox| outbox.waiting().is_ok_and(|numbers| numbers.is_empty());
        if is_empty(lock.outbox()) && is_empty(lock.outbox().set_aside()) {
            lock.erase()
        } else {
            lock.remove_binding()
        }
    }

    async fn erase_all_threads(&self, lock: &ChatLock) -> Result<()> {
        let threads = lock.threads(lock.binding()?.valid().as_ref())?;
        self.erase_threads(lock.chat(), threads).await
    }

    /// Takes the threads out of every runtime that holds them, and off the disk.
    async fn erase_threads(&self, dir: &ChatDir, threads: Vec<Uuid>) -> Result<()> {
        for thread in threads {
            for runtime in self.pool.holders(thread) {
                runtime.lock_thread(thread).await.delete().await;
            }
            block_in_place(|| dir.erase_thread(thread)).map_err(|error| dir.home.unusable(error))?;
        }
        Ok(())
    }
}
