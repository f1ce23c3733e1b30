//! The attempts in flight: their limit, their order within a chat, and the way to abort or steer each.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::chat::ChatId;
use crate::failure::{ErrorCode, Result};
use crate::interrupt::{Interruption, Interrupts, Pause};
use crate::protocol::TurnInput;
use crate::rpc::{Reply, bad_params};
use crate::turn::Mailbox;

pub struct Registry {
    limit: usize,
    attempts: Mutex<Vec<Arc<Attempt>>>,
}

/// A turn, a compaction or a reset.
pub struct Attempt {
    /// None if the host has given it no id by which to abort it.
    run_id: Option<String>,
    chat: ChatId,
    /// A one-off completion neither waits for its chat's other attempts nor makes them wait.
    is_one_off: bool,
    pub interrupts: Interrupts,
    /// None for anything but a turn.
    mailbox: Option<Mailbox>,
    /// Set while the host has stopped the attempt's clock.
    pause: Mutex<Option<Pause>>,
    done: CancellationToken,
}

/// Keeps an attempt in the registry, and its chat's later attempts waiting, until it is dropped.
pub struct Registration {
    registry: Arc<Registry>,
    attempt: Arc<Attempt>,
    earlier: Vec<CancellationToken>,
}

impl Attempt {
    pub fn turn(chat: ChatId, turn: &TurnInput, interrupts: Interrupts, mailbox: Mailbox) -> Self {
        let attempt = Self::between_turns(chat, Some(turn.run_id.clone()), interrupts);
        Self { is_one_off: turn.is_one_off(), mailbox: Some(mailbox), ..attempt }
    }

    /// For work on a chat between its turns.
    pub fn between_turns(chat: ChatId, run_id: Option<String>, interrupts: Interrupts) -> Self {
        let (run_id, done) = (run_id.filter(|id| !id.is_empty()), CancellationToken::new());
        Self { run_id, chat, is_one_off: false, interrupts, mailbox: None, pause: Mutex::default(), done }
    }

    pub fn set_paused(&self, paused: bool) {
        *self.pause.lock() = paused.then(|| self.interrupts.pause());
    }
}

impl Registry {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, attempts: Mutex::default() })
    }

    pub fn len(&self) -> usize {
        self.attempts.lock().len()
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
        for attempt in self.attempts.lock().iter().filter(|attempt| attempt.chat == chat) {
            attempt.interrupts.abort();
        }
        self.insert(Attempt::between_turns(chat, None, Interrupts::new(None)))
    }

    pub fn abort_all(&self) {
        self.attempts.lock().iter().for_each(|attempt| attempt.interrupts.abort());
    }

    /// None if no such turn is in flight.
    pub fn mailbox(&self, run_id: &str) -> Option<Mailbox> {
        self.find(run_id)?.mailbox.clone()
    }

    pub fn find(&self, run_id: &str) -> Option<Arc<Attempt>> {
        self.attempts.lock().iter().find(|attempt| attempt.run_id.as_deref() == Some(run_id)).cloned()
    }

    fn insert(self: &Arc<Self>, attempt: Attempt) -> Registration {
        let mut attempts = self.attempts.lock();
        let must_follow = |other: &Attempt| other.chat == attempt.chat && !other.is_one_off && !attempt.is_one_off;
        let earlier = attempts.iter().filter(|other| must_follow(other)).map(|other| other.done.clone()).collect();
        Registration { registry: self.clone(), attempt: attempts.push_mut(Arc::new(attempt)).clone(), earlier }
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
        self.attempt.interrupts.run(self.earlier_ended()).await?;
        Ok(self)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry.attempts.lock().retain(|other| !Arc::ptr_eq(other, &self.attempt));
        self.attempt.done.cancel();
    }
}
