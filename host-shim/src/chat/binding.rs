//! Writes a chat's binding as its attempt goes on, without waiting for the disk.

use futures_util::future::BoxFuture;
use uuid::Uuid;

use crate::failure::{Failure, Result, violation};
use crate::store::{Binding, ChatLock};

/// Without a limit, a chat that keeps switching provider would pile up threads until its next reset.
const MAX_RETIRED_THREADS: usize = 8;

pub struct BindingWriter {
    pub lock: ChatLock,
    /// As it was last read or written.
    pub binding: Option<Binding>,
    /// The thread that has accepted the prompt, and the chat's other threads. The next write binds it.
    accepted: Option<(Uuid, Vec<Uuid>)>,
    /// The earlier threads that the binding no longer lists.
    pub expired: Vec<Uuid>,
    writing: Option<BoxFuture<'static, Result<()>>>,
    /// Why the last write failed, if it did.
    failure: Option<Failure>,
}

impl BindingWriter {
    pub fn new(lock: ChatLock, binding: Option<Binding>) -> Self {
        Self { lock, binding, accepted: None, expired: Vec::new(), writing: None, failure: None }
    }

    pub fn accept(&mut self, thread: Uuid) {
        let listed = self.lock.threads(self.binding.as_ref());
        let mut others = listed.inspect_err(|failure| tracing::warn!("{}", failure.message)).unwrap_or_default();
        others.retain(|&other| other != thread);
        self.accepted = Some((thread, others));
    }

    pub async fn save(&mut self, state: &str) -> Result<()> {
        let threads = self.accepted.take().or_else(|| self.binding.as_ref().map(|it| (it.thread, it.retired.clone())));
        let (thread, mut retired) = threads.ok_or_else(|| violation("saved a binding for no thread"))?;
        let expired: Vec<_> = retired.drain(..retired.len().saturating_sub(MAX_RETIRED_THREADS)).collect();
        let binding = Binding::new(thread, retired, state)?;
        self.flush().await;
        self.expired.extend(expired);
        self.writing = Some(self.lock.write_binding(self.binding.insert(binding).clone()));
        Ok(())
    }

    /// Waits until the last write is on disk, and says why it is not if it failed.
    pub async fn flush(&mut self) -> Option<&Failure> {
        if let Some(writing) = self.writing.take() {
            self.failure = writing.await.err();
        }
        self.failure.as_ref()
    }
}
