//! Keeps a chat's binding in step with its running turn.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use uuid::Uuid;

use crate::failure::{Failure, Result};
use crate::runtime::{ThreadEnd, Window};
use crate::store::{Binding, ChatLock, Rollback};
use crate::wit::recovery::Refusals;
use crate::wit::threads::Memory;
use crate::wit::turn::Checkpoint;

/// Without a limit, a chat that keeps switching provider would pile up threads until its next reset.
const MAX_RETIRED_THREADS: usize = 8;

/// Digests of the settings that a thread is tied to.
pub struct Keys {
    pub model: String,
    /// Leaves out which model it is.
    pub account: String,
}

pub struct BindingWriter {
    lock: Arc<ChatLock>,
    /// The binding of this turn's thread, without this turn.
    before: Binding,
    /// The digest of the standing context that came with this turn's prompt.
    standing_context: Option<String>,
    /// None until the guest's first checkpoint.
    saved: Option<Binding>,
    /// The earlier threads that are over the limit.
    expired: Vec<Uuid>,
    writing: Option<BoxFuture<'static, Result<()>>>,
    /// Why the last write failed, if it did.
    failure: Option<Failure>,
}

impl BindingWriter {
    pub(super) fn new(lock: Arc<ChatLock>, thread: Uuid, keys: &Keys, memory: &Memory, old: Option<&Binding>) -> Self {
        let listed = lock.threads(old).inspect_err(|failure| tracing::warn!("{}", failure.message));
        let mut expired = listed.unwrap_or_default();
        expired.retain(|&earlier| earlier != thread);
        let retired = expired.split_off(expired.len().saturating_sub(MAX_RETIRED_THREADS));

        let (key, memory) = (keys.model.clone(), memory.clone());
        let mut before = match old {
            Some(old) if old.thread == thread => {
                Binding { key, memory, retired, failed_resumes: 0, partial_summary: false, ..old.clone() }
            }
            _ => {
                // The chat's record of refusals carries over, but a fresh thread holds nothing that was refused.
                let refusals = old.map(|old| Refusals { fresh_thread: None, held: false, ..old.refusals.clone() });
                Binding { retired, refusals: refusals.unwrap_or_default(), ..Binding::new(thread, key, memory) }
            }
        };
        before.account_key = Some(keys.account.clone());
        Self { lock, before, standing_context: None, saved: None, expired, writing: None, failure: None }
    }

    /// Records which of the host's projections the thread holds from this turn on.
    pub(super) fn with_projection(mut self, id: Option<String>) -> Self {
        self.before.projection = id;
        self
    }

    pub fn record_standing_context(&mut self, digest: Option<String>) {
        self.standing_context = digest;
    }

    /// Notes for the next checkpoint how large the thread is. One that was shortened may have lost its standing context.
    pub fn record_thread(&mut self, window: Option<Window>, was_shortened: bool) {
        self.before.tokens = window.map(|window| window.current_tokens).or(self.before.tokens);
        if was_shortened {
            (self.standing_context, self.before.standing_context) = (None, None);
        }
    }

    /// Starts writing a checkpoint, and does not wait for the disk. The first one replaces the chat's old thread.
    ///
    /// `user_messages` are the event ids of the prompt and any steering. `answer` is the event id of the reply that the
    /// checkpoint ends with, if it ends with a reply that calls no tool.
    pub async fn save(&mut self, checkpoint: Checkpoint, user_messages: &[String], answer: Option<String>) {
        let Checkpoint { memory, cut_from } = checkpoint;
        let mut binding = Binding { memory, cut_from, ..self.before.clone() };
        if let (None, Some(prompt)) = (&binding.cut_from, user_messages.first()) {
            let Binding { memory, last_kept, last_event, .. } = self.before.clone();
            binding.rollback = Some(Rollback { cut_from: prompt.clone(), mark: memory.mark, last_kept, last_event });
            binding.standing_context = self.standing_context.clone().or(binding.standing_context);
            binding.last_kept = user_messages.to_vec();
            (binding.unsettled, binding.last_event) = (answer.is_none(), answer);
        }
        self.write(binding).await;
    }

    /// Waits until the last checkpoint is on disk.
    pub async fn flush(&mut self) {
        if let Some(writing) = self.writing.take() {
            self.failure = writing.await.err();
        }
    }

    /// Records how the turn ended, and waits for the disk. Without `refusals`, the stored ones stay. A turn that
    /// `is_disposable` is cut from the thread before its next use, and still counts as seen.
    pub async fn finish(&mut self, end: ThreadEnd, refusals: Option<&Refusals>, is_disposable: bool) -> Result<()> {
        if let Some(mut binding) = self.saved.clone() {
            let keeps_this_turn = binding.last_kept != self.before.last_kept;
            if keeps_this_turn {
                (binding.unsettled, binding.last_event) = (end.last_event.is_none(), end.last_event);
                binding.partial_summary |= end.shortened_late;
                if is_disposable && !end.shortened && !binding.unsettled {
                    let cut_from = binding.last_kept.first().cloned();
                    binding = Binding { memory: binding.memory, cut_from, ..self.before.clone() };
                }
            }
            binding.standing_context.take_if(|_| end.shortened);
            binding.refusals = refusals.cloned().unwrap_or(binding.refusals);
            self.write(binding).await;
        }
        self.flush().await;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// The threads that the binding no longer lists. None if the turn never reached a checkpoint.
    pub(super) fn into_expired(self) -> Option<Vec<Uuid>> {
        self.saved.map(|_| self.expired)
    }

    async fn write(&mut self, binding: Binding) {
        if self.saved.as_ref() != Some(&binding) {
            self.flush().await;
            self.writing = Some(self.lock.write_binding(self.saved.insert(binding).clone()));
        }
    }
}
