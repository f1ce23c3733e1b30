//! A chat's files, reached only through a lock that also keeps other shims off its thread.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::{Binding, Found, Home, Outbox, Survives, removed};
use crate::component::wit::threads::{self, Stored};
use crate::failure::{ErrorCode, Result};
use crate::platform;
use crate::secrets::sha256_hex;

const LOCK_POLL: Duration = Duration::from_millis(25);

pub struct ChatLock {
    home: Home,
    folder: PathBuf,
    lock_path: PathBuf,
    /// Holds the id of the runtime process that last had the thread.
    lock: File,
}

impl ChatLock {
    pub async fn acquire(home: &Home, session_id: &str, patience: Duration) -> Result<Self> {
        // The id is the host's text, so it never becomes part of a path.
        let name = sha256_hex(session_id);
        let lock_path = home.ours("locks").join(&name);
        let try_lock = || {
            platform::create_private_dir(&home.ours("locks"))?;
            let file = platform::open_private_file(&lock_path)?;
            match file.try_lock() {
                // A reset may have removed the file since it was opened.
                Ok(()) => Ok((!platform::is_deleted(&file)?).then_some(file)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        let started = Instant::now();
        loop {
            if let Some(lock) = try_lock().map_err(|error| home.unusable(error))? {
                return Ok(Self { home: home.clone(), folder: home.ours("chats").join(name), lock_path, lock });
            }
            if started.elapsed() >= patience {
                return Err(ErrorCode::ThreadBusy.because(format_args!(
                    "another process has held this chat for {patience:?} (lockTimeoutMs); let its turn end, or stop it"
                )));
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    /// The binding, and the same as the guest is told of it.
    pub fn binding(&self) -> Result<(Option<Binding>, Stored)> {
        Ok(
            match super::read::<Binding>(&self.folder.join("binding.json"))
                .map_err(|error| self.home.unusable(error))?
            {
                Found::Nothing => (None, Stored::Nothing),
                Found::Damaged(why) => {
                    (None, Stored::Damaged(format!("the chat's binding file cannot be read: {why}")))
                }
                Found::Whole(binding) => {
                    let bound = threads::Binding { key: binding.key.clone(), memory: binding.memory.clone() };
                    (Some(binding), Stored::Bound(bound))
                }
            },
        )
    }

    /// Starts writing at once, and goes on whether or not the outcome is awaited.
    pub fn bind(&self, binding: Binding) -> BoxFuture<'static, Result<()>> {
        let (path, home) = (self.folder.join("binding.json"), self.home.clone());
        let written = tokio::task::spawn_blocking(move || super::write(&path, &binding, Survives::PowerLoss));
        Box::pin(async move { written.await.map_err(io::Error::other).flatten().map_err(|error| home.unusable(error)) })
    }

    /// Records that `runtime` has the thread now. False if another had it last, and has seen turns that this one has not.
    pub fn hand_to(&self, runtime: Uuid) -> Result<bool> {
        let record = |mut lock: &File| {
            let mut last = Vec::new();
            lock.rewind()?;
            lock.read_to_end(&mut last)?;
            let same = last == runtime.as_bytes();
            if !same {
                lock.set_len(0)?;
                lock.rewind()?;
                lock.write_all(runtime.as_bytes())?;
            }
            io::Result::Ok(same)
        };
        record(&self.lock).map_err(|error| self.home.unusable(error))
    }

    pub fn outbox(&self) -> Outbox {
        Outbox::open(self.folder.join("unsent"))
    }

    /// Removes the binding, the unsent entries and the lock itself.
    pub fn erase(self) -> Result<()> {
        removed(fs::remove_dir_all(&self.folder))
            .and_then(|()| fs::remove_file(&self.lock_path))
            .map_err(|error| self.home.unusable(error))
    }
}
