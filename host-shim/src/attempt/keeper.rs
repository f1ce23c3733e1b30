//! Keeps a chat's binding in step with its turn.

use futures_util::future::BoxFuture;
use uuid::Uuid;

use crate::component::wit::turn::Checkpoint;
use crate::component::wit::types::Notice;
use crate::failure::{Failure, Result};
use crate::harness::Harness;
use crate::store::{Binding, ChatLock, Home};

/// A chat that keeps switching model would otherwise pile up threads until its next reset.
const MAX_RETIRED_THREADS: usize = 8;

pub struct Keeper<'a> {
    chat: &'a ChatLock,
    key: &'a str,
    thread: Uuid,
    last_kept: Vec<String>,
    retired: Vec<Uuid>,
    expired: Vec<Uuid>,
    writing: Option<BoxFuture<'static, Result<()>>>,
    saved: bool,
    failure: Option<Failure>,
}

impl<'a> Keeper<'a> {
    pub fn new(chat: &'a ChatLock, key: &'a str, thread: Uuid, before: Option<&Binding>) -> Self {
        let earlier = before.into_iter().flat_map(|binding| binding.retired.iter().chain([&binding.thread]));
        let mut expired: Vec<_> = earlier.copied().filter(|&earlier| earlier != thread).collect();
        let retired = expired.split_off(expired.len().saturating_sub(MAX_RETIRED_THREADS));
        let last_kept = before
            .filter(|binding| binding.thread == thread)
            .map(|binding| binding.last_kept.clone())
            .unwrap_or_default();
        Self { chat, key, thread, last_kept, retired, expired, writing: None, saved: false, failure: None }
    }

    /// A fresh thread replaces the old one only here, once it holds the prompt. The turn goes on while the disk works.
    pub async fn save(&mut self, Checkpoint { memory, cut_from }: Checkpoint, user_messages: &[String]) {
        self.flush().await;
        if cut_from.is_none() && !user_messages.is_empty() {
            self.last_kept = user_messages.to_vec();
        }
        let binding = Binding {
            thread: self.thread,
            key: self.key.to_owned(),
            memory,
            last_kept: self.last_kept.clone(),
            cut_from,
            retired: self.retired.clone(),
        };
        self.writing = Some(self.chat.bind(binding));
    }

    /// Waits until the last checkpoint is on disk.
    pub async fn flush(&mut self) {
        if let Some(writing) = self.writing.take() {
            self.failure = writing.await.err();
            self.saved |= self.failure.is_none();
        }
    }

    /// A binding that could not be written costs no answer: the next turn catches up from the host's transcript.
    pub fn complaint(&self) -> Option<Notice> {
        self.failure.as_ref().map(|failure| Notice {
            kind: "binding-not-saved".to_owned(),
            message: failure.message.clone(),
            for_user: false,
        })
    }

    /// None if the binding was never written. Otherwise the threads that it no longer lists.
    pub fn into_expired(self) -> Option<Vec<Uuid>> {
        self.saved.then_some(self.expired)
    }
}

/// Takes threads out of every runtime that holds them, and off the disk.
pub async fn erase_threads(harness: &Harness, home: &Home, threads: impl IntoIterator<Item = Uuid>) -> Result<()> {
    for thread in threads {
        for runtime in harness.pool.holders(thread) {
            runtime.take_thread(thread).await.delete().await;
        }
        tokio::task::block_in_place(|| home.erase_thread(thread)).map_err(|error| home.unusable(error))?;
    }
    Ok(())
}
