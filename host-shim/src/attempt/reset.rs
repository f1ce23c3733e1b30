//! Makes a chat forget: its binding, its unsent entries and its threads all go.

use super::admission;
use super::keeper::erase_threads;
use super::registry::Ticket;
use crate::failure::Result;
use crate::harness::Harness;
use crate::protocol::Attempt;
use crate::store::ChatLock;

pub async fn reset(harness: &Harness, params: &Attempt, ticket: Ticket) -> Result<()> {
    ticket.turn_comes().await;
    harness.incognito.take(params);
    let home = admission::home(harness, params)?;
    // The host resets chats of agents that never ran on Copilot too.
    if !home.path().exists() {
        return Ok(());
    }
    let chat = ChatLock::acquire(&home, &params.session_id, harness.config.lock_timeout()).await?;
    let threads = chat.binding()?.0.map(|binding| [binding.retired, vec![binding.thread]].concat());
    // The binding goes even if a thread's files will not, so the chat forgets in any case.
    let erased = erase_threads(harness, &home, threads.unwrap_or_default()).await;
    chat.erase().and(erased)
}
