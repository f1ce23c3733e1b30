//! Swaps the configured component file in whenever it is replaced.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::slot::Slot;

/// Long enough for a copy to finish. A slower one is refused as half written, then taken when it ends.
const SETTLE: Duration = Duration::from_millis(100);

pub struct Watched {
    path: PathBuf,
    stamp: Option<Stamp>,
    changed: Arc<Notify>,
    _watcher: RecommendedWatcher,
}

/// Where the path leads, its length, and when it was made and changed.
type Stamp = (PathBuf, u64, Option<SystemTime>, Option<SystemTime>);

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some((path.canonicalize().ok()?, metadata.len(), metadata.created().ok(), metadata.modified().ok()))
}

impl Watched {
    /// Watches folders, not the file, since a rename or a new symlink gives the path another inode.
    pub fn new(path: &Path) -> notify::Result<Self> {
        let changed = Arc::new(Notify::new());
        let signal = changed.clone();
        let mut watcher = notify::recommended_watcher(move |_| signal.notify_one())?;
        for folder in [path, &path.canonicalize()?].into_iter().filter_map(Path::parent) {
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
        }
        Ok(Self { path: path.to_owned(), stamp: stamp(path), changed, _watcher: watcher })
    }

    pub async fn swap_on_change(mut self, slot: Weak<Slot>) {
        loop {
            self.changed.notified().await;
            tokio::time::sleep(SETTLE).await;
            let Some(slot) = slot.upgrade() else { return };
            let now = stamp(&self.path);
            if now.is_some() && now != self.stamp {
                self.stamp = now;
                // The slot logs a refusal and keeps it for `status`.
                let _ = slot.swap(&self.path).await;
            }
        }
    }
}
