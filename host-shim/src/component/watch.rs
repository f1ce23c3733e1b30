//! Tells when a component's file has been replaced.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Gives a copy of the file time to finish. A slower copy is refused as half written, and is loaded when it ends.
const DEBOUNCE: Duration = Duration::from_millis(100);

pub struct FileWatcher {
    path: PathBuf,
    version: Option<FileVersion>,
    changed: Arc<Notify>,
    _watcher: RecommendedWatcher,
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
        Some(Self {
            target,
            length: metadata.len(),
            created: metadata.created().ok(),
            modified: metadata.modified().ok(),
        })
    }
}

impl FileWatcher {
    /// Watches folders, not the file, since a rename or a new symlink gives the path another inode.
    pub fn new(path: &Path) -> notify::Result<Self> {
        let changed = Arc::new(Notify::new());
        let signal = changed.clone();
        let mut watcher = notify::recommended_watcher(move |_| signal.notify_one())?;
        for folder in [path, &path.canonicalize()?].into_iter().filter_map(Path::parent) {
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
        }
        Ok(Self { path: path.to_owned(), version: FileVersion::of(path), changed, _watcher: watcher })
    }

    /// Resolves once the file exists and is not the one that was last seen.
    pub async fn changed(&mut self) {
        loop {
            self.changed.notified().await;
            tokio::time::sleep(DEBOUNCE).await;
            let version = FileVersion::of(&self.path);
            if version.is_some() && version != self.version {
                self.version = version;
                return;
            }
        }
    }
}
