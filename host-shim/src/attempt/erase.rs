//! Erases threads and chats: on a reset, when the host has replaced a session, and when one has long been unused.

use std::time::Duration;

use tokio::task::block_in_place;
use uuid::Uuid;

use super::admission;
use super::registry::Ticket;
use crate::failure::Result;
use crate::harness::Harness;
use crate::protocol::Attempt;
use crate::store::{ChatDir, ChatLock, Home};

/// Makes a chat forget: its binding, its unsent entries and its threads all go.
pub async fn reset(harness: &Harness, params: &Attempt, ticket: Ticket) -> Result<()> {
    ticket.turn_comes().await;
    harness.incognito.take(params);
    let home = admission::home(harness, params)?;
    // The host resets chats of agents that never ran on Copilot too.
    if !home.path().exists() {
        return Ok(());
    }
    let lock = harness.lock(&home, &params.session_id).await?;
    // The binding goes even if a thread's files will not, so the chat forgets in any case.
    let erased = erase_all_threads(harness, &lock).await;
    lock.erase().and(erased)
}

/// Takes threads out of every runtime that holds them, and off the disk.
pub async fn erase_threads(harness: &Harness, chat: &ChatDir, threads: Vec<Uuid>) -> Result<()> {
    for thread in threads {
        for runtime in harness.pool.holders(thread) {
            runtime.lock_thread(thread).await.delete().await;
        }
        block_in_place(|| chat.erase_thread(thread)).map_err(|error| chat.home.unusable(error))?;
    }
    Ok(())
}

/// Erases the chats that the host knew by this key before it gave the key to `chat`.
pub async fn erase_replaced(harness: &Harness, chat: &ChatDir, key: &str) -> Result<()> {
    for replaced in block_in_place(|| chat.claim_key(key)).map_err(|error| chat.home.unusable(error))? {
        if let Some(lock) = ChatLock::try_acquire(&replaced, &harness.pending_writes)? {
            retire(harness, lock).await?;
        }
    }
    Ok(())
}

/// Erases what has been unused for longer than `limit`. A chat that fails does not keep the others from being pruned.
pub async fn prune(harness: &Harness, home: &Home, limit: Duration) -> Result<()> {
    let mut outcome = Ok(());
    for chat in block_in_place(|| ChatDir::all(home)).map_err(|error| home.unusable(error))? {
        outcome = outcome.and(prune_chat(harness, &chat, limit).await);
    }
    outcome
}

async fn prune_chat(harness: &Harness, chat: &ChatDir, limit: Duration) -> Result<()> {
    let claimed = block_in_place(|| chat.claimed_threads()).map_err(|error| chat.home.unusable(error))?;
    let mut unused: Vec<_> = claimed.into_iter().filter(|&(_, unused)| unused > limit).map(|(id, _)| id).collect();
    if unused.is_empty() && chat.idle_for() <= limit {
        return Ok(());
    }
    let Some(lock) = ChatLock::try_acquire(chat, &harness.pending_writes)? else { return Ok(()) };
    // Asked again, as a turn may have come before the lock did.
    if chat.idle_for() > limit {
        return retire(harness, lock).await;
    }
    let bound = lock.binding()?.0.map(|binding| binding.thread);
    unused.retain(|&thread| Some(thread) != bound);
    erase_threads(harness, chat, unused).await
}

/// Unlike a reset, this keeps what the host's transcript has yet to get.
async fn retire(harness: &Harness, lock: ChatLock) -> Result<()> {
    erase_all_threads(harness, &lock).await?;
    let unsent = lock.outbox().waiting().map_err(|error| lock.unusable(error))?;
    if unsent.is_empty() { lock.erase() } else { lock.remove_binding() }
}

async fn erase_all_threads(harness: &Harness, lock: &ChatLock) -> Result<()> {
    let threads = lock.threads(lock.binding()?.0.as_ref())?;
    erase_threads(harness, lock.chat(), threads).await
}
