//! Tells when a component's file has changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// The path is polled, because the system's notifications end for good when a build removes the folder.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct FileWatcher {
    path: PathBuf,
    /// None while there is no file.
    version: Option<FileVersion>,
}

/// Tells one version of a file from another without reading it.
#[derive(PartialEq)]
struct FileVersion {
    target: PathBuf,
    length: u64,
    created: Option<SystemTime>,
    modified: Option<SystemTime>,
}

impl FileVersion {
    fn of(path: &Path) -> Option<Self> {
        let (target, metadata) = (path.canonicalize().ok()?, path.metadata().ok()?);
        let (created, modified) = (metadata.created().ok(), metadata.modified().ok());
        Some(Self { target, length: metadata.len(), created, modified })
    }
}

impl FileWatcher {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), version: FileVersion::of(path) }
    }

    /// Calls `reload` with the owner and the path after each change, for as long as the owner lives.
    pub fn spawn<T, F>(mut self, owner: &Arc<T>, reload: fn(Arc<T>, PathBuf) -> F)
    where
        T: Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let owner = Arc::downgrade(owner);
        tokio::spawn(async move {
            loop {
                self.changed().await;
                let Some(owner) = owner.upgrade() else { return };
                reload(owner, self.path.clone()).await;
            }
        });
    }

    /// Resolves once the file is another or is gone, and has stayed so for one interval. That gives a copy time to
    /// finish. One that pauses for longer is refused as half written, and is loaded when it ends.
    async fn changed(&mut self) {
        let mut last = FileVersion::of(&self.path);
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let previous = std::mem::replace(&mut last, FileVersion::of(&self.path));
            if last == previous && last != self.version {
                self.version = last;
                return;
            }
        }
    }
}
