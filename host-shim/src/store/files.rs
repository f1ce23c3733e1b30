//! A chat's JSON files. Each has a version and mode 0600, is replaced in one step, and waits in memory while the disk
//! will not take it.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{ChatDir, names_in, removed};

const VERSION: u32 = 1;
const MAX_UNWRITTEN_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Survives {
    /// The end of the shim, however it comes.
    Crash,
    PowerLoss,
}

pub enum Found<T> {
    Nothing,
    Whole(T),
    /// Why it cannot be read. The file now ends in `.damaged`.
    Damaged(String),
}

/// The files, of every chat, that the disk has refused.
#[derive(Clone, Default)]
pub struct PendingWrites(Arc<Mutex<BTreeMap<PathBuf, Pending>>>);

struct Pending {
    chat: ChatDir,
    bytes: Vec<u8>,
    /// What the disk held instead. If that changes, another shim has written something newer.
    replaces: Option<Vec<u8>>,
}

impl PendingWrites {
    pub fn chats(&self) -> HashSet<ChatDir> {
        self.0.lock().values().map(|pending| pending.chat.clone()).collect()
    }

    /// Whether so much of this home's waits that no turn should add to it.
    pub fn is_full(&self, home: &super::Home) -> bool {
        let files = self.0.lock();
        let sizes = files.values().filter(|pending| pending.chat.home == *home).map(|pending| pending.bytes.len());
        sizes.sum::<usize>() > MAX_UNWRITTEN_BYTES
    }
}

/// For the holder of the chat's lock.
#[derive(Clone)]
pub struct Files {
    pub chat: ChatDir,
    pub pending_writes: PendingWrites,
}

impl Files {
    /// After an error, the value is in memory, and reads as if it had been written.
    pub fn write(&self, path: &Path, value: &impl Serialize, survives: Survives) -> io::Result<()> {
        #[derive(Serialize)]
        struct Versioned<T> {
            version: u32,
            #[serde(flatten)]
            value: T,
        }
        self.write_bytes(path, serde_json::to_vec(&Versioned { version: VERSION, value })?, survives)
    }

    pub fn read<T: DeserializeOwned>(&self, path: &Path) -> io::Result<Found<T>> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let pending = self.pending_writes.0.lock().get(path).map(|pending| pending.bytes.clone());
        let bytes = match pending.map_or_else(|| fs::read(path), Ok) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Found::Nothing),
            read => read?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let parsed = crate::json::parse(&text).and_then(|Header { version }| match version {
            VERSION => crate::json::parse(&text),
            other => Err(format!("it has format version {other}, and this release reads {VERSION}")),
        });
        parsed.map(Found::Whole).or_else(|why| {
            let kept = path.with_added_extension("damaged");
            fs::rename(path, &kept)?;
            tracing::warn!("{path:?} cannot be read and is kept as {kept:?}: {why}");
            Ok(Found::Damaged(why))
        })
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let was_pending = self.pending_writes.0.lock().remove(path).is_some();
        removed(fs::remove_file(path)).or_else(|error| if was_pending { Ok(()) } else { Err(error) })
    }

    /// A name comes twice if the disk has an older version of a file that waits.
    pub fn names_in(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = names_in(folder)?;
        let pending_writes = self.pending_writes.0.lock();
        names.extend(
            pending_writes.keys().filter_map(|path| path.strip_prefix(folder).ok()?.to_str()).map(str::to_owned),
        );
        Ok(names)
    }

    /// Offers the disk what it refused before.
    pub fn retry(&self) {
        for (path, Pending { bytes, replaces, .. }) in self.take_pending() {
            if fs::read(&path).ok().is_none_or(|on_disk| Some(on_disk) == replaces) {
                let _ = self.write_bytes(&path, bytes, Survives::PowerLoss);
            }
        }
    }

    pub fn forget_pending(&self) {
        self.take_pending();
    }

    fn take_pending(&self) -> Vec<(PathBuf, Pending)> {
        self.pending_writes.0.lock().extract_if(.., |_, pending| pending.chat == self.chat).collect()
    }

    fn write_bytes(&self, path: &Path, bytes: Vec<u8>, survives: Survives) -> io::Result<()> {
        let written = replace(path, &bytes, survives);
        if written.is_ok() {
            self.pending_writes.0.lock().remove(path);
        } else {
            let pending = Pending { chat: self.chat.clone(), bytes, replaces: fs::read(path).ok() };
            self.pending_writes.0.lock().insert(path.to_owned(), pending);
        }
        written
    }
}

fn replace(path: &Path, bytes: &[u8], survives: Survives) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    crate::platform::create_private_dir(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    if survives == Survives::PowerLoss {
        file.as_file().sync_data()?;
    }
    file.persist(path).map(drop).map_err(|failed| failed.error)
}
