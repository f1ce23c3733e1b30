//! A component's file: reading it within a size limit and under the digest that the config pins, and watching it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use crate::secrets::sha256_hex;

/// The path is polled, because the system's notifications end for good when a build removes the folder.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The SHA-256 of the only file that may be loaded.
pub struct Pin {
    /// The config's key, for messages.
    key: &'static str,
    digest: String,
}

impl Pin {
    pub fn parse(key: &'static str, typed: &str) -> Result<Self> {
        let digest = typed.trim().to_ascii_lowercase().trim_start_matches("sha256:").to_owned();
        let is_hex = digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(digest.len() == 64 && is_hex, "{key}: expected 64 hex digits");
        Ok(Self { key, digest })
    }

    pub fn check(&self, bytes: &[u8]) -> Result<()> {
        let (Self { key, digest: pinned }, digest) = (self, sha256_hex(bytes));
        ensure!(digest == *pinned, "its SHA-256 is {digest}, and {key} pins {pinned}");
        Ok(())
    }
}

pub fn read(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    // Opening a pipe or a device could block for ever.
    ensure!(path.metadata().context("cannot read it")?.is_file(), "it is not a file");
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes)).context("cannot read it")?;
    ensure!(bytes.len() as u64 <= max_bytes, "it is over the size limit of {} MiB", max_bytes >> 20);
    Ok(bytes)
}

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
