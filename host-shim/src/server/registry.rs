//! The attempts in flight: their limit, their order within a chat, and the way to abort or steer each.

use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::reply::{Reply, bad_params};
use crate::chat::ChatId;
use crate::failure::{ErrorCode, Result};
use crate::interrupt::{Interruption, Interrupts, Pause};
use crate::turn::Mailbox;

pub struct Registry {
    limit: usize,
    entries: Mutex<Vec<Arc<Entry>>>,
}

/// A turn, a compaction or a reset.
pub struct Attempt {
    /// None if the host has given it no id by which to abort it.
    pub run_id: Option<String>,
    pub chat: ChatId,
    /// A one-off completion neither waits for its chat's other attempts nor makes them wait.
    pub is_one_off: bool,
    pub interrupts: Interrupts,
    /// None for anything but a turn.
    pub mailbox: Option<Mailbox>,
}

struct Entry {
    attempt: Attempt,
    /// Set while the host has stopped the attempt's clock.
    pause: Mutex<Option<Pause>>,
    done: CancellationToken,
}

/// Keeps an attempt in the registry, and its chat's later attempts waiting, until it is dropped.
pub struct Registration {
    registry: Arc<Registry>,
    entry: Arc<Entry>,
    earlier: Vec<CancellationToken>,
}

impl Attempt {
    /// For work on a chat between its turns.
    pub fn between_turns(chat: ChatId, run_id: Option<String>, interrupts: Interrupts) -> Self {
        Self { run_id: run_id.filter(|id| !id.is_empty()), chat, is_one_off: false, interrupts, mailbox: None }
    }
}

impl Registry {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, entries: Mutex::default() })
    }

    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }

    /// The outer error is a mistake of the host's, and fails its call. The inner one becomes the attempt's result.
    pub fn register(self: &Arc<Self>, attempt: Attempt) -> Reply<Result<Registration>> {
        if let Some(run_id) = attempt.run_id.as_ref().filter(|run_id| self.find(run_id).is_some()) {
            return Err(bad_params(format_args!("runId: {run_id:?} is already running")));
        }
        let limit = self.limit;
        if self.len() >= limit {
            return Ok(Err(ErrorCode::LimitExceeded.because(format_args!(
                "{limit} attempts are running or waiting, which is the limit; try later or raise pool.maxAttempts"
            ))));
        }
        Ok(Ok(self.insert(attempt)))
    }

    /// Aborts the chat's attempts and queues a reset behind them. The limit does not apply to a reset.
    pub fn register_reset(self: &Arc<Self>, chat: ChatId) -> Registration {
        for entry in self.entries.lock().iter().filter(|entry| entry.attempt.chat == chat) {
            entry.attempt.interrupts.abort();
        }
        self.insert(Attempt::between_turns(chat, None, Interrupts::new(None)))
    }

    /// Gives false if no such attempt is in flight.
    pub fn abort(&self, run_id: &str) -> bool {
        self.find(run_id).inspect(|entry| entry.attempt.interrupts.abort()).is_some()
    }

    /// Gives false if no such attempt is in flight.
    pub fn set_paused(&self, run_id: &str, paused: bool) -> bool {
        let set = |entry: &Arc<Entry>| *entry.pause.lock() = paused.then(|| entry.attempt.interrupts.pause());
        self.find(run_id).inspect(set).is_some()
    }

    pub fn abort_all(&self) {
        self.entries.lock().iter().for_each(|entry| entry.attempt.interrupts.abort());
    }

    /// None if no such turn is in flight.
    pub fn mailbox(&self, run_id: &str) -> Option<Mailbox> {
        self.find(run_id)?.attempt.mailbox.clone()
    }

    fn find(&self, run_id: &str) -> Option<Arc<Entry>> {
        self.entries.lock().iter().find(|entry| entry.attempt.run_id.as_deref() == Some(run_id)).cloned()
    }

    fn insert(self: &Arc<Self>, attempt: Attempt) -> Registration {
        let mut entries = self.entries.lock();
        let must_follow = |other: &Attempt| other.chat == attempt.chat && !other.is_one_off && !attempt.is_one_off;
        let earlier =
            entries.iter().filter(|other| must_follow(&other.attempt)).map(|other| other.done.clone()).collect();
        let entry = entries
            .push_mut(Arc::new(Entry { attempt, pause: Mutex::default(), done: CancellationToken::new() }))
            .clone();
        Registration { registry: self.clone(), entry, earlier }
    }
}

impl Registration {
    /// Resolves when the chat's earlier attempts have ended, whether or not this one is interrupted.
    pub async fn earlier_ended(&self) {
        for done in &self.earlier {
            done.cancelled().await;
        }
    }

    /// As [`Self::earlier_ended`], but an interruption ends the wait.
    pub async fn ready(self) -> Result<Self, Interruption> {
        self.entry.attempt.interrupts.run(self.earlier_ended().map(Ok)).await?;
        Ok(self)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry.entries.lock().retain(|entry| !Arc::ptr_eq(entry, &self.entry));
        self.entry.done.cancel();
    }
}
