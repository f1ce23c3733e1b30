//! Keeps a chat's binding in step with its turn.

use futures_util::future::BoxFuture;
use uuid::Uuid;

use crate::failure::{Failure, Result};
use crate::store::{Binding, ChatLock, Rollback};
use crate::wit::recovery::Refusals;
use crate::wit::threads::Memory;
use crate::wit::turn::Checkpoint;
use crate::wit::types::Notice;

/// A chat that keeps switching model would otherwise pile up threads until its next reset.
const MAX_RETIRED_THREADS: usize = 8;

pub struct Keeper<'a> {
    chat: &'a ChatLock,
    /// The binding of this turn's thread, without this turn.
    before: Binding,
    /// None until the guest's first checkpoint.
    saved: Option<Binding>,
    expired: Vec<Uuid>,
    writing: Option<BoxFuture<'static, Result<()>>>,
    failure: Option<Failure>,
}

impl<'a> Keeper<'a> {
    pub fn new(chat: &'a ChatLock, key: &str, thread: Uuid, memory: Memory, old: Option<&Binding>) -> Self {
        let listed = chat.threads(old).inspect_err(|failure| tracing::warn!("{}", failure.message));
        let mut expired = listed.unwrap_or_default();
        expired.retain(|&earlier| earlier != thread);
        let retired = expired.split_off(expired.len().saturating_sub(MAX_RETIRED_THREADS));
        let continued = old.filter(|old| old.thread == thread).cloned();
        let before = continued.unwrap_or_else(|| {
            // A fresh thread holds nothing that was refused.
            let refusals = old.map(|old| Refusals { fresh_thread: None, held: false, ..old.refusals.clone() });
            Binding { refusals: refusals.unwrap_or_default(), ..Binding::new(thread, key.to_owned(), memory.clone()) }
        });
        let before =
            Binding { key: key.to_owned(), memory, retired, failed_resumes: 0, partial_summary: false, ..before };
        Self { chat, before, saved: None, expired, writing: None, failure: None }
    }

    /// A fresh thread replaces the old one only here, once it holds the prompt. The turn goes on while the disk works.
    /// `answer` is the event of the reply that the checkpoint ends with, if it ends with one that calls no tool.
    pub async fn save(&mut self, checkpoint: Checkpoint, user_messages: &[String], answer: Option<String>) {
        let Checkpoint { memory, cut_from } = checkpoint;
        let mut binding = Binding { memory, cut_from, ..self.before.clone() };
        if let (None, Some(prompt)) = (&binding.cut_from, user_messages.first()) {
            let Binding { memory, last_kept, last_event, .. } = self.before.clone();
            binding.rollback = Some(Rollback { cut_from: prompt.clone(), mark: memory.mark, last_kept, last_event });
            binding.last_kept = user_messages.to_vec();
            (binding.unsettled, binding.last_event) = (answer.is_none(), answer);
        }
        self.write(binding).await;
    }

    /// `last_event` is none if the thread and the transcript may disagree about this turn.
    pub async fn close(&mut self, last_event: Option<String>, refusals: Option<Refusals>) {
        if let Some(mut binding) = self.saved.clone() {
            if binding.last_kept != self.before.last_kept {
                (binding.unsettled, binding.last_event) = (last_event.is_none(), last_event);
            }
            binding.refusals = refusals.unwrap_or(binding.refusals);
            self.write(binding).await;
        }
        self.flush().await;
    }

    /// Waits until the last checkpoint is on disk.
    pub async fn flush(&mut self) {
        if let Some(writing) = self.writing.take() {
            self.failure = writing.await.err();
        }
    }

    /// A binding that could not be written costs no answer.
    pub fn complaint(&self) -> Option<Notice> {
        self.failure.as_ref().map(|failure| Notice::for_operator("binding-not-saved", &failure.message))
    }

    /// None if the turn never got into the binding. Otherwise the threads that it no longer lists.
    pub fn into_expired(self) -> Option<Vec<Uuid>> {
        self.saved.map(|_| self.expired)
    }

    async fn write(&mut self, binding: Binding) {
        if self.saved.as_ref() != Some(&binding) {
            self.flush().await;
            self.writing = Some(self.chat.write_binding(self.saved.insert(binding).clone()));
        }
    }
}
