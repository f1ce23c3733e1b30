//! The lock that guards a chat's binding, vault and outbox. It also stops other shims from using the chat's thread.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::task::block_in_place;
use uuid::Uuid;

use super::files::{Contents, Files};
use super::{Binding, ChatDir, Outbox, PendingWrites};
use crate::disk::{Durability, ignore_not_found};
use crate::failure::{ErrorCode, Failure, Result};
use crate::platform;
use crate::policy::{Vault, VaultContents};

const POLL_INTERVAL: Duration = Duration::from_millis(25);

pub struct ChatLock {
    files: Files,
    /// The locked file. It contains the id of the runtime process that last had the thread.
    lock: File,
}

impl ChatLock {
    pub async fn acquire(chat: &ChatDir, pending_writes: &PendingWrites, timeout: Duration) -> Result<Self> {
        let started = Instant::now();
        loop {
            if let Some(lock) = Self::try_acquire(chat, pending_writes)? {
                return Ok(lock);
            }
            if started.elapsed() >= timeout {
                return Err(ErrorCode::ThreadBusy.because(format_args!(
                    "another process has held this chat for {timeout:?} (lockTimeoutMs); let its turn end, or stop it"
                )));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Returns None if the chat is in use. Taking the lock also retries the chat's pending writes.
    pub fn try_acquire(chat: &ChatDir, pending_writes: &PendingWrites) -> Result<Option<Self>> {
        let try_lock = || {
            platform::create_private_dir(&chat.home.harness_dir("locks"))?;
            let lock = platform::open_private_file(&chat.lock_path())?;
            match lock.try_lock() {
                // A reset may have removed the file since it was opened.
                Ok(()) if !platform::is_at(&lock, &chat.lock_path()) => Ok(None),
                Ok(()) => {
                    let files = Files { chat: chat.clone(), pending_writes: pending_writes.clone() };
                    files.retry_pending();
                    Ok(Some(Self { files, lock }))
                }
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        block_in_place(try_lock).map_err(|error| chat.home.unusable(error))
    }

    pub fn chat(&self) -> &ChatDir {
        &self.files.chat
    }

    pub fn binding(&self) -> Result<Contents<Binding>> {
        block_in_place(|| self.files.read(&self.chat().binding_path())).map_err(|error| self.unusable(error))
    }

    /// The write starts at once, and continues even if the future is dropped. If it fails, this shim keeps the binding
    /// in memory.
    pub fn write_binding(&self, binding: Binding) -> BoxFuture<'static, Result<()>> {
        let (files, home) = (self.files.clone(), self.chat().home.clone());
        let write = move || files.write(&files.chat.binding_path(), &binding, Durability::Synced);
        let written = tokio::task::spawn_blocking(write);
        Box::pin(async move { written.await.map_err(io::Error::other).flatten().map_err(|error| home.unusable(error)) })
    }

    /// A damaged one is empty, so its placeholders are denied.
    pub fn vault(&self) -> Result<VaultContents> {
        let read = self.files.read(&self.chat().vault_path()).map_err(|error| self.unusable(error))?;
        Ok(read.valid().unwrap_or_default())
    }

    /// Stores what the policies have added to the vault. If the disk refuses, this shim keeps it in memory.
    pub fn store_vault(&self, vault: &mut Vault) {
        if let Some(contents) = vault.take_changes()
            && let Err(error) =
                block_in_place(|| self.files.write(&self.chat().vault_path(), contents, Durability::Buffered))
        {
            tracing::warn!("a chat's hidden values are kept in memory until they can be written: {error}");
        }
    }

    /// Every thread that the chat has had and that is not erased, oldest first.
    pub fn threads(&self, binding: Option<&Binding>) -> Result<Vec<Uuid>> {
        let claimed = self.chat().claimed_threads().map_err(|error| self.unusable(error))?;
        // The first release wrote no markers, so its bindings are the only record of their threads.
        let bound = binding.into_iter().flat_map(|binding| binding.retired.iter().chain([&binding.thread]).copied());
        let mut threads = Vec::new();
        for thread in self.chat().salvaged_threads().into_iter().chain(bound).chain(claimed.iter().map(|&(id, _)| id)) {
            if !threads.contains(&thread) {
                threads.push(thread);
            }
        }
        Ok(threads)
    }

    /// Records that `runtime` has the thread now. Returns false if another process had it last, in which case this
    /// one's copy of the thread may lack turns.
    pub fn record_holder(&self, runtime: Uuid, thread: Uuid) -> Result<bool> {
        let record = |mut lock: &File| {
            self.chat().claim_thread(thread)?;
            let mut last = Vec::new();
            lock.rewind()?;
            lock.read_to_end(&mut last)?;
            let same = last == runtime.as_bytes();
            if !same {
                lock.rewind()?;
                lock.write_all(runtime.as_bytes())?;
                lock.set_len(runtime.as_bytes().len() as u64)?;
            }
            io::Result::Ok(same)
        };
        record(&self.lock).map_err(|error| self.unusable(error))
    }

    pub fn outbox(&self) -> Outbox {
        Outbox::new(self.files.clone())
    }

    /// Removes the binding and the vault, and keeps the chat's other files.
    pub fn remove_binding(&self) -> Result<()> {
        let paths = [self.chat().binding_path(), self.chat().vault_path(), self.chat().last_call_path()];
        paths.iter().try_for_each(|path| self.files.remove(path)).map_err(|error| self.unusable(error))
    }

    /// Removes the binding, the vault, the last call, the unsent entries and the lock itself.
    pub fn erase(self) -> Result<()> {
        drop(self.files.take_pending());
        ignore_not_found(fs::remove_dir_all(self.chat().folder()))
            .and_then(|()| ignore_not_found(fs::remove_file(self.chat().last_call_path())))
            .and_then(|()| fs::remove_file(self.chat().lock_path()))
            .map_err(|error| self.unusable(error))
    }

    pub fn unusable(&self, error: io::Error) -> Failure {
        self.chat().home.unusable(error)
    }
}
