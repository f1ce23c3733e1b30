//! One `copilotHome`: the runtime's files, and the shim's under `harness/`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use crate::disk::{ignore_not_found, names_in};
use crate::failure::{ErrorCode, Failure, Result};
use crate::platform;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn harness_dir(&self, folder: &str) -> PathBuf {
        self.0.join("harness").join(folder)
    }

    pub fn unusable(&self, error: io::Error) -> Failure {
        let home = self.0.display();
        let why = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                format!("the disk that holds copilotHome {home} is full: {error}; free some space")
            }
            _ => format!("copilotHome {home} is not writable: {error}; fix its permissions or set copilotHome"),
        };
        ErrorCode::HomeUnusable.because(why).unless_exhausted(&error)
    }

    /// Creates the home, and checks that a runtime can safely run in it.
    pub fn prepare(&self) -> Result<()> {
        platform::create_private_dir(&self.0).map_err(|error| self.unusable(error))?;
        if self.has_hooks().map_err(|error| self.unusable(error))? {
            let hooks = self.0.join("hooks");
            let why =
                format!("{} is not empty, and the runtime would run those hooks unasked; empty it", hooks.display());
            return Err(ErrorCode::HomeUnusable.because(why));
        }
        Ok(())
    }

    pub fn has_hooks(&self) -> io::Result<bool> {
        names_in(&self.0.join("hooks")).map(|names| !names.is_empty())
    }

    pub fn try_writing(&self) -> io::Result<()> {
        platform::create_private_dir(&self.0)?;
        tempfile::tempfile_in(&self.0)?.write_all(b"probe")
    }

    pub(super) fn has_thread(&self, thread: Uuid) -> bool {
        self.0.join("session-state").join(thread.to_string()).exists()
    }

    pub(super) fn erase_thread(&self, thread: Uuid) -> io::Result<()> {
        let threads = self.0.join("session-state");
        ignore_not_found(fs::remove_dir_all(threads.join(thread.to_string())))?;
        ignore_not_found(fs::remove_file(threads.join(format!(".session-operation-locks/{thread}.lock"))))
    }

    /// Erases the threads of incognito turns whose shim was killed before it could erase them.
    pub fn erase_abandoned_threads(&self) {
        for marker in fs::read_dir(self.harness_dir("scratch")).into_iter().flatten().flatten() {
            let thread = marker.file_name().to_str().and_then(|name| name.parse().ok());
            if let (Some(thread), Some(file)) = (thread, platform::claim_abandoned_file(&marker.path())) {
                drop(ScratchThread { home: self.clone(), id: thread, _marker: file });
            }
        }
    }
}

/// A thread whose files are erased when this is dropped. Its marker file stays locked until then, so an unlocked marker
/// shows that the thread was abandoned.
pub struct ScratchThread {
    home: Home,
    pub id: Uuid,
    _marker: File,
}

impl ScratchThread {
    pub fn new(home: &Home) -> io::Result<Self> {
        let id = Uuid::new_v4();
        let marker = platform::create_locked_file(&home.harness_dir("scratch").join(id.to_string()))?;
        Ok(Self { home: home.clone(), id, _marker: marker })
    }
}

impl Drop for ScratchThread {
    fn drop(&mut self) {
        let marker = self.home.harness_dir("scratch").join(self.id.to_string());
        if let Err(error) = self.home.erase_thread(self.id).and_then(|()| fs::remove_file(marker)) {
            tracing::warn!("cannot erase thread {}: {error}", self.id);
        }
    }
}
