//! A chat's JSON files. Each has a version and mode 0600, and is replaced atomically. A file that cannot be written
//! is kept in memory until it can be.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ChatDir;
use crate::disk::{Durability, Header, Versioned, check_version, ignore_not_found, names_in, replace_atomically};
use crate::json;

const VERSION: u32 = 1;
const MAX_PENDING_BYTES: usize = 64 << 20;

pub enum Contents<T> {
    Missing,
    Valid(T),
    /// Holds the reason why the file cannot be read. The file has been renamed to end in `.damaged`.
    Damaged(String),
}

impl<T> Contents<T> {
    pub fn valid(self) -> Option<T> {
        if let Self::Valid(value) = self { Some(value) } else { None }
    }
}

/// The files of all chats that could not be written to disk.
#[derive(Clone, Default)]
pub struct PendingWrites(Arc<Mutex<BTreeMap<PathBuf, Pending>>>);

pub struct Pending {
    chat: ChatDir,
    bytes: Vec<u8>,
    /// The file's contents when the write failed. If they change, another shim has written a newer version.
    replaces: Option<Vec<u8>>,
}

impl PendingWrites {
    pub fn chats(&self) -> HashSet<ChatDir> {
        self.0.lock().values().map(|pending| pending.chat.clone()).collect()
    }

    /// Whether this home's pending writes are over their limit, so that no turn should add to them.
    pub fn is_full(&self, home: &super::Home) -> bool {
        let files = self.0.lock();
        let sizes = files.values().filter(|pending| pending.chat.home == *home).map(|pending| pending.bytes.len());
        sizes.sum::<usize>() > MAX_PENDING_BYTES
    }
}

/// Reads and writes one chat's files. Only the holder of the chat's lock may use it.
#[derive(Clone)]
pub struct Files {
    pub chat: ChatDir,
    pub pending_writes: PendingWrites,
}

impl Files {
    /// If this fails, the value is kept in memory, and [`Self::read`] returns it as if it had been written.
    pub fn write(&self, path: &Path, value: &impl Serialize, durability: Durability) -> io::Result<()> {
        self.write_bytes(path, serde_json::to_vec(&Versioned { version: VERSION, value })?, durability)
    }

    pub fn read<T: DeserializeOwned>(&self, path: &Path) -> io::Result<Contents<T>> {
        let pending = self.pending_writes.0.lock().get(path).map(|pending| pending.bytes.clone());
        let bytes = match pending.map_or_else(|| fs::read(path), Ok) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Contents::Missing),
            read => read?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let readable = json::parse(&text).and_then(|Header { version }| check_version(version, VERSION));
        readable.and_then(|()| json::parse(&text)).map(Contents::Valid).or_else(|why| {
            let kept = path.with_added_extension("damaged");
            fs::rename(path, &kept)?;
            tracing::warn!("{path:?} cannot be read and is kept as {kept:?}: {why}");
            Ok(Contents::Damaged(why))
        })
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        let was_pending = self.pending_writes.0.lock().remove(path).is_some();
        ignore_not_found(fs::remove_file(path)).or_else(|error| if was_pending { Ok(()) } else { Err(error) })
    }

    /// Lists a folder, pending files included. A pending file that has an older version on disk is listed twice.
    pub fn names_in(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = names_in(folder)?;
        let pending = self.pending_writes.0.lock();
        names.extend(pending.keys().filter_map(|path| path.strip_prefix(folder).ok()?.to_str()).map(str::to_owned));
        Ok(names)
    }

    /// Tries the chat's pending writes again, except those that another shim has superseded.
    pub fn retry_pending(&self) {
        for (path, Pending { bytes, replaces, .. }) in self.take_pending() {
            if fs::read(&path).ok().is_none_or(|on_disk| Some(on_disk) == replaces) {
                let _ = self.write_bytes(&path, bytes, Durability::Synced);
            }
        }
    }

    pub fn take_pending(&self) -> Vec<(PathBuf, Pending)> {
        self.pending_writes.0.lock().extract_if(.., |_, pending| pending.chat == self.chat).collect()
    }

    fn write_bytes(&self, path: &Path, bytes: Vec<u8>, durability: Durability) -> io::Result<()> {
        let written = replace_atomically(path, &[&bytes], durability);
        if written.is_ok() {
            self.pending_writes.0.lock().remove(path);
        } else {
            let pending = Pending { chat: self.chat.clone(), bytes, replaces: fs::read(path).ok() };
            self.pending_writes.0.lock().insert(path.to_owned(), pending);
        }
        written
    }
}
